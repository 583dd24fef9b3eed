package status

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/wire"
)

// Count names something that is counted: an outcome, the cause of a dead letter,
// or one of the constants below.
type Count string

// What a message counts, besides its outcomes.
const (
	Attempts Count = "attempts"
	Returns  Count = "returns"
)

// What a subscription counts, besides its outcomes and the causes of its dead letters.
const (
	Redeliveries      Count = "redeliveries"
	AckFailures       Count = "ack_failures"
	RepublishFailures Count = "republish_failures"
	Unmarked          Count = "unmarked"
	Pauses            Count = "pauses"
)

// The counts that together make up one metric.
var (
	PublishOutcomes  = asCounts(event.PublishOutcomes...)
	ReleaseOutcomes  = asCounts(event.ReleaseOutcomes...)
	DeliveryOutcomes = asCounts(event.DeliveryOutcomes...)
	Causes           = asCounts(wire.HandlerResultFailure, wire.HandlerException, wire.RetriesExhausted, wire.DecryptFailure, wire.DeserializeFailure)
)

func asCounts[Name ~string](names ...Name) (counts []Count) {
	for _, name := range names {
		counts = append(counts, Count(name))
	}
	return counts
}

// Counts holds the value of each count at one moment.
type Counts map[Count]int64

// Rates holds how much each count grows in a second. Those that stand still are left out.
type Rates map[Count]float64

// RatesSince compares the counts with those of some time ago.
func (c Counts) RatesSince(earlier Counts, ago time.Duration) (rates Rates) {
	for count, value := range c {
		if value > earlier[count] {
			rates = sum(rates, Rates{count: float64(value-earlier[count]) / ago.Seconds()})
		}
	}
	return rates
}

// sum adds the values of more to total, which may be nil.
func sum[M ~map[Count]N, N int64 | float64](total, more M) M {
	if total == nil && len(more) > 0 {
		total = M{}
	}
	for count, value := range more {
		total[count] += value
	}
	return total
}

// tally is a fixed set of counters, safe for concurrent use.
type tally map[Count]*atomic.Int64

func newTally(counts ...[]Count) tally {
	t := tally{}
	for _, count := range slices.Concat(counts...) {
		t[count] = new(atomic.Int64)
	}
	return t
}

// read returns every counter, those at zero too.
func (t tally) read() Counts {
	counts := make(Counts, len(t))
	for count, counter := range t {
		counts[count] = counter.Load()
	}
	return counts
}

// Totals sums the counts of a report's messages, and those of its subscriptions.
func Totals(r Report) (messages, subscriptions Counts) {
	for _, m := range r.Messages {
		messages = sum(messages, m.Counts)
	}
	for _, s := range r.Subscriptions {
		subscriptions = sum(subscriptions, s.Counts)
	}
	return messages, subscriptions
}

package status

import (
	"slices"
	"sync/atomic"

	"github.com/hopgate/hopgate/internal/wire"
)

// Count names something that is counted. The names are label values of metrics.
type Count string

// What a message counts. A dedup store keeps Routed, Unrouted and Spooled by these names.
const (
	Routed   Count = "routed"   // a queue has it
	Unrouted Count = "unrouted" // confirmed, but no queue took it
	Fired    Count = "fired"    // sent, and by choice not waited for
	Spooled  Count = "spooled"  // on this replica's disk
	Repeated Count = "repeated" // answered from the dedup store
	Invalid  Count = "invalid"
	Failed   Count = "failed"
	Unknown  Count = "unknown"

	Attempts Count = "attempts"
	Returns  Count = "returns"
)

// What a subscription counts, besides the causes of its dead letters.
const (
	Delivered    Count = "delivered"
	Retried      Count = "retried"
	DeadLettered Count = "dead_lettered"
	Filtered     Count = "filtered"
	Duplicate    Count = "duplicate"
	Expired      Count = "expired" // a request past its deadline
	Refused      Count = "refused" // a request that got a failure as its reply
	HandedBack   Count = "handed_back"

	Redeliveries      Count = "redeliveries"
	AckFailures       Count = "ack_failures"
	RepublishFailures Count = "republish_failures"
	Pauses            Count = "pauses"
)

// The counts that together make up one metric.
var (
	PublishOutcomes  = []Count{Routed, Unrouted, Fired, Spooled, Repeated, Invalid, Failed, Unknown}
	DeliveryOutcomes = []Count{Delivered, Retried, DeadLettered, Filtered, Duplicate, Expired, Refused, HandedBack}
	Causes           = []Count{
		Count(wire.HandlerResultFailure), Count(wire.HandlerException), Count(wire.RetriesExhausted),
		Count(wire.DecryptFailure), Count(wire.DeserializeFailure),
	}
)

// Counts is a reading of a [Tally].
type Counts map[Count]int64

// Tally is a fixed set of counters, safe for concurrent use.
type Tally map[Count]*atomic.Int64

// MessageTally returns a message's counters.
func MessageTally() Tally { return newTally(PublishOutcomes, []Count{Attempts, Returns}) }

// SubscriptionTally returns a subscription's counters.
func SubscriptionTally() Tally {
	return newTally(DeliveryOutcomes, Causes, []Count{Redeliveries, AckFailures, RepublishFailures, Pauses})
}

func newTally(counts ...[]Count) Tally {
	tally := Tally{}
	for _, count := range slices.Concat(counts...) {
		tally[count] = new(atomic.Int64)
	}
	return tally
}

// Add counts one.
func (t Tally) Add(count Count) { t[count].Add(1) }

// Read returns every counter, those at zero too.
func (t Tally) Read() Counts {
	counts := make(Counts, len(t))
	for count, counter := range t {
		counts[count] = counter.Load()
	}
	return counts
}

package status

import (
	"slices"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Delayed is the state of a service's delayed messages.
type Delayed struct {
	Depth  *DelayedDepth `json:"depth,omitempty"` // nil if the broker did not say
	Broken *Problem      `json:"broken,omitempty"`
	// Failure is why a message has last been found overdue. It is nil once none has been for a while.
	Failure *Failure `json:"last_failure,omitempty"`
}

// DelayedDepth counts delayed messages on the broker.
type DelayedDepth struct {
	Waiting int64 `json:"waiting"` // for their time
	Due     int64 `json:"due"`     // for a replica to publish them
	Overdue int64 `json:"overdue"` // for another try
}

// Retained is the stream of one exchange.
type Retained struct {
	Exchange string   `json:"exchange"`
	Stream   string   `json:"stream"`
	Messages []string `json:"messages"`
	Retain   string   `json:"retain"`
	// Count is nil if the broker did not say. It lags by some seconds.
	Count *int64 `json:"count,omitempty"`
	Note  string `json:"note,omitempty"` // why it may keep more or less than Retain
}

func blankRetained(routes *model.Routes) (all []Retained) {
	for name, message := range model.Sorted(routes.Messages) {
		r := message.Retention
		if r == nil {
			continue
		}
		i := slices.IndexFunc(all, func(known Retained) bool { return known.Stream == r.Stream })
		if i < 0 {
			i, all = len(all), append(all, Retained{Exchange: r.Exchange, Stream: r.Stream, Retain: model.FormatDuration(r.MaxAge)})
		}
		all[i].Messages = append(all[i].Messages, string(name))
	}
	return all
}

// Lengths holds the number of messages in some queues and streams, by name.
type Lengths map[string]int64

// Fill adds the numbers of delayed and retained messages to a report.
func (l Lengths) Fill(report *Report) {
	for i, retained := range report.Retained {
		if count, counted := l[retained.Stream]; counted {
			report.Retained[i].Count = &count
		}
	}
	delay, overdue := topology.DelayLadder(report.Service), topology.OverdueLadder(report.Service)
	due, dueCounted := l[delay.End().Name] // each end is counted last
	overdueDue, overdueCounted := l[overdue.End().Name]
	if report.Delayed != nil && dueCounted && overdueCounted {
		report.Delayed.Depth = &DelayedDepth{Waiting: l.inRungs(delay), Due: due, Overdue: l.inRungs(overdue) + overdueDue}
	}
}

func (l Lengths) inRungs(ladder topology.Ladder) (total int64) {
	for n := range ladder.Rungs {
		total += l[ladder.Rung(n).Name]
	}
	return total
}

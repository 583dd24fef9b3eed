package status

import (
	"cmp"
	"fmt"
	"time"
)

// Trend is what successive counts of a subscription's queues have shown. The zero value has seen none.
type Trend struct {
	depth *Depth
	at    time.Time
	// Each is when a replica first saw that, if it has seen nothing else since.
	retrying, uncounted, deadHidden time.Time
	// began is when the present backlog was first seen, if it had been seen empty before, and first is the time of the first count.
	began, first time.Time
	wasEmpty     bool
	// doubted says that the number of dead letters has fallen at the last count, with no reader in sight.
	doubted bool
}

const (
	// A reader of dead letters cannot be seen between two pages, so a fall that soon after a count must show twice.
	doubtWithin = 3 * time.Second
	// maxHidden keeps a program that never stops reading from freezing the number.
	maxHidden = 5 * time.Minute
)

// Next adds a count, which is nil if the broker would not give one.
func (t Trend) Next(counted *Depth, now time.Time) Trend {
	since := func(holds bool, first time.Time) time.Time {
		if holds {
			return cmp.Or(first, now)
		}
		return time.Time{}
	}
	if counted == nil {
		return Trend{at: now, began: t.began, wasEmpty: t.wasEmpty, first: t.first, uncounted: since(true, t.uncounted)}
	}
	depth := *counted
	next := Trend{depth: &depth, at: now, began: t.began, wasEmpty: depth.Backlog == 0, first: cmp.Or(t.first, now), retrying: since(depth.InRetry > 0, t.retrying)}
	if t.wasEmpty {
		next.began = now
	}
	if t.depth == nil {
		return next
	}
	next.doubted = !depth.BeingRead && !t.doubted && depth.Dead < t.depth.Dead && now.Sub(t.at) < doubtWithin
	if hidden := since(depth.BeingRead || next.doubted, t.deadHidden); now.Sub(hidden) < maxHidden {
		depth.Dead, depth.BeingRead, next.deadHidden = t.depth.Dead, true, hidden
	}
	return next
}

// Fill adds the depth to a subscription, with what it shows.
func (t Trend) Fill(s *Subscription) {
	s.Depth = t.depth
	switch {
	case t.depth == nil || t.depth.Backlog == 0:
		s.BacklogSince = time.Time{}
	case s.BacklogSince.IsZero() || t.began.After(s.BacklogSince):
		s.BacklogSince = cmp.Or(t.began, t.first)
	}
	switch {
	case !t.uncounted.IsZero():
		s.Trouble = &Trouble{Reason: "its queues cannot be counted, so one of them may be missing or down", Since: t.uncounted}
	case !t.retrying.IsZero() && s.Trouble == nil:
		s.Trouble = &Trouble{Reason: fmt.Sprintf("%d in retry", t.depth.InRetry), Since: t.retrying}
		if s.Failure.ongoing() && s.Failure.Since.Before(t.retrying) {
			s.Trouble.Since = s.Failure.Since
		}
	}
}

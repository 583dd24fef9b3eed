package status

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
)

// Counters sum up events for a [Report]. The zero value is ready for use.
type Counters struct {
	messages      sync.Map // model.Name to tally
	subscriptions sync.Map // model.Name to *subscriptionCounters
	overdue       atomic.Pointer[Failure]
}

// overdueLasts outlasts the time between two tries of an overdue message.
const overdueLasts = 30 * time.Second

type subscriptionCounters struct {
	tally       tally
	lastFailure atomic.Pointer[Failure]
	recent      recentCalls
}

// Listen is an [event.Listener].
func (c *Counters) Listen(_ context.Context, e event.Event) {
	switch e := e.(type) {
	case event.Publish:
		counters := c.message(e.Message)
		counters[Count(e.Outcome)].Add(1)
		if e.Returned {
			counters[Returns].Add(1)
		}
	case event.PublishAttempt:
		c.message(e.Message)[Attempts].Add(int64(e.Count))
	case event.Release:
		c.countRelease(e)
	case event.Delivery:
		c.subscription(e.Subscription).countDelivery(e)
	case event.Redelivery:
		c.subscription(e.Subscription).tally[Redeliveries].Add(1)
	case event.EndpointDown:
		c.subscription(e.Subscription).tally[Pauses].Add(1)
	case event.RepublishFailure:
		c.subscription(e.Subscription).tally[RepublishFailures].Add(1)
	case event.Unmarked:
		c.subscription(e.Subscription).tally[Unmarked].Add(1)
	case event.AckFailure:
		c.subscription(e.Subscription).tally[AckFailures].Add(1)
	}
}

func (c *Counters) countRelease(e event.Release) {
	if !e.Again {
		c.message(e.Message)[Count(e.Outcome)].Add(1)
	}
	if e.Outcome == event.Overdue {
		c.overdue.Store(&Failure{Code: e.Code, Detail: e.Detail, At: e.At})
	}
}

// Fill adds the counts and the last failures to a report, in which a running
// subscription whose last call failed becomes [Failing].
func (c *Counters) Fill(report *Report) {
	if last := c.overdue.Load(); report.Delayed != nil && last != nil && time.Since(last.At) < overdueLasts {
		report.Delayed.Failure = last
	}
	for i, message := range report.Messages {
		report.Messages[i].Counts = c.message(model.Name(message.Name)).read()
	}
	for i := range report.Subscriptions {
		sub := &report.Subscriptions[i]
		counters := c.subscription(model.Name(sub.Name))
		sub.Counts, sub.Failure = counters.tally.read(), counters.lastFailure.Load()
		sub.Trouble = counters.recent.trouble(sub.Failure, time.Now())
		if sub.State == Running && sub.Failure.ongoing() {
			sub.State = Failing
		}
	}
}

// ResetSubscription forgets what was counted under a subscription's name.
func (c *Counters) ResetSubscription(name model.Name) { c.subscriptions.Delete(name) }

func (c *Counters) message(name model.Name) tally {
	found, ok := c.messages.Load(name)
	if !ok {
		found, _ = c.messages.LoadOrStore(name, newTally(PublishOutcomes, ReleaseOutcomes, []Count{Attempts, Returns}))
	}
	return found.(tally)
}

func (c *Counters) subscription(name model.Name) *subscriptionCounters {
	found, ok := c.subscriptions.Load(name)
	if !ok {
		others := []Count{Redeliveries, AckFailures, RepublishFailures, Unmarked, Pauses}
		found, _ = c.subscriptions.LoadOrStore(name, &subscriptionCounters{tally: newTally(DeliveryOutcomes, Causes, others)})
	}
	return found.(*subscriptionCounters)
}

func (s *subscriptionCounters) countDelivery(e event.Delivery) {
	if e.Outcome != event.Excused {
		s.tally[Count(e.Outcome)].Add(1)
	}
	if e.Outcome == event.DeadLettered {
		s.tally[Count(e.Cause)].Add(1)
	}
	switch {
	case e.Outcome == event.Delivered:
		s.recordSuccess()
	case e.Code != "":
		s.recordFailure(e)
	}
}

func (s *subscriptionCounters) recordFailure(e event.Delivery) {
	now := time.Now()
	failure := Failure{Code: e.Code, Detail: e.Detail, At: now, Since: now}
	switch last := s.lastFailure.Load(); {
	case last.ongoing():
		failure.Since = last.Since
	case s.tally[Count(event.Delivered)].Load() == 0 && !e.FirstFailed.IsZero() && e.FirstFailed.Before(now):
		failure.Since = e.FirstFailed // the failures are older than this replica
	}
	s.recent.add(true)
	s.lastFailure.Store(&failure)
}

func (s *subscriptionCounters) recordSuccess() {
	s.recent.add(false)
	if last := s.lastFailure.Load(); last.ongoing() {
		s.lastFailure.CompareAndSwap(last, &Failure{Code: last.Code, Detail: last.Detail, At: last.At})
	}
}

// ongoing reports whether there has been a failure, and no success since.
func (f *Failure) ongoing() bool { return f != nil && !f.Since.IsZero() }

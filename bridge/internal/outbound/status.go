package outbound

import (
	"errors"
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

// CheckStarted returns an error until each subscription has made its first attempt to consume.
func (set *Set) CheckStarted() error {
	for name, sub := range set.current() {
		if !sub.pause.holds() && sub.state.starting.Load() {
			return fmt.Errorf("subscription %s has no consumer yet", name)
		}
	}
	return nil
}

// FailFirstAttempts stands in for attempts that could only fail.
func (set *Set) FailFirstAttempts() {
	for _, sub := range set.current() {
		sub.state.starting.Store(false)
	}
}

// CheckWorking returns an error unless every subscription that is not paused is consuming,
// and every one can place its retries and dead letters.
func (set *Set) CheckWorking() error {
	problems := set.parts.Broker.Problems()
	var broken, others error
	for name, sub := range model.Sorted(set.current()) {
		switch err := problems.Queues[sub.settings.Topology.Queue]; {
		case sub.problem(problems) != nil:
			broken = errors.Join(broken, fmt.Errorf("subscription %s is broken: %w", name, sub.problem(problems)))
		case others != nil:
		case err != nil:
			others = fmt.Errorf("the queues of subscription %s are being checked", name)
		case !sub.pause.holds() && !sub.isConsuming():
			others = fmt.Errorf("subscription %s has no consumer yet", name)
		case sub.republisher.stuck.Load() > 0:
			others = fmt.Errorf("subscription %s waits for the broker to take a retry, a dead letter or a forward", name)
		}
	}
	if broken != nil {
		return broken
	}
	return others
}

// problem returns what keeps this subscription, and not the whole replica, from working, or nil.
func (s *subscription) problem(problems broker.Problems) *broker.Problem {
	if found, ok := errors.AsType[*broker.Problem](problems.Queues[s.settings.Topology.Queue]); ok {
		return found
	}
	for _, reader := range s.readers {
		if refusal := reader.refusal.Load(); refusal != nil {
			return refusal
		}
	}
	return s.republisher.problem()
}

// Fill adds what each subscription is doing to a report on the routes that are in force.
func (set *Set) Fill(report *status.Report) {
	problems := set.parts.Broker.Problems()
	for i := range report.Subscriptions {
		entry := &report.Subscriptions[i]
		sub := set.current()[model.Name(entry.Name)]
		if problem := sub.problem(problems); problem != nil {
			entry.Broken = &status.Problem{Reason: problem.Reason, Remedy: problem.Remedy}
		}
		entry.State, entry.Held, entry.InFlight = sub.status(entry.Broken != nil), sub.state.held.Load(), sub.state.calls.Load()
		entry.HeldBytes, entry.PausedBy = sub.state.memory.total.Load(), sub.pausedBy()
		if queued := sub.state.lastQueued.Load(); queued > 0 {
			entry.BacklogSince = time.UnixMilli(queued)
		}
	}
}

func (s *subscription) status(broken bool) status.State {
	feeding := s.readers[len(s.readers)-1]
	if s.settings.Ordered() { // whose calls all come from its own queue
		feeding = s.readers[0]
	}
	switch {
	case s.pause.holds():
		return status.Paused
	case broken:
		return status.Broken
	case !s.isConsuming():
		return status.NoConsumer
	case feeding.isStandby():
		return status.Standby
	case !s.state.limiter.outageSince().IsZero():
		return status.EndpointDown
	default:
		return status.Running
	}
}

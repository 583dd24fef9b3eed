package bridge

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// verdict is what becomes of a delivery, and why.
type verdict struct {
	policies.Decision
	cause    wire.Cause // of a dead letter
	code     string     // of any failure
	attempts int        // spent so far
	skipped  string     // why a message is acknowledged without a call
}

// handBack leaves a delivery to return to its queue when the consumer closes.
var handBack verdict

func deadLetter(cause wire.Cause, code string, attempts int) verdict {
	return verdict{Decision: policies.Decision{Action: policies.DeadLetter}, cause: cause, code: code, attempts: attempts}
}

func skip(why string) verdict {
	return verdict{Decision: policies.Decision{Action: policies.Ack}, skipped: why}
}

// conclude gives a policy's decision its reason.
func conclude(decision policies.Decision, outcome policies.Outcome, attempts int) verdict {
	switch {
	case decision.Action == policies.Ack:
		return verdict{Decision: decision, attempts: attempts}
	case decision.Action == policies.Retry:
		return verdict{Decision: decision, code: outcome.Code(), attempts: attempts}
	case decision.Exhausted:
		return deadLetter(wire.RetriesExhausted, outcome.Code(), attempts)
	case outcome.Failure != "":
		return deadLetter(wire.HandlerException, outcome.Code(), attempts)
	default:
		return deadLetter(wire.HandlerResultFailure, outcome.Code(), attempts)
	}
}

// settle is the only place that acknowledges a delivery: once its webhook has
// taken it, or once a queue holds a confirmed copy. It never nacks, because a
// broker drops what it cannot dead-letter.
func (s *shift) settle(ctx context.Context, delivery *Delivery, v verdict) {
	switch v.Action {
	case policies.Ack:
		s.log.Debug(cmp.Or(v.skipped, "delivered"), "id", delivery.ID, "attempt", v.attempts)
	case policies.Retry:
		if !s.place(ctx, delivery.RetryCopy(s.Topology.ExactTier(v.Tier).Inlet, v.Wait, v.attempts, time.Now())) {
			return
		}
		s.log.Info("will retry", "id", delivery.ID, "attempt", v.attempts, "code", v.code, "in", v.Wait.Round(time.Millisecond).String())
	case policies.DeadLetter:
		failure := wire.Failure{Cause: v.cause, Code: v.code, Attempts: v.attempts, TraceID: traceID(ctx), NackedBy: string(s.bridge.routes.Service)}
		if !s.place(ctx, delivery.DeadCopy(s.Topology.DeadLetters().Inlet, failure, time.Now())) {
			return
		}
		s.log.Warn("dead-lettered", "id", delivery.ID, "attempts", v.attempts, "cause", v.cause, "code", v.code)
	default:
		return
	}
	if err := s.consumer.Ack(delivery.Tag); err != nil {
		s.log.Warn("cannot acknowledge; the message will come again", "id", delivery.ID, "error", err)
	}
}

var placeBackoff = backoff.Doubling{First: 200 * time.Millisecond, Max: 10 * time.Second}

// place publishes a copy until a queue has it. It reports false if the shift
// ends first, and the original then stays in its queue.
func (s *shift) place(ctx context.Context, copied *wire.Message) bool {
	err := s.bridge.broker.Publish(ctx, copied)[0]
	if err == nil {
		return true
	}
	s.log.Warn("cannot place a copy; holding the message and trying again", "id", copied.ID, "exchange", copied.Exchange, "error", err)
	s.unplaced.Add(1)
	defer s.unplaced.Add(-1)
	for waits := 0; err != nil; waits++ {
		if errors.Is(err, ErrUnroutable) {
			s.bridge.broker.Repair()
		}
		if !backoff.Sleep(s.ending, placeBackoff.Delay(waits)) {
			return false
		}
		err = s.bridge.broker.Publish(ctx, copied)[0]
	}
	return true
}

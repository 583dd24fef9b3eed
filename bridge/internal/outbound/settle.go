package outbound

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// settle is the only place that acknowledges a delivery: once it needs no more
// calls, or once a queue holds a confirmed copy. It never nacks, because a broker
// drops what it cannot dead-letter. Ending the run hands the delivery back instead.
func (r *consumerRun) settle(ctx context.Context, d *delivery, res result) {
	s := r.sub
	spans.Fail(trace.SpanFromContext(ctx), res.code)

	safe := false // to acknowledge
	switch res.outcome {
	case event.Delivered, event.Filtered, event.Duplicate, event.Expired, event.Refused:
		safe = true
	case event.Retried, event.Postponed, event.DeadLettered:
		err := s.republisher.publish(ctx, d, copyOf(ctx, s.parts.Service, d, res), neverFinal)
		safe = err == nil
	default: // handBack, and any outcome that is not listed here
	}
	s.state.memory.giveBack(&d.memory) // before the ack, which brings the next delivery
	if !safe {
		s.parts.Emit(ctx, d.event(handBack))
		s.state.handedBack.remember(d)
		r.endIntake()
		return
	}

	s.parts.Emit(ctx, d.event(res))
	if res.outcome == event.DeadLettered {
		publishFault(ctx, s.parts, d, res)
	}
	if err := r.consumer.Ack(d.Tag); err != nil {
		s.parts.Emit(ctx, event.AckFailure{Subscription: d.settings.Name, ID: d.ID, Err: err})
	}
}

// copyOf returns the message for a retry's tier, or for the dead-letter queue.
func copyOf(ctx context.Context, service model.Name, d *delivery, res result) *wire.Message {
	queues, now := d.settings.Topology, time.Now()
	switch {
	case res.outcome == event.DeadLettered:
		return d.DeadCopy(queues.DeadLetters().Exchange, d.failure(ctx, service, res.cause, res.code), cmp.Or(d.firstFailed, now), now)
	case res.outcome == event.Retried:
		return d.RetryCopy(queues.ExactTier(res.tier).Exchange, res.wait, d.attempts, now)
	case d.lastFailed.IsZero():
		return d.PostponedCopy(queues.ExactTier(0).Exchange, queues.Tiers[0], d.attempts)
	default: // it has failed as a probe, which the next choice of one should know
		return d.RetryCopy(queues.ExactTier(0).Exchange, queues.Tiers[0], d.attempts, d.lastFailed)
	}
}

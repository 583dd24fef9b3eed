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

// settle acknowledges a delivery once it needs no more calls, or once a queue holds a
// confirmed copy. It never nacks, because a broker drops what it cannot dead-letter.
// Ending the run hands the delivery back instead.
func (r *consumerRun) settle(ctx context.Context, d *delivery, res result) {
	s := r.sub
	spans.Fail(trace.SpanFromContext(ctx), res.code)

	safe := false // to acknowledge
	switch res.outcome {
	case event.Delivered, event.Filtered, event.Duplicate, event.Expired, event.Refused:
		safe = true
	case event.Retried, event.Postponed, event.DeadLettered, event.Moved:
		err := s.republisher.publish(ctx, d, copyOf(ctx, s.parts.Service, d, res), neverFinal)
		safe = err == nil
	default: // handBack, and any outcome that is not listed here
	}
	if !safe && r.reader.queue.IsExternal() && !r.lost.Load() {
		r.endIntake()
		res, safe = move, r.moveAtTheEnd(ctx, d)
	}
	s.state.memory.giveBack(&d.memory) // before the ack, which brings the next delivery
	if !safe {
		s.parts.Emit(ctx, d.event(handBack))
		s.state.handedBack.remember(d)
		r.noteReturns(int64(d.TimesReturned()) + 1)
		r.endIntake()
		return
	}
	r.acknowledge(ctx, d, res)
}

// acknowledge is the only place that takes a delivery out of its queue.
func (r *consumerRun) acknowledge(ctx context.Context, d *delivery, res result) {
	parts := r.sub.parts
	parts.Emit(ctx, d.event(res))
	if res.outcome == event.DeadLettered {
		publishFault(ctx, parts, d, res)
	}
	if err := r.consumer.Ack(d.Tag); err != nil {
		parts.Emit(ctx, event.AckFailure{Subscription: d.settings.Name, ID: d.ID, Err: err})
	} else if !r.anyAcked.Load() {
		r.anyAcked.Store(true)
	}
}

// movePatience is how long a run that has ended goes on trying to move a delivery.
const movePatience = 10 * time.Second

// moveAtTheEnd tries at least once, even if ctx has ended.
func (r *consumerRun) moveAtTheEnd(ctx context.Context, d *delivery) (moved bool) {
	var stop context.CancelFunc
	d.intake, stop = context.WithTimeout(ctx, movePatience)
	defer stop()
	err := r.sub.republisher.publish(context.WithoutCancel(ctx), d, copyOf(ctx, r.sub.parts.Service, d, move), neverFinal)
	return err == nil
}

// copyOf returns the message for a retry's tier, the dead-letter queue or the main queue.
func copyOf(ctx context.Context, service model.Name, d *delivery, res result) *wire.Message {
	queues, now := d.settings.Topology, time.Now()
	switch {
	case res.outcome == event.DeadLettered:
		dead := d.DeadCopy(queues.DeadLetters().Exchange, d.failure(ctx, service, res.cause, res.code), cmp.Or(d.firstFailed, now), now)
		dead.Headers.Set(wire.HeaderResponse, d.answer.Kept)
		return dead
	case res.outcome == event.Moved:
		moved := d.MovedCopy(queues.Main().Exchange, d.attempts)
		if d.settings.Ordered() {
			moved.Priority = 0 // which RabbitMQ 4's quorum queues would heed
		}
		return moved
	case res.outcome == event.Retried:
		return d.RetryCopy(queues.ExactTier(res.tier).Exchange, res.wait, d.attempts, res.code, now)
	case d.lastFailed.IsZero():
		return d.PostponedCopy(queues.ExactTier(0).Exchange, queues.Tiers[0], d.attempts)
	default: // it has failed as a probe, which the next choice of one should know
		return d.RetryCopy(queues.ExactTier(0).Exchange, queues.Tiers[0], d.attempts, d.excusedCode, d.lastFailed)
	}
}

// Package outbound takes messages from queues to webhooks, and settles each with
// the broker. The method deliver, in this file, names the steps.
//
// A [Set] runs a subscription for each one in the routes. Each of a subscription's queues
// has one consumerRun at a time, which gives each delivery a goroutine. A call carries a
// group of deliveries, usually of one, but each is settled by its own goroutine.
package outbound

import (
	"context"
	"runtime"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/expr"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// deliver is the outbound flow, from a message's arrival to its acknowledgement.
func (r *consumerRun) deliver(ctx context.Context, received broker.Delivery, memory charge) {
	s := r.sub

	// These steps run in the queue's order, and so give each key's messages that order.
	d := r.accept(ctx, received, memory)
	crashed := s.survive(d, func() {
		r.decode(d)
		s.joinKeyQueue(d)
	})
	if crashed {
		d.decoded, d.decodeErr, d.fromNewerRoutes = nil, &decodeError{panicked.cause, panicked.code}, false
	}

	r.handlers.Go(func() {
		if r.batcher == nil { // a batch's many members wait on small stacks
			growStack()
		}
		ctx, release := r.hold(ctx, d)
		defer release()
		res := panicked
		s.survive(d, func() {
			res = runSteps(ctx, d,
				r.moveIfReturned,
				r.awaitNewerRoutes,
				awaitKeyTurn,
				s.responder.answerRequest,
				capAttempts,
				requireDecoded,
				applyFilter,
				s.dedup.skipDuplicate,
				capAge,
				s.render,
				r.call, // for each attempt: wait for the limiter, build the request, call, decide
				s.forwarder.forward,
				s.dedup.markDelivered,
			)
		})
		growStack()
		crashed := s.survive(d, func() { r.settle(ctx, d, res) })
		if crashed {
			r.endIntake() // which hands it back
		}
	})
}

// growStack gives a new goroutine the stack that calling or settling needs. The runtime would do so by
// itself, but deep inside a library, where moving all the frames takes a tenth of a delivery's CPU time.
//
//go:noinline
func growStack() {
	var room [5 << 10]byte
	runtime.KeepAlive(&room)
}

// step returns proceed, or else the result that ends the delivery. It does not
// settle. One that the subscription has no use for proceeds at once.
type step func(context.Context, *delivery) result

// runSteps returns the first result that is not proceed. A delivery that passes every step is delivered.
func runSteps(ctx context.Context, d *delivery, steps ...step) result {
	for _, step := range steps {
		if res := step(ctx, d); res != proceed {
			return res
		}
	}
	return delivered
}

// capAttempts stops a message that arrives with no attempt left.
func capAttempts(_ context.Context, d *delivery) result {
	if d.attempts >= d.settings.Policy.MaxAttempts {
		return deadLetter(wire.RetriesExhausted, string(wire.RetriesExhausted))
	}
	return proceed
}

// requireDecoded stops a message that could not be decoded. The steps after it can rely on d.decoded.
func requireDecoded(_ context.Context, d *delivery) result {
	switch policy := d.settings.Policy; {
	case d.decodeErr == nil:
		return proceed
	case !d.fromNewerRoutes:
		return deadLetter(d.decodeErr.cause, d.decodeErr.code)
	case policy.UsesTiers():
		return retry(policies.Decision{Tier: 0, Wait: policy.Tiers[0]}, d.decodeErr.code)
	default:
		return handBack // it has waited in decode until the run ended
	}
}

// capAge stops a message that is past max_age.
func capAge(_ context.Context, d *delivery) result {
	if d.isTooOld() {
		return tooOld
	}
	return proceed
}

// call proceeds once the webhook has taken the message, alone or in a batch.
func (r *consumerRun) call(ctx context.Context, d *delivery) result {
	if r.batcher != nil {
		return r.batcher.call(ctx, d)
	}
	r.sub.endpoint.call(ctx, group{d})
	return d.callResult
}

func applyFilter(_ context.Context, d *delivery) result { return filter(d.settings.Filter, d.decoded) }

func filter(f expr.Filter, in *decoded) result {
	if f == nil {
		return proceed
	}
	wanted, ok := f.Evaluate(in.input())
	switch {
	case !ok:
		return filterFailed
	case !wanted:
		return filtered
	}
	return proceed
}

package outbound

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// An external queue counts each time that it takes a message back, and drops the message at a
// limit that only its owner knows. So what would be handed back moves to the subscription's own
// queue instead, as does a message that has been handed back before.

// receiveExternal is receive for an external queue.
func (r *consumerRun) receiveExternal(work context.Context) error {
	if r.prefetch < r.reader.window.prefetch { // it was lowered after losses; start again with the full one after a while
		defer time.AfterFunc(forgetLossesAfter, r.endIntake).Stop()
	}
	if r.sub.settings.Ordered() {
		return r.moveInOrder(work)
	}
	err := r.receive(work)
	// To cancel, the client must first read all that is on its way, for which there may be no memory.
	if !r.lost.Load() && !errors.Is(err, errOutOfMemory) {
		for received := range r.consumer.Cancel() {
			r.giveUp(work, received)
		}
	}
	return err
}

// giveUp deals with a delivery that has come too late for this run.
func (r *consumerRun) giveUp(work context.Context, received broker.Delivery) {
	if !r.reader.queue.IsExternal() {
		return // closing the consumer hands it back
	}
	d := r.accept(work, received, charge{})
	r.handlers.Go(func() {
		ctx, release := r.hold(work, d)
		defer release()
		r.settle(ctx, d, handBack)
	})
}

// moveIfReturned moves a message that the external queue has taken back before, since
// another return could reach its delivery limit.
func (r *consumerRun) moveIfReturned(_ context.Context, d *delivery) result {
	if r.reader.queue.IsExternal() && d.TimesReturned() > 0 {
		return move
	}
	return proceed
}

// moveInOrder moves every message to the subscription's own queue, from which an ordered
// subscription makes all of its calls. Delivering from both could not keep the order, since
// their active consumers may be on different replicas.
//
// It never cancels the consumer, which would let a standby overtake what this one still holds.
func (r *consumerRun) moveInOrder(work context.Context) error {
	for {
		batch, err := r.gather(work)
		r.settleInOrder(work, batch)
		r.sub.state.held.Add(-int64(len(batch)))
		r.held.Store(0)
		if err := cmp.Or(err, r.intake.Err()); err != nil { // nothing may follow a message that goes back
			return err
		}
	}
}

// roomBackoff is how long gather waits for one more delivery before it looks for room.
var roomBackoff = backoff.Doubling{First: 2 * time.Millisecond, Max: time.Second}

// gather receives until the subscription's own queue has room, or a delivery must not wait
// any longer. So a backlog stays in the external queue.
func (r *consumerRun) gather(work context.Context) (batch []*delivery, err error) {
	received, err := r.next(r.intake)
	due := time.Now().Add(r.sub.parts.MaxHold / 2) // the other half is for settleInOrder
	for waits := 0; ; {
		switch {
		case err == nil && received.TimesReturned() > 0:
			due = time.Time{}
			fallthrough
		case err == nil:
			batch = append(batch, r.accept(work, received, charge{}))
		case r.intake.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
			return batch, err
		default:
			waits++
		}
		complete := err != nil || len(batch) >= r.prefetch
		if complete && (time.Now().After(due) || r.sub.parts.Broker.Backlog(r.reader.queue.MovesTo) < r.prefetch) {
			return batch, nil
		}
		quiet, stop := context.WithTimeout(r.intake, roomBackoff.Delay(waits))
		received, err = r.next(quiet)
		stop()
	}
}

// settleInOrder publishes a batch's copies at once. From the first that fails, it goes on one
// at a time, and leaves the rest in the external queue if one cannot be moved at all.
func (r *consumerRun) settleInOrder(ctx context.Context, batch []*delivery) {
	if len(batch) == 0 || r.lost.Load() {
		return
	}
	copies := make([]*wire.Message, len(batch))
	for i, d := range batch {
		copies[i] = copyOf(ctx, r.sub.parts.Service, d, move)
	}
	defer time.AfterFunc(r.sub.parts.MaxHold/2, r.endIntake).Stop()
	failed := false
	for i, err := range r.sub.parts.Broker.Publish(context.WithoutCancel(ctx), copies...) {
		failed = failed || err != nil
		switch {
		case !failed:
			r.acknowledge(ctx, batch[i], move)
		case r.returns.Load() == 0:
			r.settle(ctx, batch[i], move)
		}
	}
}

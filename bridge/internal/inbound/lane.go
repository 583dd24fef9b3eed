package inbound

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// lane releases the due messages of one type, so that a type whose queues stall holds up no other.
type lane struct {
	*releaser
	name     string // in refused
	consumer broker.Consumer
	arrivals chan *broker.Delivery

	stalls stalls
	room   map[string]roomTest // by queue
	// stranded are the messages that neither their exchange nor a ladder has taken. They stay unacknowledged.
	stranded []*due
}

// run releases whatever has arrived, together, until ctx ends.
func (l *lane) run(ctx context.Context) {
	defer l.refused.Delete(l.name)
	for ctx.Err() == nil {
		var page []*due
		var again <-chan time.Time
		if len(l.stranded) > 0 {
			again = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
		case <-again:
		case first := <-l.arrivals:
			page = append(page, &due{Delivery: first, overdue: first.Overdue()})
		}
		for len(l.arrivals) > 0 {
			next := <-l.arrivals
			page = append(page, &due{Delivery: next, overdue: next.Overdue()})
		}
		l.release(ctx, append(page, l.takeStranded(time.Now())...))
		if len(l.stranded) == 0 {
			l.refused.Delete(l.name)
		}
	}
}

// release is the flow of due messages. Those that it has not settled when ctx ends go back to their queue.
func (l *lane) release(ctx context.Context, page []*due) {
	routes, began := l.routes(), time.Now()
	var toPublish, toKeep []*due
	for _, d := range page {
		d.prepare(routes, began)
		held := l.holdBack(ctx, routes, d, began)
		if held {
			toKeep = append(toKeep, d)
		} else {
			toPublish = append(toPublish, d)
		}
	}

	var lateKeys []string
	for i, err := range l.publish(ctx, toPublish, func(d *due) *wire.Message { return d.released }) {
		switch d := toPublish[i]; {
		case err == nil:
			l.settle(ctx, d, event.Released, began)
		case d.mayGoUnrouted(err):
			l.settle(ctx, d, event.ReleasedUnrouted, began)
		default:
			d.overdue = nextOverdue(d.overdue, d.released, err, time.Now(), rand.Float64())
			toKeep = append(toKeep, d)
			if isLate(err) {
				lateKeys = append(lateKeys, d.released.RoutingKey)
			} else if isRejected(err) {
				l.suspectFull(routes.QueuesOf(d.message, d.released))
			}
		}
	}
	l.stalls.note(lateKeys, time.Now(), max(routes.OverdueLadder().Step, 2*routes.Broker.ConfirmTimeout))

	for i, err := range l.publish(ctx, toKeep, func(d *due) *wire.Message { return d.waitingCopy(routes, time.Now()) }) {
		if err == nil {
			l.settle(ctx, toKeep[i], event.Overdue, began)
		} else if ctx.Err() == nil {
			l.strand(routes, toKeep[i], err)
		}
	}
}

// settle is the one place where a due message is acknowledged. It must be in another queue by now, or be wanted by none.
func (l *lane) settle(ctx context.Context, d *due, outcome event.Outcome, at time.Time) {
	if !d.isEarly {
		l.emit(ctx, d.event(outcome, at))
	}
	_ = l.consumer.Ack(d.Tag) // otherwise it comes again
}

// releaseAttempts outlast a check of the topology, or the loss of a channel.
const releaseAttempts = 4

// publish returns the broker's last answer to a copy of each message. It waits out a fault of the whole broker.
func (l *lane) publish(ctx context.Context, page []*due, copyOf func(*due) *wire.Message) []error {
	if len(page) == 0 {
		return nil
	}
	batch := make([]*wire.Message, len(page))
	for i, d := range page {
		batch[i] = copyOf(d)
	}
	send := func(batch []*wire.Message) []error {
		for l.broker.Ready() != nil && ctx.Err() == nil {
			_ = backoff.Sleep(ctx, 50*time.Millisecond)
		}
		if ctx.Err() != nil {
			return slices.Repeat([]error{broker.ErrUnavailable}, len(batch))
		}
		return publishMixed(context.WithoutCancel(ctx), l.broker, batch)
	}
	return withRetries(ctx, batch, releaseAttempts, send, func(err error) bool {
		isLasting := isLate(err) || isHeldByProblem(err)
		return (isTransient(err) || errors.Is(err, broker.ErrBlocked)) && (!isLasting || l.broker.Ready() != nil)
	})
}

// strandedBackoff grows with each copy that a ladder has not confirmed, since that may still arrive.
var strandedBackoff = backoff.Doubling{First: time.Second, Max: 5 * time.Minute}

// strand holds a message that a ladder has not taken, and lets the others go on.
func (l *lane) strand(routes *model.Routes, d *due, err error) {
	d.strandedUntil = time.Now().Add(strandedBackoff.Delay(d.unconfirmedCopies))
	if errors.Is(err, broker.ErrUnconfirmed) {
		d.unconfirmedCopies++
	}
	l.stranded = append(l.stranded, d)
	l.refuse(l.name, explainStranded(d.nextLadder(routes), err))
}

// takeStranded returns those that are to be tried again.
func (l *lane) takeStranded(now time.Time) (taken []*due) {
	l.stranded = slices.DeleteFunc(l.stranded, func(d *due) bool {
		isTime := !now.Before(d.strandedUntil)
		if isTime {
			taken = append(taken, d)
		}
		return isTime
	})
	return taken
}

package inbound

import (
	"context"
	"errors"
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
	consumer broker.Consumer
	arrivals chan *broker.Delivery
	// stalledUntil follows a confirm that has not come. Until then, messages go to the
	// overdue ladder untried, or they would fill the prefetch that all lanes share.
	stalledUntil time.Time
}

// run releases whatever has arrived, together, until ctx ends.
func (l *lane) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case first := <-l.arrivals:
			routes := l.routes()
			page := []*due{newDue(routes, first)}
			for len(l.arrivals) > 0 {
				page = append(page, newDue(routes, <-l.arrivals))
			}
			l.release(ctx, routes, page)
		}
	}
}

// release is the flow of due messages. Those that it has not settled when ctx ends go back to their queue.
func (l *lane) release(ctx context.Context, routes *model.Routes, page []*due) {
	began := time.Now()
	var toPublish, toKeep []*due
	for _, d := range page {
		switch {
		case d.mustWait(began):
			toKeep = append(toKeep, d)
		case began.Before(l.stalledUntil):
			d.overdue.Code = codeUnconfirmed
			toKeep = append(toKeep, d)
		default:
			toPublish = append(toPublish, d)
		}
	}
	toPublish, stillFull := l.tryQueuesAlone(ctx, toPublish)
	toKeep = append(toKeep, stillFull...)

	errs := l.publish(ctx, toPublish)
	for i, err := range errs {
		d := toPublish[i]
		switch {
		case err == nil:
			l.settle(ctx, d, event.Released, began)
		case d.mayGoUnrouted(err):
			l.settle(ctx, d, event.ReleasedUnrouted, began)
		default:
			d.overdue = nextOverdue(d.overdue, err, routes.QueuesOf(d.message, d.released), time.Now())
			toKeep = append(toKeep, d)
		}
	}
	if slices.ContainsFunc(errs, isLate) {
		l.stalledUntil = time.Now().Add(routes.OverdueLadder().Step)
	}
	l.keep(ctx, routes, toKeep)
}

// settle is the one place where a due message is acknowledged. It must be in another queue by now, or be wanted by none.
func (l *lane) settle(ctx context.Context, d *due, outcome event.Outcome, at time.Time) {
	if !d.isEarly(at) {
		l.emit(ctx, d.event(outcome, at))
	}
	_ = l.consumer.Ack(d.Tag) // otherwise it comes again
}

// tryQueuesAlone sends each message that has been rejected to the queues that may lack it, which
// gives the others no further copy. Once those all have it, it is free for its exchange, where
// queues that the routes do not know may be bound.
func (l *lane) tryQueuesAlone(ctx context.Context, page []*due) (free, stillFull []*due) {
	full := map[string]bool{}
	for _, d := range page {
		d.overdue.Queues = slices.DeleteFunc(d.overdue.Queues, func(queue string) bool {
			if !full[queue] {
				err := l.broker.Publish(ctx, d.released.CopyFor(queue))[0]
				full[queue] = isRejected(err) || isTransient(err)
			}
			return !full[queue]
		})
		if len(d.overdue.Queues) == 0 {
			free = append(free, d)
		} else {
			stillFull = append(stillFull, d)
		}
	}
	return free, stillFull
}

// releaseAttempts outlast a check of the topology, or the loss of a channel.
const releaseAttempts = 4

// publish returns the broker's last answer to each message. It waits out a fault of the whole broker.
func (l *lane) publish(ctx context.Context, page []*due) []error {
	if len(page) == 0 {
		return nil
	}
	batch := make([]*wire.Message, len(page))
	for i, d := range page {
		batch[i] = d.released
	}
	send := func(batch []*wire.Message) []error {
		if err := l.awaitBroker(ctx); err != nil {
			return slices.Repeat([]error{broker.ErrUnavailable}, len(batch))
		}
		return publishMixed(context.WithoutCancel(ctx), l.broker, batch)
	}
	return withRetries(ctx, batch, releaseAttempts, send, func(err error) bool {
		isLasting := isLate(err) || isHeldByProblem(err)
		return (isTransient(err) || errors.Is(err, broker.ErrBlocked)) && (!isLasting || l.broker.Ready() != nil)
	})
}

func (l *lane) awaitBroker(ctx context.Context) error {
	for l.broker.Ready() != nil && ctx.Err() == nil {
		_ = backoff.Sleep(ctx, 50*time.Millisecond)
	}
	return ctx.Err()
}

// keep puts messages back into a ladder. It tries until ctx ends, since they have nowhere else to go.
func (l *lane) keep(ctx context.Context, routes *model.Routes, page []*due) {
	defer l.refused.Delete(l)
	for waits := 0; len(page) > 0 && l.awaitBroker(ctx) == nil; waits++ {
		copies, now := make([]*wire.Message, len(page)), time.Now()
		for i, d := range page {
			copies[i] = d.waitingCopy(routes, now)
		}
		var failed []*due
		for i, err := range publishMixed(context.WithoutCancel(ctx), l.broker, copies) {
			if err == nil {
				l.settle(ctx, page[i], event.Overdue, now)
				continue
			}
			failed = append(failed, page[i])
			if refusal, ok := errors.AsType[*ladderError](fromLadder(copies[i].Exchange, err)); ok {
				l.refused.Store(l, &broker.Problem{Reason: "the queues for overdue messages " + refusal.cause, Remedy: refusal.remedy})
			}
		}
		if page = failed; len(page) > 0 {
			_ = backoff.Sleep(ctx, publishBackoff.Delay(waits))
		}
	}
}

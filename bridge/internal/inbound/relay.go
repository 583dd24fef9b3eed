package inbound

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/wire"
)

// relay empties the outbox into the broker.
type relay struct {
	spool  *spool
	broker broker.Broker
	routes func() *model.Routes
	emit   event.Listener
	log    *slog.Logger
}

const relayBatch = 1000

// lateBackoff is the pause after a try that has moved nothing. It grows while confirms
// fail to come, because each try may give a copy to the queues that do work.
var lateBackoff = backoff.Doubling{First: 250 * time.Millisecond, Max: time.Minute}

// Relay publishes what is in the outbox, if there is one, until ctx ends.
func (p *Publisher) Relay(ctx context.Context) {
	if p.spool != nil {
		r := &relay{spool: p.spool, broker: p.sender.broker, routes: p.routes.Load, emit: p.emit, log: p.log}
		r.run(ctx)
	}
}

// run gives each backlog a goroutine for as long as it lasts.
func (r *relay) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var running sync.Map // by backlogKey
	work := map[outbox.Shelf]func(context.Context, *backlog){outbox.Waiting: r.relayWaiting, outbox.Parked: r.relayParked}
	for ctx.Err() == nil {
		for shelf, relay := range work {
			for _, message := range r.spool.outbox.Names(shelf) {
				key := backlogKey{shelf, message}
				if _, isRunning := running.LoadOrStore(key, true); !isRunning {
					workers.Go(func() {
						relay(ctx, &backlog{backlogKey: key})
						running.Delete(key)
						r.spool.wakeRelay() // it may have begun again meanwhile
					})
				}
			}
		}
		select {
		case <-r.spool.changed:
		case <-ctx.Done():
		}
	}
}

func (r *relay) count(b *backlog) int { return r.spool.outbox.Count(b.shelf, b.message) }

// relayWaiting sends a backlog in order, until it is empty.
func (r *relay) relayWaiting(ctx context.Context, b *backlog) {
	for late := 0; r.count(b) > 0 && ctx.Err() == nil; {
		entries := r.peek(b, relayBatch)
		errs, moved := r.send(ctx, b, entries)
		if slices.ContainsFunc(errs, isLate) {
			late++
		} else {
			late = 0
		}
		if !moved {
			_ = backoff.Sleep(ctx, lateBackoff.Delay(late))
		} else if r.count(b) < max(len(entries), relayBatch/8) {
			r.finish(ctx, b)
		}
	}
}

// finish sends the little that is left of a backlog, while new posts wait.
func (r *relay) finish(ctx context.Context, b *backlog) {
	drained := make(chan struct{})
	r.spool.draining.Store(b.message, drained)
	for batches, moved := 0, true; batches < 4 && moved && r.count(b) > 0; batches++ {
		_, moved = r.send(ctx, b, r.peek(b, relayBatch))
	}
	r.spool.draining.Delete(b.message)
	close(drained)
}

// peek returns up to limit of the next entries, or one if it must go alone.
func (r *relay) peek(b *backlog, limit int) []outbox.Entry {
	entries, err := r.spool.outbox.Peek(b.shelf, b.message, b.after, 1)
	if len(entries) > 0 && entries[0].Sequence > b.singlyUntil {
		entries, err = r.spool.outbox.Peek(b.shelf, b.message, b.after, limit)
	}
	if err != nil {
		r.log.Error("cannot read the outbox's file", "message", b.message, "error", err)
		return nil
	}
	return entries
}

// send publishes entries once, and removes each only after its confirm. It returns
// the broker's answers, and whether any entry has left its shelf.
func (r *relay) send(ctx context.Context, b *backlog, entries []outbox.Entry) (errs []error, moved bool) {
	if len(entries) == 0 {
		return nil, false
	}
	batch := make([]*wire.Message, len(entries))
	for i, entry := range entries {
		batch[i] = entry.Message
	}
	message := r.routes().Messages[model.Name(b.message)] // nil if a reload has dropped it
	errs = r.spool.sender.publish(context.WithoutCancel(ctx), batch)
	poison := b.isolate(entries, errs, time.Now())

	var done, toPark []outbox.Entry
	for i, err := range errs {
		switch entry := entries[i]; {
		case err == nil:
			done = append(done, entry)
		case mayGoUnrouted(message, entry.Message, err):
			done = append(done, entry)
			r.emit(ctx, Post{Message: message}.event(entry.Message, Receipt{Fate: event.Unrouted}, err))
		case b.shelf == outbox.Waiting && (poison || isRefusal(err)):
			toPark = append(toPark, entry)
			r.emit(ctx, event.Parked{Message: model.Name(b.message), ID: entry.ID, Err: err})
		}
	}
	if err := r.spool.outbox.Settle(b.shelf, b.message, done, toPark); err != nil {
		r.log.Error("cannot write the outbox's file", "message", b.message, "error", err)
		return errs, false
	}
	if toPark != nil {
		r.spool.wakeRelay()
	}
	return errs, len(done)+len(toPark) > 0
}

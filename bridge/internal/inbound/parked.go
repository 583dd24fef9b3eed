package inbound

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/wire"
)

// When one queue rejects a message, the other queues keep it, and get it again with each try.
// So the relay finds out which queue is full, and tries that one alone until it has room.
// An entry is done only once its exchange has taken it, since queues that the routes do not
// know may be bound there too.

var (
	parkedBackoff = backoff.Doubling{First: 2 * time.Second, Max: time.Minute}
	// unexplainedBackoff follows a round that has made duplicates, and has not found the queue that is to blame.
	unexplainedBackoff = backoff.Doubling{First: time.Second, Max: 10 * time.Minute}
)

// fullQueues has, for each queue that is taken to be full, a message that it has rejected.
type fullQueues map[string]*wire.Message

// relayParked goes through a backlog in rounds, until it is empty.
func (r *relay) relayParked(ctx context.Context, b *backlog) {
	full := fullQueues{}
	for rounds, unexplainedRounds := 0, 0; r.count(b) > 0; rounds++ {
		if err := backoff.Sleep(ctx, max(parkedBackoff.Delay(rounds), unexplainedBackoff.Delay(unexplainedRounds))); err != nil {
			return
		}
		if r.broker.Ready() != nil {
			continue
		}
		r.retestFull(ctx, b, full)
		before := r.count(b)
		finished := r.round(ctx, b, full)
		if finished || r.count(b) < before {
			unexplainedRounds = 0
		} else {
			unexplainedRounds++
		}
	}
}

// retestFull sends each full queue its message again, and forgets the queues that no longer reject it.
func (r *relay) retestFull(ctx context.Context, b *backlog, full fullQueues) {
	for queue, m := range full {
		switch err := r.broker.Publish(ctx, m.CopyFor(queue))[0]; {
		case isRejected(err):
			r.log.Debug("a queue is still full", "message", b.message, "queue", queue)
		case !isTransient(err):
			delete(full, queue)
		}
	}
}

// round tries each entry that needs no full queue. Its batches start small, so that a rejection
// makes few duplicates. After a failure that it cannot explain it stops, and the next goes on there.
func (r *relay) round(ctx context.Context, b *backlog, full fullQueues) (finished bool) {
	for size := 1; ctx.Err() == nil; {
		entries := r.peek(b, size)
		if len(entries) == 0 {
			b.after = 0
			return true
		}
		b.after = entries[len(entries)-1].Sequence
		entries = slices.DeleteFunc(entries, func(e outbox.Entry) bool {
			return len(full) > 0 && slices.ContainsFunc(r.queuesOf(b, e.Message), func(queue string) bool { return full[queue] != nil })
		})
		errs, _ := r.send(ctx, b, entries)
		size = min(size+len(entries), relayBatch)
		if slices.ContainsFunc(errs, isLate) {
			return false
		}
		if i := slices.IndexFunc(errs, isRejected); i >= 0 {
			found := r.findFull(ctx, b, entries[i].Message)
			if len(found) == 0 {
				return false
			}
			maps.Copy(full, found)
			size = 1
		}
	}
	return false
}

// findFull sends a message that has been rejected to each of its queues alone.
func (r *relay) findFull(ctx context.Context, b *backlog, m *wire.Message) fullQueues {
	found := fullQueues{}
	for _, queue := range r.queuesOf(b, m) {
		err := r.broker.Publish(ctx, m.CopyFor(queue))[0]
		if isRejected(err) {
			r.log.Warn("a queue is full; its events stay parked in the outbox until it has room", "message", b.message, "queue", queue)
			found[queue] = m
		}
	}
	return found
}

// queuesOf lists the shared queues to which the relay's publish of a message goes.
func (r *relay) queuesOf(b *backlog, m *wire.Message) []string {
	if m.IsDelayed() {
		return nil
	}
	routes := r.routes()
	return routes.QueuesOf(routes.Messages[model.Name(b.message)], m)
}

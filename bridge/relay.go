package bridge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/outbox"
	"github.com/hopgate/hopgate/internal/wire"
)

// relay empties the outbox into the broker. Each message's name is a line of its own.
type relay struct {
	bridge   *Bridge
	outbox   *outbox.Outbox
	appended chan struct{}
	closing  sync.Map // by name: a channel that closes when its line has been emptied, or has stalled

	stalled    map[string]bool      // by name
	doubtSince map[string]time.Time // by name: since when a healthy broker has not confirmed its first entry
}

const (
	relayBatch = 500
	relayPause = 250 * time.Millisecond
	// maxDoubt outlasts the noticing of a dead connection. After it, the message is to blame.
	maxDoubt = 2 * time.Minute
)

var parkedBackoff = backoff.Doubling{First: 2 * time.Second, Max: time.Minute}

func (r *relay) wake() {
	select {
	case r.appended <- struct{}{}:
	default:
	}
}

// isBehind reports whether a new message must go behind those in the outbox. It
// waits for a line that is nearly empty, which steady traffic would keep alive for ever.
func (r *relay) isBehind(ctx context.Context, name config.Name) bool {
	if closing, ok := r.closing.Load(string(name)); ok {
		select {
		case <-closing.(chan struct{}):
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
	return r.outbox.Holds(string(name))
}

// Relay publishes what is in the outbox, if there is one, until ctx ends.
func (b *Bridge) Relay(ctx context.Context) {
	r := b.relay
	var retryParked time.Time
	for retries := 0; r != nil && ctx.Err() == nil; {
		waiting, moved := r.outbox.Names(outbox.Waiting), false
		for _, name := range waiting {
			moved = r.advance(ctx, name) || moved
		}
		parked := r.outbox.Names(outbox.Parked)
		if len(parked) == 0 {
			retries, retryParked = 0, time.Now().Add(parkedBackoff.First)
		} else if time.Now().After(retryParked) && b.broker.Ready() == nil {
			r.retry(ctx, parked)
			retries++
			retryParked = time.Now().Add(parkedBackoff.Delay(retries))
		}
		switch {
		case moved:
		case len(waiting)+len(parked) > 0:
			backoff.Sleep(ctx.Done(), relayPause)
		default:
			select {
			case <-r.appended:
			case <-ctx.Done():
			}
		}
	}
}

// advance relays a line's next batch and, if that was its last, what has come meanwhile.
func (r *relay) advance(ctx context.Context, name string) (moved bool) {
	limit := relayBatch
	if r.stalled[name] {
		limit = 1 // which is enough to try the broker with, and one bad message fails all on its channel
	}
	entries, moved := r.pass(ctx, outbox.Waiting, name, 0, limit)
	r.stalled[name] = !moved
	if !moved || len(entries) == limit {
		return moved
	}
	closing := make(chan struct{})
	r.closing.Store(name, closing)
	defer close(closing)
	defer r.closing.Delete(name)
	for rounds := 0; rounds < 4 && moved && r.outbox.Holds(name); rounds++ {
		_, moved = r.pass(ctx, outbox.Waiting, name, 0, limit)
	}
	return true
}

func (r *relay) retry(ctx context.Context, parked []string) {
	for _, name := range parked {
		for after := uint64(0); ctx.Err() == nil && r.bridge.broker.Ready() == nil; {
			entries, _ := r.pass(ctx, outbox.Parked, name, after, relayBatch)
			if len(entries) == 0 {
				break
			}
			after = entries[len(entries)-1].Sequence
		}
	}
}

// pass publishes some entries once, and removes each only after its confirm. It
// reports whether any has left its shelf.
func (r *relay) pass(ctx context.Context, shelf outbox.Shelf, name string, after uint64, limit int) (entries []outbox.Entry, moved bool) {
	b := r.bridge
	entries, err := r.outbox.Peek(shelf, name, after, limit)
	if len(entries) == 0 {
		r.complain(name, err)
		return nil, false
	}
	batch := make([]*wire.Message, len(entries))
	for i, e := range entries {
		batch[i] = e.Message
	}
	var done, toPark []outbox.Entry
	message := b.roster.Load().routes.Messages[config.Name(name)]
	for i, verdict := range b.broker.Publish(context.WithoutCancel(ctx), batch...) {
		unroutable := errors.Is(verdict, ErrUnroutable)
		switch e := entries[i]; {
		case verdict == nil:
			done = append(done, e)
		case unroutable && message != nil && message.MayGoUnrouted:
			done = append(done, e)
			b.note(message, Receipt{ID: e.ID, Fate: Unrouted}, verdict)
		case shelf == outbox.Waiting && (unroutable || errors.Is(verdict, ErrRejected) || r.hasDoubtedTooLong(name, verdict)):
			toPark = append(toPark, e)
			b.log.Warn("parked a message of the outbox; it will be tried again", "message", name, "id", e.ID, "error", verdict)
		}
	}
	err = r.outbox.Settle(shelf, name, done, toPark)
	r.complain(name, err)
	if moved = err == nil && len(done)+len(toPark) > 0; moved {
		delete(r.doubtSince, name)
	}
	return entries, moved
}

func (r *relay) hasDoubtedTooLong(name string, verdict error) bool {
	if !errors.Is(verdict, ErrUnconfirmed) {
		delete(r.doubtSince, name)
		return false
	}
	if r.doubtSince[name].IsZero() {
		r.doubtSince[name] = time.Now()
	}
	return time.Since(r.doubtSince[name]) > maxDoubt
}

func (r *relay) complain(name string, err error) {
	if err != nil {
		r.bridge.log.Error("cannot use the outbox's file", "message", name, "error", err)
		time.Sleep(relayPause) // or the same messages would go out again at once
	}
}

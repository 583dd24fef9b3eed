package outbound

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/model"
)

// batcher gathers one run's deliveries into batches, one after another, and has each called.
//
// An ordered delivery joins a batch once the earlier ones with its key have joined theirs.
// A batch is called once those in earlier batches are settled. So nothing waits for a later batch.
type batcher struct {
	run      *consumerRun
	work     context.Context // of the calls
	settings model.Batch

	mu   sync.Mutex
	open *batch // nil while no delivery waits for others
}

type batch struct {
	members group
	bytes   model.Size
	closed  chan struct{} // once it takes no more members
}

// newBatcher returns nil for a subscription without batch.
func newBatcher(work context.Context, r *consumerRun) *batcher {
	if r.sub.settings.Batch == nil {
		return nil
	}
	b := &batcher{run: r, work: work, settings: *r.sub.settings.Batch}
	b.settings.Size = min(b.settings.Size, r.prefetch) // which large bodies may have lowered
	return b
}

// call adds a delivery to a batch, and returns what the webhook's answers mean for it.
func (b *batcher) call(ctx context.Context, d *delivery) result {
	turn := d.batchTurn
	d.batchTurn, d.batchResult = nil, make(chan result, 2) // with room for the result after a panic
	b.add(d)
	turn.Leave()

	res := <-d.batchResult
	if res == proceed && d.keyTurn != nil {
		// If a later message were marked or acknowledged first, a crash could bring back only an earlier one.
		patience, stop := context.WithTimeout(ctx, markPatience) // the earlier one may take this long to be marked
		defer stop()
		_ = d.keyTurn.Wait(patience)
	}
	return res
}

func (b *batcher) add(d *delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := model.Size(len(d.rendered.body) + len(","))
	if b.open != nil && b.open.bytes+size > b.settings.MaxSize {
		b.closeOpen()
	}
	if b.open == nil {
		next := &batch{members: make(group, 0, b.settings.Size), bytes: model.Size(len("[")), closed: make(chan struct{})}
		b.open = next
		b.run.handlers.Go(func() { b.send(b.awaitMembers(next)) })
	}
	b.open.members, b.open.bytes = append(b.open.members, d), b.open.bytes+size
	if len(b.open.members) >= b.settings.Size || b.open.bytes >= b.settings.MaxSize {
		b.closeOpen()
	}
}

// closeOpen needs mu to be held.
func (b *batcher) closeOpen() {
	close(b.open.closed)
	b.open = nil
}

// awaitMembers waits until a batch is full or has waited long enough.
func (b *batcher) awaitMembers(batch *batch) group {
	select {
	case <-batch.closed:
	case <-time.After(b.settings.Wait):
	case <-b.run.intake.Done():
	}
	b.mu.Lock()
	if b.open == batch {
		b.closeOpen()
	}
	b.mu.Unlock()
	slices.SortFunc(batch.members, func(a, b *delivery) int { return cmp.Compare(a.Tag, b.Tag) })
	return batch.members
}

// send sees to it that each member gets its result. It halves a group that the
// webhook refuses, until the members that cause this stand alone.
func (b *batcher) send(g group) {
	s := b.run.sub
	var refused group
	crashed := s.survive(g[0], func() { refused = s.endpoint.call(b.work, slices.Clone(g)) })
	if crashed {
		g.finish(func(*delivery) result { return panicked }) // one that has a result reads no second
	}
	if half := len(refused) / 2; half > 0 {
		b.run.handlers.Go(func() { b.send(refused[half:]) })
		b.send(refused[:half])
	}
}

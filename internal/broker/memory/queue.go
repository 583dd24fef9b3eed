package memory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

type queue struct {
	delayed, consumers atomic.Int64

	mu      sync.Mutex
	ready   []wire.Message
	changed chan struct{} // closed and replaced when a consumer may be able to go on
}

func newQueue() *queue { return &queue{changed: make(chan struct{})} }

func (q *queue) push(m wire.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ready = append(q.ready, m)
	q.wake()
}

func (q *queue) len() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return int64(len(q.ready))
}

// wake signals the waiting consumers. The caller holds mu.
func (q *queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

// consumer is guarded by its queue's mutex.
type consumer struct {
	queue    *queue
	prefetch int
	lastTag  uint64
	unacked  map[uint64]wire.Message
}

func (c *consumer) Next(ctx context.Context) (broker.Delivery, error) {
	for ctx.Err() == nil {
		delivery, changed := c.pop()
		if changed == nil {
			return delivery, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return broker.Delivery{}, ctx.Err()
}

// pop returns the next delivery. If there is none, or the prefetch is used up, it returns a
// channel to wait on instead.
func (c *consumer) pop() (broker.Delivery, <-chan struct{}) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 || len(c.unacked) == c.prefetch {
		return broker.Delivery{}, q.changed
	}
	m := q.ready[0]
	q.ready[0], q.ready = wire.Message{}, q.ready[1:]
	c.lastTag++
	c.unacked[c.lastTag] = m

	delivery := broker.Delivery{Message: m, Tag: c.lastTag}
	delivery.Headers = wire.Headers{} // a copy, since other queues share the original
	maps.Copy(delivery.Headers, m.Headers)
	return delivery, nil
}

func (c *consumer) Ack(tag uint64) error {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	if _, held := c.unacked[tag]; !held {
		return errors.New("unknown delivery tag")
	}
	delete(c.unacked, tag)
	c.queue.wake()
	return nil
}

func (c *consumer) Standby() bool { return false }

// Discard has nothing to do, since a delivery stays in its queue until Next takes it.
func (c *consumer) Discard() {}

func (c *consumer) Close() {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	var returned []wire.Message
	for _, tag := range slices.Sorted(maps.Keys(c.unacked)) {
		returned = append(returned, c.unacked[tag])
	}
	clear(c.unacked)
	c.queue.consumers.Add(-1)
	c.queue.ready = append(returned, c.queue.ready...)
	c.queue.wake()
}

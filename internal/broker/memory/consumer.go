package memory

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// consumer is guarded by its queue's mutex.
type consumer struct {
	queue    *queue
	prefetch int
	lastTag  uint64
	unacked  map[uint64]entry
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
	q.expire()
	if len(q.ready) == 0 || len(c.unacked) == c.prefetch {
		return broker.Delivery{}, q.changed
	}
	m := q.shift()
	c.lastTag++
	c.unacked[c.lastTag] = m

	delivery := broker.Delivery{Message: m.Message, Tag: c.lastTag}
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

// Cancel yields nothing, for the same reason.
func (c *consumer) Cancel() iter.Seq[broker.Delivery] { return func(func(broker.Delivery) bool) {} }

func (c *consumer) Close() {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	var returned []entry
	for _, tag := range slices.Sorted(maps.Keys(c.unacked)) {
		returned = append(returned, c.unacked[tag])
		c.queue.bytes += int64(len(c.unacked[tag].Body))
	}
	clear(c.unacked)
	c.queue.consumers.Add(-1)
	c.queue.ready = append(returned, c.queue.ready...)
	c.queue.expire()
	c.queue.wake()
}

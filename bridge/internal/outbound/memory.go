package outbound

import (
	"io"
	"sync/atomic"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
)

// memoryBudget keeps the deliveries of all subscriptions within server.memory. Half of it is
// split evenly, so that no subscription can crowd out another. The other half goes to
// whichever needs it first.
type memoryBudget struct {
	size          int64
	subscriptions atomic.Int64
	shared        atomic.Int64 // bytes in use of the second half
}

// memoryAccount is what one subscription holds.
type memoryAccount struct {
	budget *memoryBudget
	own    atomic.Int64 // bytes in use of its even share
	total  atomic.Int64
}

// charge is the memory of one delivery.
type charge struct {
	bytes int64
	pool  *atomic.Int64 // that it is taken from
}

// costOf counts a body twice, since it is held both encrypted and decrypted.
// It measures a packed one without keeping it.
func costOf(d *broker.Delivery, sub *model.Subscription) int64 {
	cost := 2 * int64(len(d.Body))
	if d.IsPacked() {
		if size, err := d.Unpack(io.Discard, int64(sub.MaxSize())); err == nil {
			cost += size
		}
	}
	return cost
}

// take fails if there is no room, unless the subscription holds nothing, or the delivery is
// the only one of its consumer: each may always have one message.
func (a *memoryAccount) take(bytes int64, isOnly bool) (_ charge, ok bool) {
	c, half := charge{bytes, &a.own}, a.budget.size/2
	if a.own.Load()+bytes > half/max(a.budget.subscriptions.Load(), 1) {
		c.pool = &a.budget.shared
	}
	used := c.pool.Add(bytes)
	if c.pool != &a.own && used > half && a.total.Load() > 0 && !isOnly {
		c.pool.Add(-bytes)
		return charge{}, false
	}
	a.total.Add(bytes)
	return c, true
}

// add charges a delivery for more bytes, even if there is no room. The next delivery then finds none.
func (a *memoryAccount) add(c *charge, bytes int64) {
	c.bytes += bytes
	c.pool.Add(bytes)
	a.total.Add(bytes)
}

// giveBack does nothing the second time.
func (a *memoryAccount) giveBack(c *charge) {
	if c.bytes > 0 {
		c.pool.Add(-c.bytes)
		a.total.Add(-c.bytes)
		c.bytes = 0
	}
}

// room is the subscription's even share, and half of what is free of the rest.
func (a *memoryAccount) room() int64 {
	half := a.budget.size / 2
	return half/max(a.budget.subscriptions.Load(), 1) + max(half-a.budget.shared.Load(), 0)/2
}

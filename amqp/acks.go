package amqp

import (
	"slices"
	"sync"
	"time"
)

// acks sends a consumer's acknowledgements together. A quorum queue writes each
// frame to its log, whether that stands for one delivery or for many.
type acks struct {
	send  func(tag uint64, andEarlier bool) error
	group int // so many are sent without delay

	mu      sync.Mutex
	held    []uint64 // the deliveries that have not been settled, in order
	settled []uint64 // those that have, which the broker does not know yet
	timer   *time.Timer
}

// ackDelay is the longest that an acknowledgement waits for others.
const ackDelay = 5 * time.Millisecond

func newAcks(send func(tag uint64, andEarlier bool) error, prefetch int) *acks {
	a := &acks{send: send, group: prefetch / 4}
	a.timer = time.AfterFunc(ackDelay, a.flush)
	return a
}

// hold must be told of every delivery, in order, since a later tag would stand for it.
func (a *acks) hold(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held = append(a.held, tag)
}

func (a *acks) add(tag uint64) {
	a.mu.Lock()
	if i, found := slices.BinarySearch(a.held, tag); found {
		a.held, a.settled = slices.Delete(a.held, i, i+1), append(a.settled, tag)
	}
	waiting := len(a.settled)
	a.mu.Unlock()
	switch {
	case waiting >= a.group:
		a.flush()
	case waiting == 1:
		a.timer.Reset(ackDelay)
	}
}

// flush lets one tag stand for others only below the oldest delivery that is still held.
func (a *acks) flush() {
	a.mu.Lock()
	defer a.mu.Unlock()
	slices.Sort(a.settled)
	covered := len(a.settled)
	if len(a.held) > 0 {
		covered, _ = slices.BinarySearch(a.settled, a.held[0])
	}
	for i := max(covered-1, 0); i < len(a.settled); i++ {
		_ = a.send(a.settled[i], i < covered) // it fails only on a closed channel, which ends the consumer
	}
	a.settled = a.settled[:0]
}

// stop sends what is left.
func (a *acks) stop() {
	a.timer.Stop()
	a.flush()
}

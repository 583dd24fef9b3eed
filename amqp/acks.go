package amqp

import (
	"slices"
	"sync"
	"time"
)

// acks batches a consumer's acknowledgements. A quorum queue writes every ack frame to its
// log, so one frame that covers many deliveries is much cheaper than one for each.
type acks struct {
	send      func(tag uint64, multiple bool) error
	batchSize int // this many pending acks are sent without waiting for ackDelay

	mu        sync.Mutex
	unsettled []uint64 // tags of the deliveries still being handled, in order
	settled   []uint64 // tags whose ack has not been sent yet
	timer     *time.Timer
}

// ackDelay is the longest that an acknowledgement waits for others.
const ackDelay = 5 * time.Millisecond

func newAcks(send func(tag uint64, multiple bool) error, prefetch int) *acks {
	a := &acks{send: send, batchSize: prefetch / 4}
	a.timer = time.AfterFunc(ackDelay, a.flush)
	return a
}

// track must be called for every delivery, in order. Otherwise a multiple-ack of a later tag
// would acknowledge it too.
func (a *acks) track(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unsettled = append(a.unsettled, tag)
}

// outstanding counts the deliveries that are still being handled.
func (a *acks) outstanding() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.unsettled)
}

func (a *acks) add(tag uint64) {
	a.mu.Lock()
	if i, found := slices.BinarySearch(a.unsettled, tag); found {
		a.unsettled = slices.Delete(a.unsettled, i, i+1)
		a.settled = append(a.settled, tag)
	}
	waiting := len(a.settled)
	a.mu.Unlock()
	switch {
	case waiting >= a.batchSize:
		a.flush()
	case waiting == 1:
		a.timer.Reset(ackDelay)
	}
}

func (a *acks) flush() {
	a.mu.Lock()
	defer a.mu.Unlock()
	slices.Sort(a.settled)
	_ = sendAcks(a.send, a.settled, a.unsettled) // it fails only on a closed channel, which ends the consumer
	a.settled = a.settled[:0]
}

// sendAcks sends one multiple-ack for the tags below the oldest unsettled delivery, and a
// single ack for each tag above it. Both lists are in order.
func sendAcks(send func(tag uint64, multiple bool) error, settled, unsettled []uint64) error {
	covered := len(settled)
	if len(unsettled) > 0 {
		covered, _ = slices.BinarySearch(settled, unsettled[0])
	}
	for i := max(covered-1, 0); i < len(settled); i++ {
		if err := send(settled[i], i < covered); err != nil {
			return err
		}
	}
	return nil
}

// stop sends what is left.
func (a *acks) stop() {
	a.timer.Stop()
	a.flush()
}

package outbound

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
)

// queueReader keeps one consumer on one of a subscription's queues.
type queueReader struct {
	sub       *subscription
	queue     topology.Queue
	window    window
	attempted atomic.Bool
	consuming atomic.Bool
	lastRun   atomic.Pointer[consumerRun]
	refusal   atomic.Pointer[broker.Problem] // why it has no consumer
}

var (
	consumeBackoff = backoff.Doubling{First: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	// refusalBackoff is slower, because each refusal is a line in the broker's log.
	refusalBackoff = backoff.Doubling{First: 20 * time.Millisecond, Max: 3 * time.Second}
)

// run consumes until intake ends. It is the one place that starts a consumer, and only once
// the last has finished.
func (q *queueReader) run(intake, work context.Context) {
	for waits := 0; intake.Err() == nil; waits++ {
		var consumer broker.Consumer
		prefetch, err := q.nextPrefetch()
		if err == nil {
			consumer, err = q.sub.parts.Broker.Consume(q.queue, prefetch)
		}
		q.noteAttempt(err)
		delay := consumeBackoff.Delay(waits)
		switch {
		case err == nil:
			q.consume(intake, work, consumer, prefetch)
			waits, delay = 0, consumeBackoff.First
		case errors.Is(err, broker.ErrDropped):
			q.noteEnd(runEnd{dropped: true})
		case q.refusal.Load() != nil:
			delay = refusalBackoff.Delay(waits)
		}
		_ = backoff.Sleep(intake, delay)
	}
}

// noteAttempt records what came of an attempt to consume.
func (q *queueReader) noteAttempt(err error) {
	var refusal *broker.Problem
	if !errors.Is(err, broker.ErrUnavailable) {
		refusal, _ = errors.AsType[*broker.Problem](err)
	}
	last := q.refusal.Swap(refusal)
	if refusal != nil && (last == nil || last.Reason != refusal.Reason) {
		q.sub.parts.Log.Error("cannot consume; trying again", "error", err)
	}
	q.consuming.Store(err == nil)
	if !errors.Is(err, broker.ErrStarting) {
		q.attempted.Store(true)
	}
	if !slices.ContainsFunc(q.sub.readers, func(other *queueReader) bool { return !other.attempted.Load() }) {
		q.sub.state.starting.Store(false)
	}
}

// isFull reports whether the broker will send nothing more until a delivery is settled.
func (q *queueReader) isFull() bool {
	r := q.lastRun.Load()
	return r != nil && r.held.Load() >= int64(r.prefetch)
}

func (q *queueReader) isStandby() bool {
	r := q.lastRun.Load()
	return r != nil && r.consumer.Standby()
}

package outbound

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
)

// consumerRun is the life of one consumer. When it ends, every delivery that it
// has not acknowledged goes back to the queue, in order.
type consumerRun struct {
	sub      *subscription
	consumer broker.Consumer
	prefetch int
	handlers sync.WaitGroup // one for each delivery, so the prefetch bounds their number
	held     atomic.Int64
	aside    aside
	// finishing is set once the run is to end with its last held delivery.
	finishing atomic.Bool
	// intake ends when nothing new may start. Calls under way may still finish.
	intake    context.Context
	endIntake context.CancelFunc
}

// maxHold is how long a delivery may be held before the run ends. With the longest
// call on top of it, that stays under the broker's consumer timeout of 30 minutes.
const maxHold = 18 * time.Minute

var (
	errOutOfMemory = errors.New("its deliveries are over server.memory")
	errRoomForMore = errors.New("its prefetch can grow")
)

// consume delivers until intake ends or the consumer is lost. Ending work cuts short the calls under way.
func (s *subscription) consume(intake, work context.Context, consumer broker.Consumer) {
	work, abort := context.WithCancel(work)
	defer abort()
	r := &consumerRun{sub: s, consumer: consumer, prefetch: s.window.prefetch}
	r.intake, r.endIntake = context.WithCancel(intake)
	defer r.endIntake()
	s.lastRun.Store(r)

	err := r.receive(work)
	consumer.Discard()

	switch log := s.parts.Log; {
	case r.intake.Err() != nil:
	case errors.Is(err, errOutOfMemory):
		s.window.shrink(r.held.Load())
		log.Warn("lowering the prefetch, to stay within server.memory", "prefetch", s.window.prefetch)
		r.endIntake()
	case errors.Is(err, errRoomForMore):
		log.Info("raising the prefetch, since the bodies are small", "prefetch", s.window.prefetch)
		r.endIntake()
	case errors.Is(err, broker.ErrReplaced):
		log.Warn("replacing the consumer", "reason", err)
		r.endIntake()
	default:
		s.consuming.Store(false)
		log.Warn("consumer lost; its deliveries will come again", "error", err)
		r.endIntake()
		abort() // nothing can be acknowledged any more
	}
	r.handlers.Wait()
	consumer.Close()
	s.state.handedBack.prune()
}

// receive returns why there are to be no more deliveries.
func (r *consumerRun) receive(work context.Context) error {
	s, memory := r.sub, &r.sub.state.memory
	for {
		received, err := r.consumer.Next(r.intake)
		if err != nil {
			return err
		}
		charge, fits := memory.take(costOf(&received))
		if !fits && s.settings.Ordered() {
			return r.finishHeld()
		}
		if !fits {
			return errOutOfMemory
		}
		r.deliver(work, received, charge)
		if s.window.prefetch < s.window.configured {
			grown := s.window.observe(charge.bytes, memory.room(), time.Now())
			if grown {
				return errRoomForMore
			}
		}
	}
}

// finishHeld is for an ordered subscription that is out of memory, and whose prefetch must not
// shrink. It ends intake once what is held has been settled. Meanwhile it drops whatever else
// arrives, which Close hands back, and so still notices the loss of the consumer.
func (r *consumerRun) finishHeld() error {
	r.finishing.Store(true)
	for r.held.Load() > 0 {
		if _, err := r.consumer.Next(r.intake); err != nil {
			return err
		}
	}
	r.endIntake()
	return errOutOfMemory
}

// isFull reports whether the broker will send nothing more until a delivery is settled.
func (r *consumerRun) isFull() bool { return r.held.Load() >= int64(r.prefetch) }

// accept counts a message as held, and finds out how far its attempts have come.
func (r *consumerRun) accept(ctx context.Context, received broker.Delivery, memory charge) *delivery {
	s := r.sub
	d := &delivery{Delivery: received, brokerID: received.GivenID(), settings: s.settings, intake: r.intake, memory: memory}
	d.attempts = d.Attempts()
	s.state.handedBack.restore(d)
	d.ensureID()
	r.held.Add(1)
	s.state.held.Add(1)
	if d.Redelivered {
		s.parts.Emit(ctx, event.Redelivery{Subscription: d.settings.Name})
	}
	return d
}

// hold starts a delivery's span, and its limit of maxHold. Call release once it has
// been settled: only then may the next message with its key, or its id, begin.
func (r *consumerRun) hold(ctx context.Context, d *delivery) (_ context.Context, release func()) {
	limit := time.AfterFunc(maxHold, r.endIntake)
	ctx, span := spans.StartReceive(ctx, r.sub.parts.Tracer, d.settings, &d.Message)
	return ctx, func() {
		d.dedupTurn.Leave()
		d.keyTurn.Leave()
		span.End()
		limit.Stop()
		r.sub.state.memory.giveBack(&d.memory)
		r.sub.state.held.Add(-1)
		if r.held.Add(-1) == 0 && r.finishing.Load() {
			r.endIntake()
		}
	}
}

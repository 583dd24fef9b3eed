package outbound

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
)

// consumerRun is the life of one consumer. When it ends, every delivery that it
// has not acknowledged goes back to the queue, in order.
type consumerRun struct {
	sub      *subscription
	reader   *queueReader
	consumer broker.Consumer
	prefetch int
	handlers sync.WaitGroup // one for each delivery and each batch, so the prefetch bounds their number
	held     atomic.Int64
	aside    aside
	batcher  *batcher // nil without batch
	// finishing is set once the run is to end with its last held delivery.
	finishing atomic.Bool
	// What has become of the consumer and its deliveries.
	lost, anyAcked atomic.Bool
	returns        atomic.Int64 // how often one that it hands back will then have been returned, or 0
	// intake ends when nothing new may start. Calls under way may still finish.
	intake    context.Context
	endIntake context.CancelFunc
}

var (
	errOutOfMemory = errors.New("its deliveries are over server.memory")
	errRoomForMore = errors.New("its prefetch can grow")
)

// consume delivers until intake ends or the consumer is lost. Ending work cuts short the calls under way.
func (q *queueReader) consume(intake, work context.Context, consumer broker.Consumer, prefetch int) {
	work, abort := context.WithCancel(work)
	defer abort()
	r := &consumerRun{sub: q.sub, reader: q, consumer: consumer, prefetch: prefetch}
	r.intake, r.endIntake = context.WithCancel(intake)
	defer r.endIntake()
	r.batcher = newBatcher(work, r)
	q.lastRun.Store(r)

	began, receive := time.Now(), r.receive
	if q.queue.IsExternal() {
		receive = r.receiveExternal
	}
	err := receive(work)
	consumer.Discard()

	switch log := q.sub.parts.Log; {
	case r.lost.Load():
		q.consuming.Store(false)
		log.Warn("consumer lost; its deliveries will come again", "error", err)
		abort() // nothing can be acknowledged any more
	case errors.Is(err, errOutOfMemory) && !r.finishing.Load():
		q.window.shrink(r.held.Load())
		log.Warn("lowering the prefetch, to stay within server.memory", "prefetch", q.window.prefetch)
	case errors.Is(err, errRoomForMore):
		log.Info("raising the prefetch, since the bodies are small", "prefetch", q.window.prefetch)
	case errors.Is(err, broker.ErrReplaced):
		log.Warn("replacing the consumer", "reason", err)
	}
	r.endIntake()
	r.handlers.Wait()
	consumer.Close()
	q.sub.state.handedBack.prune()
	end := runEnd{lasted: time.Since(began), dropped: errors.Is(err, broker.ErrDropped), progressed: r.anyAcked.Load()}
	if !r.lost.Load() {
		end.returns = r.returns.Load()
	}
	q.noteEnd(end)
}

// next is [broker.Consumer.Next], and notes the loss of the consumer.
func (r *consumerRun) next(ctx context.Context) (broker.Delivery, error) {
	received, err := r.consumer.Next(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, broker.ErrReplaced) {
		r.lost.Store(true)
	}
	return received, err
}

// receive returns why there are to be no more deliveries.
func (r *consumerRun) receive(work context.Context) error {
	s, memory, window := r.sub, &r.sub.state.memory, &r.reader.window
	for {
		received, err := r.next(r.intake)
		if err != nil {
			return err
		}
		charge, fits := memory.take(costOf(&received, s.decoder.Load().settings), r.prefetch == 1)
		if !fits && s.settings.Ordered() {
			return r.finishHeld()
		}
		if !fits {
			r.giveUp(work, received)
			return errOutOfMemory
		}
		r.deliver(work, received, charge)
		if window.prefetch < window.configured {
			grown := window.observe(charge.bytes, memory.room(), time.Now())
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
		if _, err := r.next(r.intake); err != nil {
			return err
		}
	}
	r.endIntake()
	return errOutOfMemory
}

// noteReturns keeps the highest count, though many deliveries are handed back at once.
func (r *consumerRun) noteReturns(count int64) {
	for highest := r.returns.Load(); highest < count; highest = r.returns.Load() {
		r.returns.CompareAndSwap(highest, count)
	}
}

// accept counts a message as held, and finds out how far its attempts have come.
func (r *consumerRun) accept(ctx context.Context, received broker.Delivery, memory charge) *delivery {
	s := r.sub
	d := &delivery{Delivery: received, brokerID: received.GivenID(), settings: s.settings, intake: r.intake, memory: memory}
	if !r.reader.queue.IsExternal() { // where any attempts were another program's
		d.attempts = d.Attempts(s.settings.Topology.Queue)
	}
	s.state.handedBack.restore(d)
	d.ensureID()
	r.held.Add(1)
	s.state.held.Add(1)
	if queued := d.queued(); !queued.IsZero() {
		s.state.lastQueued.Store(queued.UnixMilli())
	}
	if d.Redelivered {
		s.parts.Emit(ctx, event.Redelivery{Subscription: d.settings.Name})
	}
	return d
}

// hold starts a delivery's span, and its limit of [model.MaxHold]. Call release once it has
// been settled: only then may the next message with its key, or its id, begin.
func (r *consumerRun) hold(ctx context.Context, d *delivery) (_ context.Context, release func()) {
	limit := time.AfterFunc(r.sub.parts.MaxHold, r.endIntake)
	ctx, span := r.sub.parts.Tracer.StartReceive(ctx, d.settings, &d.Delivery, d.attempts+1)
	return ctx, func() {
		d.dedupTurn.Leave()
		d.keyTurn.Leave()
		d.batchTurn.Leave()
		span.End()
		limit.Stop()
		r.sub.state.memory.giveBack(&d.memory)
		r.sub.state.held.Add(-1)
		if r.held.Add(-1) == 0 && r.finishing.Load() {
			r.endIntake()
		}
	}
}

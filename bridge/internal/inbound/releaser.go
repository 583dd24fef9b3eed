package inbound

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
)

// releaser reads the ends of the ladders, and has each message published.
type releaser struct {
	broker  broker.Broker
	routes  func() *model.Routes
	emit    event.Listener
	log     *slog.Logger
	swapped chan struct{}
	refused sync.Map // an error by the name of a queue or a lane, for as long as it lasts
}

// Release publishes delayed messages when their time has come, until ctx ends.
func (p *Publisher) Release(ctx context.Context) {
	for r := p.releaser; ctx.Err() == nil; {
		routes := r.routes()
		prefetch := releasePrefetch(routes)
		reading, stop := context.WithCancel(ctx)
		var readers sync.WaitGroup
		if prefetch > 0 {
			readers.Go(func() { r.read(reading, routes.DelayLadder().End(), prefetch) })
			readers.Go(func() { r.read(reading, routes.OverdueLadder().End(), max(prefetch/2, 1)) })
		}
		for ctx.Err() == nil && releasePrefetch(r.routes()) == prefetch {
			select {
			case <-r.swapped:
			case <-ctx.Done():
			}
		}
		stop()
		readers.Wait()
	}
}

// releasePrefetch is how many of the largest due messages fit into half of server.memory. It is 0 if none can be delayed.
func releasePrefetch(routes *model.Routes) int {
	var largest model.Size
	for _, message := range routes.Messages {
		if message.MaxDelay > 0 {
			largest = max(largest, message.MaxSize)
		}
	}
	if largest == 0 {
		return 0
	}
	return int(min(max(routes.Server.Memory/2/largest, 1), 1000))
}

// ReleaseProblem returns why messages cannot be delayed or released, or nil.
func (p *Publisher) ReleaseProblem() (err error) {
	routes := p.routes.Load()
	if !routes.CanDelay() {
		return nil
	}
	problems := p.releaser.broker.Problems().Queues
	err = cmp.Or(problems[routes.DelayLadder().End().Name], problems[routes.OverdueLadder().End().Name])
	for _, refusal := range p.releaser.refused.Range {
		err = cmp.Or(err, refusal.(error))
	}
	return err
}

var consumeBackoff = backoff.Doubling{First: 50 * time.Millisecond, Max: time.Second}

// read runs one consumer after another until ctx ends.
func (r *releaser) read(ctx context.Context, queue topology.Queue, prefetch int) {
	defer r.refused.Delete(queue.Name)
	for failures := 0; ctx.Err() == nil; failures++ {
		consumer, err := r.broker.Consume(queue, prefetch)
		switch {
		case err == nil:
			r.refused.Delete(queue.Name)
			r.dispatch(ctx, queue, consumer, prefetch)
			failures = 0
		case !errors.Is(err, broker.ErrUnavailable): // which the broker explains
			r.refuse(queue.Name, err)
		}
		_ = backoff.Sleep(ctx, consumeBackoff.Delay(failures))
	}
}

// refuse records an error, and logs the first under its name.
func (r *releaser) refuse(name string, err error) {
	_, isKnown := r.refused.Swap(name, err)
	if !isKnown {
		r.log.Error("cannot release delayed messages; trying again", "error", err)
	}
}

// dispatch gives each kind of message a lane, until the consumer is lost or ctx ends.
func (r *releaser) dispatch(ctx context.Context, queue topology.Queue, consumer broker.Consumer, prefetch int) {
	defer consumer.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	lanes := map[string]*lane{}
	for {
		delivery, err := consumer.Next(ctx)
		if err != nil {
			return
		}
		l := lanes[delivery.Type]
		if l == nil {
			l = &lane{releaser: r, name: queue.Name + " " + delivery.Type, consumer: consumer, arrivals: make(chan *broker.Delivery, prefetch), room: map[string]roomTest{}}
			lanes[delivery.Type] = l
			running.Go(func() { l.run(ctx) })
		}
		l.arrivals <- &delivery // the prefetch leaves room for it
	}
}

// Package memory is an in-process broker that persists nothing, for "gateway dev" and memory://.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// Broker implements [broker.Broker].
type Broker struct {
	routing atomic.Pointer[routing]
	waiters sync.Map // the Go channel for each open request's reply, by request id
	streams streams
}

// routing is a snapshot of the topology. It is never changed, only replaced.
type routing struct {
	plan       topology.Plan
	routes     map[string][]route // by exchange
	queues     map[string]*queue
	alternates map[string]*queue            // by exchange
	retained   map[string]topology.Exchange // those with a stream, by name
	ladders    map[string]topology.Ladder   // by each entrance; one queue of its name serves as all of its rungs
}

// route is a binding.
type route struct {
	kind    topology.ExchangeType
	binding topology.Binding
	queue   *queue
}

// New returns a broker with the plan's topology.
func New(plan topology.Plan) *Broker {
	b := &Broker{}
	b.routing.Store(&routing{queues: map[string]*queue{}})
	b.rebuild(plan, nil)
	return b
}

// Extend adds the routes' topology to what there is. It cannot fail.
func (b *Broker) Extend(routes *model.Routes) error {
	b.rebuild(routes.Plan(), func(route) bool { return true })
	return nil
}

// Trim removes the bindings that only an older plan has. Unlike on RabbitMQ, that includes
// those of a removed subscription, since no command can reach this broker to prune them.
func (b *Broker) Trim(old topology.Plan) {
	current := b.routing.Load()
	dropped := map[*queue][]topology.Binding{}
	for _, left := range current.plan.Leftovers(old) {
		dropped[current.queues[left.Queue]] = left.Bindings
	}
	b.rebuild(current.plan, func(r route) bool {
		return !slices.Contains(dropped[r.queue], r.binding)
	})
}

func (b *Broker) rebuild(plan topology.Plan, keep func(route) bool) {
	current := b.routing.Load()
	next := &routing{plan: plan, routes: map[string][]route{}, queues: maps.Clone(current.queues), alternates: map[string]*queue{}}
	next.retained, next.ladders = map[string]topology.Exchange{}, map[string]topology.Ladder{}
	next.add(plan)
	for _, retention := range plan.Retentions() {
		_ = b.streams.Ensure(topology.Stream{Name: retention.Stream, MaxAge: retention.MaxAge}) // it cannot fail
	}
	for exchange, routes := range current.routes {
		for _, r := range routes {
			if keep(r) && !slices.Contains(next.routes[exchange], r) {
				next.routes[exchange] = append(next.routes[exchange], r)
			}
		}
	}
	b.routing.Store(next)
}

func (rt *routing) add(plan topology.Plan) {
	kinds := map[string]topology.ExchangeType{"": topology.Direct}
	for _, exchange := range plan.Exchanges {
		kinds[exchange.Name] = exchange.Type
		if exchange.Alternate != "" {
			rt.alternates[exchange.Name] = rt.queue(exchange.Alternate)
		}
		if exchange.Retention != nil {
			rt.retained[exchange.Name] = exchange
		}
	}
	for _, ladder := range plan.Ladders {
		for n := range ladder.Rungs {
			rt.ladders[ladder.Rung(n).Exchange] = ladder
		}
		rt.queue(ladder.Name).configureTier(0, rt.queue(ladder.End().Name))
	}
	for _, sub := range plan.Subscriptions {
		main, dead := rt.queue(sub.Queue), rt.queue(sub.DeadLetters().Name)
		rt.routes[sub.DeadLetters().Exchange] = []route{{kind: topology.Fanout, queue: dead}}
		main.configure(sub, dead)
		rt.bind(sub.Queue, sub.Bindings, kinds)
		if exchange := sub.Main().Exchange; exchange != "" {
			rt.routes[exchange] = []route{{kind: topology.Fanout, queue: main}}
		}
		if sub.External != nil {
			rt.bind(sub.External.Queue, sub.External.Presumed, kinds)
		}
		for i, delay := range sub.Tiers {
			tier := rt.queue(sub.Tier(i).Name)
			tier.configureTier(delay, main)
			rt.routes[sub.ExactTier(i).Exchange] = []route{{kind: topology.Fanout, queue: tier}}
		}
	}
}

// bind also binds the queue to the default exchange, by its name.
func (rt *routing) bind(queue string, bindings []topology.Binding, kinds map[string]topology.ExchangeType) {
	for _, binding := range append([]topology.Binding{{Key: queue}}, bindings...) {
		rt.routes[binding.Exchange] = append(rt.routes[binding.Exchange], route{kind: kinds[binding.Exchange], binding: binding, queue: rt.queue(queue)})
	}
}

func (rt *routing) queue(name string) *queue {
	if rt.queues[name] == nil {
		rt.queues[name] = newQueue()
	}
	return rt.queues[name]
}

// Run waits for ctx to end. There is no connection to look after.
func (b *Broker) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Publish implements [broker.Broker].
func (b *Broker) Publish(_ context.Context, batch ...*wire.Message) []error {
	errs := make([]error, len(batch))
	for i, m := range batch {
		if m.Exchange == "" && m.RoutingKey == replyTo {
			if waiter, ok := b.waiters.LoadAndDelete(m.CorrelationID); ok {
				waiter.(chan wire.Message) <- *m
			}
		}
		errs[i] = b.routing.Load().publish(m, &b.streams)
	}
	return errs
}

func (rt *routing) publish(m *wire.Message, streams *streams) (err error) {
	if ladder, isLadder := rt.ladders[m.Exchange]; isLadder {
		waiting := *m
		waiting.Expiration = ladder.Wait(m.RoutingKey)
		return rt.queues[ladder.Name].offer(waiting)
	}
	isRetained := rt.retain(m, streams)
	reached := map[*queue]bool{}
	for _, r := range rt.routes[m.Exchange] {
		if !reached[r.queue] && r.binding.Takes(r.kind, m.RoutingKey, m.Headers) {
			reached[r.queue] = true
			err = cmp.Or(r.queue.offer(*m), err)
		}
	}
	switch alternate := rt.alternates[m.Exchange]; {
	case len(reached) == 0 && alternate != nil:
		return alternate.offer(*m)
	case len(reached) == 0 && !m.Optional && !isRetained:
		return broker.ErrUnroutable
	}
	return err
}

// retain adds a message to its exchange's stream, and reports whether there is one that takes it.
func (rt *routing) retain(m *wire.Message, streams *streams) bool {
	exchange, hasStream := rt.retained[m.Exchange]
	takes := func(b topology.Binding) bool { return b.Takes(exchange.Type, m.RoutingKey, m.Headers) }
	if !hasStream || !slices.ContainsFunc(exchange.Retention.Bindings(), takes) {
		return false
	}
	streams.append(exchange.Retention.Stream, *m)
	return true
}

// Fire implements [broker.Broker].
func (b *Broker) Fire(ctx context.Context, batch ...*wire.Message) []error {
	b.Publish(ctx, batch...)
	return make([]error, len(batch))
}

const replyTo = "amq.rabbitmq.reply-to"

// Request implements [broker.Broker].
func (b *Broker) Request(ctx context.Context, m *wire.Message) (wire.Message, error) {
	reply := make(chan wire.Message, 1)
	b.waiters.Store(m.CorrelationID, reply)
	defer b.waiters.Delete(m.CorrelationID)
	m.ReplyTo = replyTo
	if err := b.Publish(ctx, m)[0]; err != nil {
		return wire.Message{}, err
	}
	select {
	case answer := <-reply:
		return answer, nil
	case <-ctx.Done():
		return wire.Message{}, broker.ErrNoReply
	}
}

// Consume implements [broker.Broker].
func (b *Broker) Consume(queue topology.Queue, prefetch int) (broker.Consumer, error) {
	return b.consume(queue.Name, prefetch)
}

func (b *Broker) consume(name string, prefetch int) (*consumer, error) {
	q := b.routing.Load().queues[name]
	if q == nil {
		return nil, fmt.Errorf("queue %q %w", name, broker.ErrNoQueue)
	}
	q.consumers.Add(1)
	return &consumer{queue: q, prefetch: prefetch, unacked: map[uint64]entry{}}, nil
}

// Backlog implements [broker.Broker].
func (b *Broker) Backlog(queue string) int { return int(b.routing.Load().queues[queue].len()) }

// Repair implements [broker.Broker]. Nothing here can break.
func (b *Broker) Repair() {}

// Problems implements [broker.Broker].
func (b *Broker) Problems() broker.Problems { return broker.Problems{} }

// Ready implements [broker.Broker].
func (b *Broker) Ready() error { return nil }

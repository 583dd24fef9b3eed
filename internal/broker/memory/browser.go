package memory

import (
	"context"
	"errors"
	"math"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/status"
)

type browser struct {
	*consumer
	length int
}

// Browse implements deadletter.Broker.
func (b *Broker) Browse(name string) (broker.Browser, error) {
	c, err := b.consume(name, math.MaxInt)
	if err != nil {
		return nil, err
	}
	return browser{c, int(c.queue.len())}, nil
}

func (b browser) Len() int { return b.length }

func (b browser) CheckWritable(string) error { return nil }

func (b browser) Remove(tags []uint64) (err error) {
	for _, tag := range tags {
		err = errors.Join(err, b.Ack(tag))
	}
	return err
}

func (b browser) Next(ctx context.Context, limit int) (page []broker.Delivery, err error) {
	for len(page) < limit {
		delivery, wait := b.pop()
		if wait != nil {
			break
		}
		page = append(page, delivery)
	}
	return page, ctx.Err()
}

// Status is always that of a healthy connection.
func (b *Broker) Status() status.Broker { return status.Broker{InMemory: true, Connected: true} }

// Depths counts what waits for each subscription.
func (b *Broker) Depths(subs []topology.Subscription) ([]*status.Depth, error) {
	queues := b.routing.Load().queues
	depths := make([]*status.Depth, len(subs))
	for i, sub := range subs {
		main, dead := queues[sub.Queue], queues[sub.DeadLetters().Name]
		depths[i] = &status.Depth{Backlog: main.len(), Dead: dead.len(), Consumers: main.consumers.Load(), BeingRead: dead.consumers.Load() > 0}
		for tier := range sub.Tiers {
			depths[i].InRetry += queues[sub.Tier(tier).Name].len()
		}
		if sub.External != nil {
			depths[i].Backlog += queues[sub.External.Queue].len()
		}
	}
	return depths, nil
}

// Lengths counts what waits in each ladder, as if all of it were in the lowest rung, and what each stream retains.
func (b *Broker) Lengths() status.Lengths {
	rt, lengths := b.routing.Load(), status.Lengths{}
	for _, ladder := range rt.plan.Ladders {
		lengths[ladder.Rung(0).Name], lengths[ladder.End().Name] = rt.queues[ladder.Name].len(), rt.queues[ladder.End().Name].len()
	}
	for _, retention := range rt.plan.Retentions() {
		lengths[retention.Stream] = b.streams.len(retention.Stream)
	}
	return lengths
}

package amqp

import (
	"slices"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/status"
)

// Status describes the connection.
func (b *Broker) Status() status.Broker {
	p := b.pool.current.Load()
	return status.Broker{
		Connected: p != nil, Blocked: p != nil && p.blocked() != nil,
		Blocks: b.blocks.Load(), Recoveries: b.recoveries.Load(), Repairs: b.upkeep.repairs.Load(),
	}
}

// Backlog implements [broker.Broker].
func (b *Broker) Backlog(queue string) (messages int) {
	if s := b.session.current.Load(); s != nil {
		messages = s.countsOf(queue).Messages
	}
	return messages
}

// Depths counts what waits in each subscription's queues. One whose queues cannot be counted gets nil.
func (b *Broker) Depths(subs []topology.Subscription) ([]*status.Depth, error) {
	s := b.session.current.Load()
	if s == nil {
		return nil, broker.ErrUnavailable
	}
	depths := make([]*status.Depth, len(subs))
	for i, sub := range subs {
		if k := b.upkeep.keeperOf(sub.Queue); k != nil && b.upkeep.findingsOf(k).isDown() {
			continue
		}
		_ = s.checkShared(func(d *declarer) (err error) { // its keeper says what is wrong
			depths[i], err = s.depth(d, sub)
			return err
		})
	}
	return depths, nil
}

func (s *session) depth(d *declarer, sub topology.Subscription) (*status.Depth, error) {
	dead, err := d.inspect(sub.DeadLetters().Name)
	var main amqp091.Queue
	switch {
	case err != nil:
	case !sub.Broadcast:
		main, err = d.inspect(sub.Queue)
	case s.consuming != nil:
		owner := s.declarerOn(s.consuming)
		defer owner.close()
		main, err = owner.inspect(s.nameOf(sub.Main()))
	}
	if err != nil {
		return nil, err
	}
	depth := &status.Depth{Backlog: int64(main.Messages), Dead: int64(dead.Messages), Consumers: int64(main.Consumers), BeingRead: dead.Consumers > 0}
	if sub.External != nil {
		external, _ := d.inspect(sub.External.Queue) // its subscription says if it is missing
		depth.Backlog, depth.Consumers = depth.Backlog+int64(external.Messages), int64(external.Consumers)
	}
	routing := s.broker.upkeep.routing.Load()
	for i := range sub.Tiers {
		for _, name := range slices.Compact([]string{sub.Tier(i).Name, routing.resolve(sub.ExactTier(i).Name)}) {
			tier, _ := d.inspect(name) // one of the two may not exist
			depth.InRetry += int64(tier.Messages)
		}
	}
	return depth, nil
}

// Lengths counts the messages in the ladders' queues and in the retained streams. It leaves out those that cannot be counted.
func (b *Broker) Lengths() status.Lengths {
	lengths := status.Lengths{}
	s := b.session.current.Load()
	if s == nil {
		return lengths
	}
	count := func(queues ...topology.Queue) {
		_ = s.checkShared(func(d *declarer) error { // the upkeep says what is wrong
			for _, q := range queues {
				state, err := d.inspect(q.Name)
				if err != nil {
					return err
				}
				lengths[q.Name] = int64(state.Messages)
			}
			return nil
		})
	}
	_, keepers := b.upkeep.snapshot()
	for _, k := range keepers {
		switch {
		case b.upkeep.findingsOf(k).isDown():
		case k.ladder != nil:
			count(k.ladder.Queues()...)
		case k.retention != nil:
			count(k.retention.Queue())
		}
	}
	return lengths
}

// isDown reports whether asking for the queues' counts would only hold up the others.
func (f keeperFindings) isDown() bool { return f.silence != nil || isInconclusive(f.err) }

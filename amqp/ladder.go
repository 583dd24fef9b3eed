package amqp

import (
	"errors"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// newLadderKeeper looks after a ladder. Its end stands where a subscription has its main queue.
func newLadderKeeper(ladder topology.Ladder, found condition) *keeper {
	k := &keeper{name: model.Name(ladder.Name), ladder: &ladder, wake: make(chan struct{}, 1)}
	k.topology, k.condition = topology.Subscription{Queue: ladder.End().Name, Type: topology.Quorum}, found
	return k
}

// applyLadder is [session.apply] for a ladder. One with a gap loses nothing, since a rung keeps
// what it cannot pass on, but it takes no more messages, and its end is still read.
func (d *declarer) applyLadder(ladder topology.Ladder, before condition) condition {
	err := d.queueWithExchange(ladder.End())
	usable := err == nil
	if usable {
		err = d.rungs(ladder)
	}
	if isInconclusive(err) {
		return condition{checked: true, err: err, bound: before.bound, usable: usable || before.usable}
	}
	return condition{checked: true, err: err, bound: err == nil, usable: usable}
}

func (d *declarer) rungs(ladder topology.Ladder) error {
	for _, e := range ladder.Sorters() {
		if err := d.declareExchange(e); err != nil {
			return err
		}
	}
	for n := range ladder.Rungs {
		if err := d.queueWithExchange(ladder.Rung(n)); err != nil {
			return err
		}
	}
	for _, link := range ladder.Links() {
		if err := d.link(link); err != nil {
			return err
		}
	}
	return nil
}

func (d *declarer) link(link topology.Link) error {
	if !link.ToExchange || d.passive {
		return d.bind(link.To, link.Binding)
	}
	return d.on(exchangeNamed(link.To), needsToBind(link.Binding), func(ch *amqp091.Channel) error {
		return ch.ExchangeBind(link.To, link.Key, link.Exchange, false, nil)
	})
}

// pruneLadders deletes ladders only if no message is in any of them. It goes from the top rung down,
// as messages do, so that none slips past the check.
func (p *pruner) pruneLadders(ladders []topology.Ladder) {
	var queues []topology.Queue
	for _, ladder := range ladders {
		if whole := p.checkWhole(ladder); !whole {
			return
		}
		queues = append(queues, ladder.Queues()...)
	}
	for _, step := range []func(topology.Queue) bool{p.checkIdle, p.remove} {
		for _, q := range queues {
			if passed := step(q); !passed {
				return
			}
		}
	}
	for _, ladder := range ladders {
		for _, e := range ladder.Sorters() {
			p.applyChange(func() error { return p.deleteExchange(e.Name) })
		}
	}
}

// checkWhole reports whether each rung that exists has its way down. The broker does not count
// the messages that a rung cannot pass on. It records a ladder with a gap as kept.
func (p *pruner) checkWhole(ladder topology.Ladder) bool {
	above := ""
	for _, q := range ladder.Queues() {
		err := p.findQueue(q.Name)
		if isNotFound(err) && above == "" {
			continue // an earlier pruning may have come this far
		}
		if err == nil && q.DeadLetterExchange != "" {
			above, err = q.Name, p.findExchange(q.DeadLetterExchange)
		}
		if isNotFound(err) {
			p.record("keep", above, "its way down is missing, so it may hold messages that the broker does not count; run a gateway with max_delay for five minutes")
		} else {
			p.err = errors.Join(p.err, err)
		}
		if err != nil {
			return false
		}
	}
	return true
}

package amqp

import (
	"errors"
	"fmt"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Prune removes the bindings and the empty queues that only older routes have.
// In a dry run it only says what it would do.
func (v *Visit) Prune(old *model.Routes, dryRun bool) ([]topology.Pruning, error) {
	conn, err := v.checks.checkingConnection()
	if err != nil {
		return nil, err
	}
	v.upkeep.notePrefetches(old)
	p := &pruner{declarer: v.checks.declarerOn(conn), upkeep: v.upkeep, dryRun: dryRun, done: []topology.Pruning{}}
	defer p.close()
	plan, _ := v.upkeep.snapshot()
	for _, left := range plan.Leftovers(old.Plan()) {
		p.prune(left)
		if p.err != nil {
			break
		}
	}
	return p.done, p.err
}

type pruner struct {
	*declarer
	upkeep *upkeep
	dryRun bool
	done   []topology.Pruning
	err    error
}

// prune removes bindings first, then retry tiers, the main queue and the dead-letter queue,
// so that a queue that is kept still has the queues that its messages go on to.
func (p *pruner) prune(left topology.Leftover) {
	switch _, err := p.inspect(left.Queue); {
	case left.Broadcast || isNotFound(err):
	case err != nil:
		p.err = err
		return
	default:
		for _, binding := range left.Bindings {
			p.record("unbind", left.Queue, fmt.Sprintf("from exchange %q, key %q", binding.Exchange, binding.Key))
		}
		p.applyChange(func() error { return p.unbind(left.Queue, left.Bindings) })
	}
	switch {
	case left.Broadcast:
	case left.Removed:
		idle := p.checkIdle(left.Main())
		if !idle {
			return // whoever drains the main queue needs the tiers and the dead-letter queue
		}
	case left.KeptTiers < len(left.Tiers):
		p.stateOf(left.Main()) // a tier does not count the due retries that wait for a main queue that is down
	}
	gone := true
	for i := left.KeptTiers; i < len(left.Tiers); i++ {
		plain, exact := p.remove(left.Tier(i)), p.remove(left.ExactTier(i))
		gone = gone && plain && exact
	}
	if !left.Removed || !gone {
		return
	}
	if !left.Broadcast {
		gone = p.remove(left.Main())
	}
	if gone && !left.KeptDeadLetters {
		p.remove(left.DeadLetters())
	}
}

// stateOf counts a queue, and stops the pruning if that fails. A missing queue is empty.
func (p *pruner) stateOf(q topology.Queue) amqp091.Queue {
	state, err := p.count(q.Name, p.upkeep.probePrefetch(q.Name))
	if !isNotFound(err) {
		p.err = errors.Join(p.err, err)
	}
	return state
}

// checkIdle reports whether a queue has no messages and no consumers, which could hold
// unacknowledged ones. It records a queue that is in use as kept.
func (p *pruner) checkIdle(q topology.Queue) bool {
	state := p.stateOf(q)
	if isInUse(state) {
		p.record("keep", q.Name, fmt.Sprintf("it is in use (messages: %d, consumers: %d)", state.Messages, state.Consumers))
		return false
	}
	return p.err == nil
}

// remove deletes a queue if it is idle, and reports whether the queue is gone.
func (p *pruner) remove(q topology.Queue) bool {
	if p.err != nil {
		return false
	}
	if _, err := p.inspect(q.Name); isNotFound(err) {
		return true
	}
	idle := p.checkIdle(q)
	if !idle {
		return false
	}
	p.record("delete", q.Name, "it is empty")
	p.applyChange(func() error { return p.deleteQueue(q.Name) })
	if q.Exchange != "" {
		p.applyChange(func() error {
			return p.on(exchangeNamed(q.Exchange), "the configure permission on it", func(ch *amqp091.Channel) error {
				return ch.ExchangeDelete(q.Exchange, false, false)
			})
		})
	}
	return p.err == nil
}

func (p *pruner) applyChange(change func() error) {
	if !p.dryRun && p.err == nil {
		p.err = change()
	}
}

func (p *pruner) record(action, queue, detail string) {
	p.done = append(p.done, topology.Pruning{Action: action, Queue: queue, Detail: detail})
}

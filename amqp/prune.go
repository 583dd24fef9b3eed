package amqp

import (
	"errors"
	"fmt"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Prune removes the bindings and the empty queues that only older routes have, of those queues
// that a gateway has declared. In a dry run it only says what it would do.
func (v *Visit) Prune(old *model.Routes, dryRun bool) ([]topology.Pruning, error) {
	conn, err := v.checks.checkingConnection()
	if err != nil {
		return nil, err
	}
	v.upkeep.notePrefetches(old)
	p := &pruner{declarer: v.checks.declarerOn(conn), upkeep: v.upkeep, dryRun: dryRun, onlyVerified: old.Broker.Topology == model.Verify, done: []topology.Pruning{}}
	p.passive = false
	defer p.close()
	plan, _ := v.upkeep.snapshot()
	for _, left := range plan.Leftovers(old.Plan()) {
		p.prune(left)
		if p.err != nil {
			return p.done, p.err
		}
	}
	for _, dropped := range plan.DroppedRetentions(old.Plan()) {
		p.pruneRetention(dropped, plan.RetentionOf(dropped.Stream) != nil)
	}
	p.pruneLadders(old.Plan().Since(plan).Ladders)
	return p.done, p.err
}

type pruner struct {
	*declarer
	upkeep       *upkeep
	dryRun       bool
	onlyVerified bool // the older routes did not let a gateway declare anything
	done         []topology.Pruning
	err          error
}

// prune removes bindings first, then retry tiers, the main queue and the dead-letter queue,
// so that a queue that is kept still has the queues that its messages go on to.
func (p *pruner) prune(left topology.Leftover) {
	if left.NowExternal {
		p.record("keep", left.Queue, "it, or one of its retry or dead-letter queues, is now external")
		return
	}
	switch _, err := p.inspect(left.Queue); {
	case left.Broadcast || isNotFound(err):
	case err != nil:
		p.err = err
		return
	default:
		if ours := p.checkOurs(left.Main()); !ours {
			return
		}
		for _, binding := range left.Bindings {
			p.record("unbind", left.Queue, "from "+binding.String())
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
	if !left.Removed {
		return
	}
	if !gone {
		if !left.Broadcast {
			p.keepForRetries(left.Main())
		}
		if !left.KeptDeadLetters {
			p.keepForRetries(left.DeadLetters())
		}
		return
	}
	if !left.Broadcast {
		gone = p.remove(left.Main())
	}
	if gone && !left.KeptDeadLetters {
		p.remove(left.DeadLetters())
	}
}

// keepForRetries records a queue as kept, if it exists.
func (p *pruner) keepForRetries(q topology.Queue) {
	if p.err != nil {
		return
	}
	switch err := p.findQueue(q.Name); {
	case err == nil:
		p.record("keep", q.Name, "a retry tier is kept, whose messages may need it")
	case !isNotFound(err):
		p.err = err
	}
}

// checkOurs reports whether a queue that exists has the arguments that the gateway gives it,
// which is the only mark that AMQP can read. It records any other as kept.
func (p *pruner) checkOurs(q topology.Queue) bool {
	if p.onlyVerified && q.Type == topology.Classic {
		p.record("keep", q.Name, "under topology: verify, nothing shows that the gateway declared this classic queue")
		return false
	}
	err := p.queue(q)
	mismatch, mismatched := errors.AsType[*mismatchError](err)
	switch {
	case !mismatched:
		p.err = errors.Join(p.err, err)
		return err == nil
	case q.Delay > 0 && mismatch.argument == topology.ArgDelay && mismatch.current != "none": // a tier from before its delay was changed
		return true
	}
	p.record("keep", q.Name, fmt.Sprintf("its %s is not what the older file declares, so it may be another program's", mismatch.argument))
	return false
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
	if ours := p.checkOurs(q); !ours {
		return false
	}
	if idle := p.checkIdle(q); !idle {
		return false
	}
	p.record("delete", q.Name, "it is empty")
	p.applyChange(func() error { return p.deleteQueue(q.Name) })
	if q.Exchange != "" {
		p.applyChange(func() error { return p.deleteExchange(q.Exchange) })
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

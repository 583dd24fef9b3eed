package amqp

import (
	"errors"
	"fmt"
	"maps"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

// condition is what the last check found of one subscription's queues.
type condition struct {
	// checked is false at first, and again whenever there is reason to doubt the rest.
	checked bool
	// err says what is not in place.
	err error
	// bound says that the main queue exists and has its bindings. Otherwise a message
	// could be confirmed, and yet miss the subscription.
	bound bool
	// usable says that the main queue is the one that the routes describe.
	usable bool
	// other is set if the main queue exists with other arguments.
	other otherQueue
	// tiers maps the name of each [topology.Subscription.ExactTier] that is in place to the
	// exchange that serves as that tier on the broker.
	tiers map[string]string
}

// apply declares or verifies a subscription's queues. What it cannot find out stays as it was
// before. It gives up at the first call without a verdict, and goes on past other failures.
func (s *session) apply(d *declarer, sub topology.Subscription, before condition) condition {
	now := condition{checked: true, bound: before.bound, usable: before.usable, tiers: map[string]string{}}
	maps.Copy(now.tiers, before.tiers)
	if before.checked {
		now.other = before.other
	}
	main := sub.Main()
	main.Name = s.nameOf(main)
	switch {
	case !main.Exclusive:
		d.mainQueue(sub, main, &now)
	case s.consuming != nil: // an exclusive queue belongs to the connection that declares it
		owner := s.declarerOn(s.consuming)
		owner.onMissing, owner.onSlow = d.onMissing, d.onSlow
		owner.mainQueue(sub, main, &now)
		owner.close()
	}
	if now.err == nil || now.usable && !isInconclusive(now.err) {
		d.failureQueues(sub, main, &now)
	}
	return now
}

func (d *declarer) mainQueue(sub topology.Subscription, q topology.Queue, now *condition) {
	now.err = d.queue(q)
	switch mismatch, mismatched := errors.AsType[*mismatchError](now.err); {
	case now.err == nil:
		now.usable, now.other = true, otherQueue{}
	case mismatched:
		now.usable, now.bound = false, false
		if mismatch.Error() != now.other.mismatch {
			madeAs, err := d.findSettings(q, mismatch)
			if err != nil {
				now.err = err
				return
			}
			now.other = otherQueue{mismatch.Error(), madeAs}
		}
		now.err = withRemedy(now.err, mainRemedy(sub, mismatch, now.other.madeAs))
		if now.other.madeAs == nil {
			return // its owner's settings or consumers could drop our messages
		}
	case isNotFound(now.err):
		now.usable, now.bound = false, false
		return
	default:
		return
	}
	for _, binding := range sub.Bindings {
		if err := d.bind(q.Name, binding); err != nil {
			now.err, now.bound = errors.Join(now.err, err), now.bound && !isNotFound(err)
			return
		}
	}
	now.bound = true
}

// failureQueues declares a subscription's dead-letter queue, the exchange through which
// retries return to the main queue, and its retry tiers.
func (d *declarer) failureQueues(sub topology.Subscription, main topology.Queue, now *condition) {
	fails := func(err error) (giveUp bool) {
		now.err = errors.Join(now.err, onMismatch(err, anotherName(sub)))
		return isInconclusive(err)
	}
	deadLetters := d.queueWithExchange(sub.DeadLetters())
	if d.passive && isNotFound(deadLetters) && sub.External == nil { // a passive declare cannot see whose the main queue is
		deadLetters = withRemedy(deadLetters, fmt.Sprintf("%s; if queue %q is another program's, first %s", applyTopology, sub.Queue, makeExternal))
	}
	giveUp := fails(deadLetters)
	if giveUp {
		return
	}
	wayBack := d.ownExchange(main)
	giveUp = fails(wayBack)
	if isNotFound(wayBack) { // the main queue may have been deleted since its own check
		if _, err := d.inspect(main.Name); isNotFound(err) {
			now.usable, now.bound = false, false
		}
	}
	for i := 0; i < len(sub.Tiers) && !giveUp; i++ {
		exact := sub.ExactTier(i).Exchange
		tier, err := d.tier(sub, i, now.tiers[exact])
		giveUp = fails(err)
		if err == nil && wayBack == nil {
			now.tiers[exact] = tier.Exchange
		} else if !giveUp {
			delete(now.tiers, exact)
		}
	}
}

func (d *declarer) queueWithExchange(q topology.Queue) error {
	if err := d.queue(q); err != nil {
		return err
	}
	return d.ownExchange(q)
}

func (d *declarer) ownExchange(q topology.Queue) error {
	if q.Exchange == "" {
		return nil
	}
	if err := d.declareExchange(topology.Exchange{Name: q.Exchange, Type: topology.Fanout}); err != nil {
		return err
	}
	return d.bind(q.Name, topology.Binding{Exchange: q.Exchange})
}

// tier declares or verifies a subscription's i-th retry tier, and returns the queue that
// serves as it: the plain one or, if that exists with another delay, the exact one.
func (d *declarer) tier(sub topology.Subscription, i int, servedBy string) (topology.Queue, error) {
	plain, exact := sub.Tier(i), sub.ExactTier(i)
	// A passive declare cannot see a queue's delay, so prefer the name that states it.
	if d.passive && !d.compare && servedBy != plain.Exchange && d.findQueue(exact.Name) == nil {
		if err := d.queueWithExchange(exact); err == nil {
			return exact, nil
		}
	}
	err := d.queueWithExchange(plain)
	if mismatch, ok := errors.AsType[*mismatchError](err); ok && mismatch.argument == topology.ArgDelay {
		return exact, d.queueWithExchange(exact)
	}
	return plain, err
}

package amqp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// keeper looks after the queues of one subscription, one ladder or one retained stream, apart
// from all others. A reload that changes those queues replaces it.
type keeper struct {
	name      model.Name
	topology  topology.Subscription
	ladder    *topology.Ladder    // or nil
	retention *topology.Retention // or nil
	wake      chan struct{}

	suspected atomic.Bool  // a confirm for its queue has not come
	starved   atomic.Int64 // consumers in a row that were replaced before they got a delivery

	keeperFindings // guarded by the upkeep's lock
}

type keeperFindings struct {
	condition
	silence  error // why the main queue is taken to be down
	external externalFindings
	damage   string // the sign of something that is being repaired
	doubts   int    // grows with each doubt, which voids a check under way
}

// kind is what the keeper's name is that of, in logs.
func (k *keeper) kind() string {
	switch {
	case k.ladder != nil:
		return "ladder"
	case k.retention != nil:
		return "stream"
	}
	return "subscription"
}

func (k *keeper) isBoundTo(exchange string) bool {
	return slices.Contains(k.topology.Sources(), exchange)
}

// doubt needs the upkeep's lock.
func (k *keeper) doubt() {
	k.checked, k.bound = false, false
	k.doubts++
	backoff.Wake(k.wake)
}

// problem returns why the subscription cannot work in full, or nil.
func (f keeperFindings) problem() error {
	if err := cmp.Or(f.silence, f.err, f.external.silence); err != nil || f.checked {
		return err
	}
	return errBeingChecked
}

// keep checks and repairs a subscription's queues, and reports whether all is well.
func (s *session) keep(k *keeper) (ok bool) {
	u := s.broker.upkeep
	before, suspected, delivering := u.findingsOf(k), k.suspected.Swap(false), s.isDelivering(k)
	isStream := k.retention != nil // which delivers nothing that could show it to work
	insist := before.silence != nil || suspected && !delivering || isStream && !before.checked
	if insist || isStream {
		if err := s.probeMain(k, insist); isInconclusive(err) {
			return false
		}
	}

	if k.topology.External != nil {
		s.keepExternal(k)
	}

	var now condition
	apply := func(d *declarer) error {
		// A broadcast queue is deleted with its connection, so making it again is no repair.
		wasInPlace := before.usable && !k.topology.Broadcast
		if before.checked || before.damage != "" || wasInPlace {
			d.onMissing = func(o object) { s.foundMissing(k, o) }
		}
		now = s.applyKept(d, k, before.condition)
		return now.err
	}
	now = before.condition
	now.err = s.recheck(before.err, apply)
	now.checked = true
	if now.usable && !delivering && k.topology.Main().Type == topology.Quorum {
		_ = s.probeMain(k, false) // it records a silence, and Consume reports a refusal
	}
	if s.ctx.Err() != nil {
		return false
	}
	if isNotFound(now.err) {
		backoff.Wake(u.wake) // it may be an exchange that is missing
	}
	return u.record(k, before, now)
}

// applyKept declares or verifies whatever the keeper looks after.
func (s *session) applyKept(d *declarer, k *keeper, before condition) condition {
	switch {
	case k.ladder != nil:
		return d.applyLadder(*k.ladder, before)
	case k.retention != nil:
		d.onAge = s.broker.upkeep.noteAge
		return d.applyRetention(k.retention, before)
	default:
		return s.apply(d, k.topology, before)
	}
}

// isDelivering reports whether the keeper's queue has just shown that it works.
func (s *session) isDelivering(k *keeper) bool {
	return slices.ContainsFunc(s.openConsumers(), func(c *consumer) bool {
		return c.queue == k.topology.Queue && c.sinceDelivery() < time.Second
	})
}

// foundMissing holds back the subscription's messages before its main queue is declared
// again, since they would miss the queue until it is bound.
func (s *session) foundMissing(k *keeper, o object) {
	isMain := o == queueNamed(s.nameOf(k.topology.Main()))
	s.broker.upkeep.change(func() {
		if isMain && k.bound {
			k.doubt()
		}
		if k.err == nil && k.damage == "" {
			k.damage = fmt.Sprintf("%s %q was missing", o.kind, o.name)
		}
	})
	if !isMain {
		return
	}
	// RabbitMQ 3.10 may fail to cancel the consumer of a deleted queue, and then discards
	// what a new queue of the same name delivers to it.
	for _, c := range s.openConsumers() {
		if c.queue == o.name {
			c.end(errQueueDeleted)
		}
	}
}

// record stores the outcome of a check that began with before, unless it has been doubted meanwhile.
func (u *upkeep) record(k *keeper, before keeperFindings, now condition) (ok bool) {
	if current := u.findingsOf(k); current.problem() == nil && current.damage == "" && now.err == nil && maps.Equal(current.tiers, now.tiers) {
		return true // nothing has changed, so the routing stands
	}
	u.change(func() {
		if k.doubts != before.doubts {
			return
		}
		switch {
		case now.err != nil && fmt.Sprint(k.err) != now.err.Error():
			u.log.Error("a "+k.kind()+"'s queues are not in place; trying again", k.kind(), k.name, "error", now.err)
		case now.err == nil && k.err != nil:
			u.log.Info("a "+k.kind()+"'s queues are in place again", k.kind(), k.name)
		}
		if !k.checked && len(u.pendingTrims) > 0 { // which may wait for this check
			backoff.Wake(u.wake)
		}
		k.condition = now
		if now.err == nil && k.damage != "" {
			u.repaired(k.damage, k.kind(), k.name)
			k.damage = ""
		}
		ok = k.problem() == nil
	})
	return ok
}

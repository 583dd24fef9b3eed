package amqp

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// findings is the outcome of applying a plan.
type findings struct {
	exchanges map[string]error
	queues    map[string]condition
}

// applyPlan declares or verifies a plan, once. adjust may change each declarer's settings.
func (s *session) applyPlan(plan topology.Plan, adjust func(*declarer)) (findings, error) {
	found := findings{exchanges: map[string]error{}, queues: map[string]condition{}}
	err := s.check(func(d *declarer) error {
		adjust(d)
		return d.exchanges(plan.Exchanges, found.exchanges)
	})
	if err != nil {
		return found, err
	}
	check := func(queue string, apply func(*declarer) condition) {
		now := condition{checked: true}
		err := s.check(func(d *declarer) error {
			adjust(d)
			now = apply(d)
			return now.err
		})
		now.err = err
		found.queues[queue] = now
	}
	for _, sub := range plan.Subscriptions {
		check(sub.Queue, func(d *declarer) condition { return s.apply(d, sub, condition{}) })
	}
	for _, ladder := range plan.Ladders {
		check(ladder.End().Name, func(d *declarer) condition { return d.applyLadder(ladder, condition{}) })
	}
	for _, r := range plan.Retentions() {
		if found.exchanges[r.Exchange] == nil { // nothing would delete a stream that is made in vain
			check(r.Stream, func(d *declarer) condition { return d.applyRetention(r, condition{}) })
		}
	}
	return found, nil
}

// Extend declares what the new routes add to the topology, and puts them in force. It fails,
// and binds nothing new, if they would break what works now. Without a connection nothing
// works, so the declaring waits for one. The next connection uses their broker.url and broker.tls.
func (b *Broker) Extend(routes *model.Routes) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	old := b.upkeep.routesInForce()
	if sameNodes(old.Broker.URLs, routes.Broker.URLs) {
		b.nodes.set(&routes.Broker) // already for the checks, since the old credentials may no longer work
	}
	defer func() { b.nodes.set(&b.upkeep.routesInForce().Broker) }()
	added := routes.Plan().Since(old.Plan())
	s := b.session.current.Load()
	if s == nil || s.stalled.Load() || added.IsEmpty() {
		b.upkeep.install(routes, findings{})
		return nil
	}
	var found findings
	for _, step := range []topology.Plan{added.Unbound(), added} {
		var err error
		if found, err = s.applyPlan(step, func(*declarer) {}); err != nil {
			return err
		}
		s.checkNewlyExternal(old, routes, found)
		if err := b.upkeep.breakage(routes, found); err != nil {
			return err
		}
	}
	b.upkeep.install(routes, found)
	if s.ctx.Err() != nil { // the findings may be older than the doubts that came with its end
		b.upkeep.doubtAll()
	}
	return nil
}

// checkNewlyExternal adds to the findings of each subscription that moves to an external queue.
func (s *session) checkNewlyExternal(old, next *model.Routes, found findings) {
	for name, sub := range next.Subscriptions {
		if before := old.Subscriptions[name]; before != nil && sub.Queue.External && before.Queue.Name != sub.Queue.Name {
			now := found.queues[sub.Topology.Queue]
			now.err = errors.Join(now.err, s.checkReadable(sub.Topology.External.Queue))
			found.queues[sub.Topology.Queue] = now
		}
	}
}

// breakage returns those of the findings that would stop a subscription, or the publishing
// of a message, that works under the current routes.
func (u *upkeep) breakage(next *model.Routes, found findings) (err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	findingsOf := func(name model.Name) (keeperFindings, bool) {
		if old := u.routes.Subscriptions[name]; old != nil {
			return u.keepers[old.Topology.Queue].keeperFindings, true
		}
		return keeperFindings{}, false
	}
	flowing := map[*model.Message]bool{} // to a subscription that works
	for name, sub := range next.Subscriptions {
		if old, existed := findingsOf(name); existed && old.works() {
			for _, message := range sub.Messages {
				flowing[message] = true
			}
		}
	}
	for name, sub := range model.Sorted(next.Subscriptions) {
		now := found.queues[sub.Topology.Queue]
		old, existed := findingsOf(name)
		holdsOthers := !now.bound && (!existed || old.bound) && slices.ContainsFunc(sub.Messages, func(m *model.Message) bool { return flowing[m] })
		if existed && old.works() || holdsOthers {
			err = errors.Join(err, now.err)
		}
	}
	failed := map[string]error{}
	for name, message := range next.Messages {
		if old := u.routes.Messages[name]; old != nil && u.canPublish(old) {
			failed[string(message.Exchange)] = found.exchanges[string(message.Exchange)]
			if r := message.Retention; r != nil {
				failed[r.Stream] = found.queues[r.Stream].err
			}
		}
	}
	for _, verdict := range model.Sorted(failed) {
		err = errors.Join(err, verdict)
	}
	return err
}

// canPublish reports whether nothing is known against a message's exchange or stream. It needs the lock.
func (u *upkeep) canPublish(m *model.Message) bool {
	if m.Retention != nil {
		if k := u.keepers[m.Retention.Stream]; k.err != nil || k.silence != nil {
			return false
		}
	}
	return u.exchanges[string(m.Exchange)] == nil
}

// works is true of a subscription that is only being checked again.
func (f keeperFindings) works() bool {
	return f.usable && f.err == nil && f.silence == nil && f.external.silence == nil
}

// install puts routes in force, with what has been found of the parts that they add.
func (u *upkeep) install(routes *model.Routes, found findings) {
	u.notePrefetches(routes)
	u.change(func() {
		plan := routes.Plan()
		for _, exchange := range plan.Since(u.plan).Exchanges {
			delete(u.exchanges, exchange.Name)
			delete(u.doubted, exchange.Name)
		}
		maps.Copy(u.exchanges, found.exchanges)
		keepers := map[string]*keeper{}
		for name, sub := range routes.Subscriptions {
			queue := sub.Topology.Queue
			k := u.keepers[queue]
			if k == nil || k.name != name || !reflect.DeepEqual(k.topology, sub.Topology) {
				k = successor(k, sub, found)
			}
			keepers[queue] = k
		}
		for _, ladder := range plan.Ladders {
			queue := ladder.End().Name
			keepers[queue] = cmp.Or(u.keepers[queue], newLadderKeeper(ladder, found.queues[queue]))
		}
		for _, r := range plan.Retentions() {
			k := u.keepers[r.Stream]
			if k == nil || !reflect.DeepEqual(k.retention, r) {
				k = newStreamKeeper(r, found.queues[r.Stream])
			}
			keepers[r.Stream] = k
		}
		u.routes, u.plan, u.keepers = routes, plan, keepers
	})
	backoff.Wake(u.wake)
}

// successor returns the keeper that replaces old, which may be nil.
func successor(old *keeper, sub *model.Subscription, found findings) *keeper {
	k := &keeper{name: sub.Name, topology: sub.Topology, wake: make(chan struct{}, 1)}
	k.condition = found.queues[sub.Topology.Queue]
	if old == nil {
		return k
	}
	if reflect.DeepEqual(old.topology, k.topology) { // only its name is new
		k.condition = old.condition
	}
	if was, is := old.topology.External, k.topology.External; was != nil && is != nil && was.Queue == is.Queue {
		k.external = old.external
	}
	tiers := map[string]string{} // the old ones too, for the deliveries that are still under way
	maps.Copy(tiers, old.tiers)
	maps.Copy(tiers, k.tiers)
	k.tiers, k.silence = tiers, old.silence
	return k
}

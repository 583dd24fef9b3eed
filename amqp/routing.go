package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// routing says where messages go, and which must not be published now because they could be
// confirmed and yet miss a subscription. It is never changed, only replaced.
type routing struct {
	awaited  error              // a check that the replica is not ready without
	routes   map[string][]route // by exchange
	held     map[string][]route // those that would miss their queue
	tiers    map[string]string  // see [condition]
	problems broker.Problems
}

// route is a way from an exchange to a subscription's queue.
type route struct {
	kind    topology.ExchangeType
	binding topology.Binding
	keeper  *keeper // nil where a whole exchange is held
	why     error   // it is held
	// Both are false for the way to a dead-letter queue or a tier.
	toMain, toExternal bool
}

func (r route) takes(m *wire.Message) bool { return r.binding.Takes(r.kind, m.RoutingKey, m.Headers) }

var errBeingChecked = fmt.Errorf("%w: its topology is being checked", broker.ErrStarting)

// newRouting needs the upkeep's lock.
func newRouting(u *upkeep) *routing {
	r := &routing{
		routes: map[string][]route{}, held: map[string][]route{}, tiers: map[string]string{},
		problems: broker.Problems{Queues: map[string]error{}, Ages: maps.Clone(u.ages)},
	}
	kinds := map[string]topology.ExchangeType{"": topology.Direct}
	for _, exchange := range u.plan.Exchanges {
		kinds[exchange.Name] = exchange.Type
		err, checked := u.exchanges[exchange.Name]
		if !checked {
			r.awaited, err = errBeingChecked, errBeingChecked
		} else {
			r.problems.Exchanges = errors.Join(r.problems.Exchanges, err)
		}
		if err != nil {
			r.held[exchange.Name] = []route{{kind: topology.Fanout, why: err}}
		} else if exchange.Retention != nil {
			r.problems.Exchanges = errors.Join(r.problems.Exchanges, u.keepers[exchange.Retention.Stream].problem())
		}
	}
	for _, k := range u.keepers {
		r.addKeeper(k, kinds)
	}
	if r.awaited == nil && len(u.starting) > 0 {
		k := u.keepers[u.starting[0]]
		r.awaited = fmt.Errorf("the queues of %s %s are being checked", k.kind(), k.name)
	}
	return r
}

func (r *routing) addKeeper(k *keeper, kinds map[string]topology.ExchangeType) {
	sub, problem := k.topology, k.problem()
	if problem != nil {
		r.problems.Queues[sub.Queue] = problem
	}
	add := func(exchange string, way route, held bool) {
		way.keeper, way.why = k, cmp.Or(problem, errBeingChecked)
		r.routes[exchange] = append(r.routes[exchange], way)
		if held {
			r.held[exchange] = append(r.held[exchange], way)
		}
	}
	held := !k.bound || k.silence != nil
	if k.ladder != nil {
		for n := range k.ladder.Rungs {
			add(k.ladder.Rung(n).Exchange, route{kind: topology.Fanout, toMain: true}, held)
		}
		return
	}
	for _, binding := range sub.Bindings {
		add(binding.Exchange, route{kind: kinds[binding.Exchange], binding: binding, toMain: true}, held)
	}
	if k.retention != nil {
		return
	}
	if !sub.Broadcast {
		add("", route{kind: topology.Direct, binding: topology.Binding{Key: sub.Queue}, toMain: true}, held)
	}
	if sub.External != nil {
		add(sub.Main().Exchange, route{kind: topology.Fanout, toMain: true}, held)
		for _, binding := range append([]topology.Binding{{Key: sub.External.Queue}}, sub.External.Presumed...) {
			add(binding.Exchange, route{kind: kinds[binding.Exchange], binding: binding, toExternal: true}, k.external.silence != nil)
		}
	}
	add(sub.DeadLetters().Exchange, route{kind: topology.Fanout}, false)
	for i := range sub.Tiers {
		exact := sub.ExactTier(i).Exchange
		add(exact, route{kind: topology.Fanout}, k.tiers[exact] == "")
	}
	maps.Copy(r.tiers, k.tiers)
}

// resolve returns an exchange's name on the broker.
func (r *routing) resolve(exchange string) string { return cmp.Or(r.tiers[exchange], exchange) }

// hold returns why a message must not be published now, or nil.
func (r *routing) hold(m *wire.Message) error {
	for _, way := range r.held[m.Exchange] {
		if way.takes(m) {
			return fmt.Errorf("%w: %w", broker.ErrUnavailable, &broker.HeldError{Why: way.why})
		}
	}
	return nil
}

// waysOf lists the routes that a message should take.
func (r *routing) waysOf(m *wire.Message) (ways []route) {
	for _, way := range r.routes[m.Exchange] {
		if way.takes(m) {
			ways = append(ways, way)
		}
	}
	return ways
}

package topology

import (
	"reflect"
	"slices"
)

// Since returns the part of the plan that is not in an older one.
func (p Plan) Since(old Plan) Plan {
	before := old.byQueue()
	return Plan{
		Exchanges:     slices.DeleteFunc(slices.Clone(p.Exchanges), func(e Exchange) bool { return slices.ContainsFunc(old.Exchanges, e.Equal) }),
		Ladders:       slices.DeleteFunc(slices.Clone(p.Ladders), func(l Ladder) bool { return slices.Contains(old.Ladders, l) }),
		Subscriptions: slices.DeleteFunc(slices.Clone(p.Subscriptions), func(s Subscription) bool { return reflect.DeepEqual(s, before[s.key()]) }),
	}
}

// Unbound returns the plan without the bindings of its subscriptions and streams, and without its ladders.
func (p Plan) Unbound() Plan {
	p.Exchanges, p.Subscriptions, p.Ladders = slices.Clone(p.Exchanges), slices.Clone(p.Subscriptions), nil
	for i, e := range p.Exchanges {
		if r := e.Retention; r != nil {
			p.Exchanges[i].Retention = &Retention{Stream: r.Stream, Exchange: r.Exchange, MaxAge: r.MaxAge}
		}
	}
	for i := range p.Subscriptions {
		p.Subscriptions[i].Bindings = nil
	}
	return p
}

// Leftover is the part of one subscription that an older plan has and a newer one lacks.
type Leftover struct {
	Subscription // the older one, with only the bindings that were dropped
	// Removed says that the newer plan does not have its main queue at all.
	Removed bool
	// KeptTiers is how many of its tiers the newer plan still has.
	KeptTiers int
	// KeptDeadLetters says that the newer plan still has its dead-letter queue.
	KeptDeadLetters bool
	// NowExternal says that the newer plan reads one of its queues as another program's, so none may be touched.
	NowExternal bool
}

// Leftovers lists what only the older plan has.
func (p Plan) Leftovers(old Plan) []Leftover {
	current := p.byQueue()
	external := map[string]bool{}
	for _, sub := range p.Subscriptions {
		if sub.External != nil {
			external[sub.External.Queue], external[MainOf(sub.External.Queue)] = true, true
		}
	}
	var leftovers []Leftover
	for _, oldSub := range old.Subscriptions {
		newSub, kept := current[oldSub.key()]
		_, broadcastChanged := current[queueKey{oldSub.Queue, !oldSub.Broadcast}]
		oldSub.Bindings = slices.DeleteFunc(slices.Concat(oldSub.Bindings, oldSub.Unmerged), func(b Binding) bool {
			return slices.Contains(newSub.Bindings, b) || slices.Contains(newSub.Unmerged, b)
		})
		if !kept || len(oldSub.Bindings) > 0 || len(newSub.Tiers) < len(oldSub.Tiers) {
			leftovers = append(leftovers, Leftover{oldSub, !kept, len(newSub.Tiers), kept || broadcastChanged, external[oldSub.Queue]})
		}
	}
	return leftovers
}

type queueKey struct {
	name      string
	broadcast bool
}

func (s Subscription) key() queueKey { return queueKey{s.Queue, s.Broadcast} }

func (p Plan) byQueue() map[queueKey]Subscription {
	subscriptions := make(map[queueKey]Subscription, len(p.Subscriptions))
	for _, sub := range p.Subscriptions {
		subscriptions[sub.key()] = sub
	}
	return subscriptions
}

// Pruning reports one step of pruning a [Leftover]: what was removed, or what was kept and why.
type Pruning struct {
	Action string `json:"action"` // unbind, delete or keep
	Queue  string `json:"queue"`
	Detail string `json:"detail"`
}

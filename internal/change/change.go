// Package change says what it will do to go from one routes file to another. It talks to no broker.
package change

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Report is what "gateway plan" prints. No list in it is nil.
type Report struct {
	Declared []string  `json:"declared"`
	Unbound  []string  `json:"unbound"`
	Orphaned []string  `json:"orphaned"` // left on the broker, with no use
	Restart  []string  `json:"restart"`  // the keys that no reload can change
	Refused  []Refusal `json:"refused"`
	// Queued says what messages that are already in a queue may need, and the change takes away.
	Queued []string `json:"queued"`
	// ByHand says what an operator must do besides the reload.
	ByHand []string `json:"by_hand"`
}

// Between compares two loaded files.
func Between(old, next *model.Routes) Report {
	before, after := old.Plan(), next.Plan()
	r := Report{
		Declared: declared(before, after), Unbound: []string{}, Orphaned: []string{},
		Restart: append([]string{}, old.RestartKeys(next)...), Refused: refusals(old, next), Queued: stillNeeded(old, next), ByHand: []string{},
	}
	for _, left := range after.Leftovers(before) {
		r.addLeftover(left)
	}
	for _, e := range before.Exchanges {
		if !e.External && !slices.ContainsFunc(after.Exchanges, func(kept topology.Exchange) bool { return kept.Name == e.Name }) {
			r.Orphaned = append(r.Orphaned, fmt.Sprintf("exchange %q", e.Name))
		}
	}
	for _, q := range before.AlternateQueues() {
		if !slices.ContainsFunc(after.Exchanges, func(kept topology.Exchange) bool { return kept.Alternate == q.Name }) {
			r.Orphaned = append(r.Orphaned, fmt.Sprintf("alternate exchange and queue %q", q.Name))
		}
	}
	r.addHistory(old, next)
	r.addDelaysAndRetention(old, next)
	return r
}

func (r *Report) addHistory(old, next *model.Routes) {
	switch {
	case old.History == nil && next.History != nil:
		r.Declared = append(r.Declared, fmt.Sprintf("stream %q", next.HistoryStream().Name))
	case old.History != nil && next.History == nil:
		r.Orphaned = append(r.Orphaned, fmt.Sprintf("stream %q", old.HistoryStream().Name))
	case old.History != nil && old.Service == next.Service && *old.History != *next.History:
		name := next.HistoryStream().Name
		r.Refused = append(r.Refused, Refusal{
			Reason: fmt.Sprintf("stream %q keeps the limits with which it was made, and the gateway goes on writing to it", name),
			// Only a replica knows the virtual host, since a plan needs no broker.url.
			Steps: []string{"Restart every replica with the new routes.", `Delete the stream, and its records, with the rabbitmqctl command that "gateway status" then prints.`},
		})
	}
}

func (r *Report) addLeftover(left topology.Leftover) {
	orphan := func(queue, note string) { r.Orphaned = append(r.Orphaned, fmt.Sprintf("queue %q%s", queue, note)) }
	switch {
	case !left.Removed:
		for _, binding := range left.Bindings {
			if !slices.Contains(left.Unmerged, binding) {
				r.Unbound = append(r.Unbound, fmt.Sprintf("queue %q from %s", left.Queue, binding))
			}
		}
	case left.Broadcast || left.NowExternal: // its queue goes with it, or is still read
	case len(left.Bindings) > 0:
		orphan(left.Queue, ", which stays bound and goes on filling")
	default:
		orphan(left.Queue, "")
	}
	for i := left.KeptTiers; i < len(left.Tiers); i++ {
		orphan(left.Tier(i).Name, "")
	}
	if !left.KeptDeadLetters {
		orphan(left.DeadLetters().Name, ", with any dead letters")
	}
}

// declared lists what only the newer plan has. It leaves out the exchanges that feed one queue each.
func declared(before, after topology.Plan) []string {
	exists := map[string]bool{}
	for _, object := range objects(before, nil) {
		exists[object] = true
	}
	delays := map[string]time.Duration{} // of the tiers that exist
	for _, sub := range before.Subscriptions {
		for i, delay := range sub.Tiers {
			delays[sub.Tier(i).Name] = delay
		}
	}
	return slices.DeleteFunc(objects(after, delays), func(object string) bool { return exists[object] })
}

// objects names a plan's exchanges, queues and bindings. A tier that exists with another delay gets its longer name.
func objects(plan topology.Plan, delays map[string]time.Duration) []string {
	names := []string{}
	add := func(format string, args ...any) { names = append(names, fmt.Sprintf(format, args...)) }
	for _, e := range plan.Exchanges {
		if !e.External {
			add("exchange %q", e.Name)
		}
	}
	for _, q := range plan.AlternateQueues() {
		add("alternate exchange and queue %q", q.Name)
	}
	for _, ladder := range plan.Ladders {
		names = append(names, describeLadder(ladder))
	}
	for _, retention := range plan.Retentions() {
		add("stream %q", retention.Stream)
		for _, binding := range retention.Bindings() {
			add("binding of stream %q to %s", retention.Stream, binding)
		}
	}
	for _, sub := range plan.Subscriptions {
		if sub.Broadcast {
			add("a broadcast queue %q for each replica", sub.Queue+".*")
		} else {
			add("queue %q", sub.Queue)
		}
		add("queue %q", sub.DeadLetters().Name)
		for i, delay := range sub.Tiers {
			tier := sub.Tier(i)
			if cmp.Or(delays[tier.Name], delay) != delay {
				tier = sub.ExactTier(i)
			}
			add("queue %q", tier.Name)
		}
		for _, binding := range sub.Bindings {
			add("binding of queue %q to %s", sub.Queue, binding)
		}
	}
	return names
}

// byQueue indexes the subscriptions by their main queues, which outlast a change of name.
func byQueue(routes *model.Routes) map[string]*model.Subscription {
	subs := map[string]*model.Subscription{}
	for _, sub := range routes.Subscriptions {
		subs[sub.Topology.Queue] = sub
	}
	return subs
}

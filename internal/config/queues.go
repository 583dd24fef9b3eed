package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

func (l *loader) resolveQueue(routes *model.Routes, sub *model.Subscription) {
	sub.Topology.Type = sub.Queue.Type
	if sub.Policy.UsesTiers() {
		sub.Topology.Tiers = sub.Policy.Tiers
	}
	if sub.Queue.External {
		l.resolveExternalQueue(routes, sub)
		return
	}
	queue := &sub.Queue
	switch {
	case queue.Pattern == model.Broadcast:
		l.RefuseKeys(queue, "means nothing for a broadcast queue, which has one consumer", "single_active")
		if routes.Broker.Topology == model.Verify {
			l.Errorf(l.At(queue, "pattern"), "each replica must create its own broadcast queue, which broker.topology: verify forbids")
		}
	case sub.OrderBy != nil && l.Has(queue, "single_active") && !queue.SingleActive:
		l.Errorf(l.At(queue, "single_active"), "order_by needs a single active consumer")
	case sub.OrderBy != nil:
		queue.SingleActive = true
	}
	sub.Topology.Queue, sub.Topology.Broadcast, sub.Topology.SingleActive = string(queue.Name), queue.Pattern == model.Broadcast, queue.SingleActive
	sub.Topology.Bindings, sub.Topology.Unmerged = l.bindings(sub), unmergedBindings(sub)
	sub.Topology.Extra = l.queueArguments(sub)
}

func (l *loader) resolveExternalQueue(routes *model.Routes, sub *model.Subscription) {
	queue := &sub.Queue
	l.RefuseKeys(sub, "cannot go with an external queue, which only its owner binds", "bind")
	l.RefuseKeys(queue, "cannot go with an external queue, whose arguments are its owner's", "arguments")
	if queue.Pattern == model.Broadcast {
		l.Errorf(l.At(queue, "pattern"), "an external queue is one queue, which the replicas share")
	}
	if sub.OrderBy != nil && !queue.SingleActive && !l.Invalid(queue, "single_active") {
		l.Errorf(l.At(sub, "order_by"), "order_by needs a single active consumer; if the queue's owner has set x-single-active-consumer, say so with queue.single_active: true")
	}
	sub.Topology.Queue = fmt.Sprintf("hopgate.%s.%s", routes.Service, sub.Name)
	if slices.Contains([]model.Name{"history", "fleet", "pauses"}, sub.Name) {
		l.Errorf(l.At(queue, "external"), "the gateway needs the name %q for a stream of its own; give the subscription another name", sub.Topology.Queue)
	}
	// Its name is fixed, so it has a single active consumer from the start, in case order_by is added.
	sub.Topology.SingleActive = true
	sub.Topology.External = &topology.External{Queue: string(queue.Name), SingleActive: queue.SingleActive, Presumed: defaultBindings(sub)}
}

// checkQueueNames makes sure that no two things share a name on the broker.
func (l *loader) checkQueueNames(routes *model.Routes) {
	users, owners := map[string]model.Name{}, map[string]model.Name{} // of any queue, and of those that the gateway declares
	for name, sub := range model.Sorted(routes.Subscriptions) {
		at := l.At(&sub.Queue, "name")
		for _, queue := range slices.Compact([]string{sub.Topology.Queue, string(sub.Queue.Name)}) {
			if user, taken := users[queue]; taken {
				l.Errorf(at, "subscription %q already uses queue %q; each subscription needs its own", user, queue)
			}
			users[queue] = name
		}
		owners[sub.Topology.Queue] = name
		l.checkOwnName(sub, at)
	}
	checkFree := func(name model.Short, at *decode.Node) {
		if owner := owners[topology.MainOf(string(name))]; owner != "" {
			l.Errorf(at, "subscription %q needs the name %q for its retries or dead letters", owner, name)
		}
	}
	for _, sub := range routes.Subscriptions {
		checkFree(sub.Queue.Name, l.At(&sub.Queue, "name"))
		checkFree(model.Short(sub.Topology.Queue), l.At(&sub.Queue, "name"))
	}
	exchanges := map[model.Short]bool{model.Short(routes.Broker.FaultExchange): true}
	for _, message := range routes.Messages {
		exchanges[message.Exchange] = true
	}
	for _, message := range routes.Messages {
		checkFree(message.Exchange, l.At(message, "exchange"))
		checkFree(message.Queue, l.At(message, "queue"))
		checkFree(message.FaultQueue, l.At(message, "fault_queue"))
		alternate, at := message.AlternateExchange, l.At(message, "alternate_exchange")
		checkFree(alternate, at)
		switch owner := owners[string(alternate)]; {
		case alternate == "":
		case exchanges[alternate] || strings.HasPrefix(string(alternate), "amq."):
			l.Errorf(at, "an alternate exchange needs a name of its own, which no message or broker uses")
		case owner != "":
			l.Errorf(at, "subscription %q declares a queue of this name; to have it read what is unrouted, set its queue.external: true", owner)
		}
	}
}

// checkOwnName checks the name of a queue that the gateway declares.
func (l *loader) checkOwnName(sub *model.Subscription, at *decode.Node) {
	switch name := sub.Topology.Queue; {
	case sub.Queue.External && name == string(sub.Queue.Name):
		l.Errorf(at, "this is the name of the subscription's own queue; give the subscription another name")
	case strings.HasPrefix(name, "amq."):
		l.Errorf(at, `the broker keeps queue names that start with "amq." for itself`)
	case len(name) > topology.MaxMainSize:
		l.Errorf(at, "the name %q leaves no room for the suffixes of retry tiers; shorten it to %d bytes", name, topology.MaxMainSize)
	}
}

package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

func (l *loader) resolveSubscriptions(routes *model.Routes) {
	byExchange := map[model.Short][]*model.Message{}
	for _, message := range model.Sorted(routes.Messages) {
		byExchange[message.Exchange] = append(byExchange[message.Exchange], message)
		if fault := message.Fault; fault != nil {
			byExchange[fault.Exchange] = append(byExchange[fault.Exchange], fault)
		}
	}
	for name, sub := range model.Sorted(routes.Subscriptions) {
		sub.Name = name
		sub.Queue.Name = cmp.Or(sub.Queue.Name, name)
		l.resolveListed(routes, sub, byExchange[""])
		if sub.Idempotency && routes.Dedup.Store == nil && !l.Invalid(routes, "dedup") && !l.At(&routes.Dedup).Invalid {
			l.Errorf(l.At(sub, "idempotency"), "idempotency needs a store; add dedup: {store: \"file:dedup.db\"}, or Redis for several replicas")
		}
		sub.Prefetch = cmp.Or(sub.Prefetch, 4*sub.Concurrency)
		if sub.Prefetch < sub.Concurrency && !l.Invalid(sub, "concurrency") {
			l.Errorf(l.At(sub, "prefetch"), "prefetch must be at least concurrency, which is %d", sub.Concurrency)
		}
		l.resolvePolicy(sub, routes.Policies)
		l.fitOrderedPrefetch(sub, routes.Server.Memory)
		l.resolveQueue(routes, sub)
		l.resolveFilter(sub)
		l.resolveEndpoint(sub)
		l.resolveResponse(routes, sub)
		l.checkOrderKey(sub)
		l.checkBindings(sub, byExchange)
		l.checkWildcards(sub)
	}
	l.deriveRouting(routes)
	l.checkQueueNames(routes)
	l.checkCycles(routes)
}

// deriveRouting records each message's subscribers and bindings, and decides from
// them whether it is mandatory by default.
func (l *loader) deriveRouting(routes *model.Routes) {
	for _, sub := range routes.Subscriptions {
		for _, message := range sub.Messages {
			message.Subscribers++
			if !sub.Topology.Broadcast {
				message.Bindings = append(message.Bindings, sub.Topology.Bindings...)
			}
		}
	}
	for _, message := range routes.Messages {
		if !l.Has(message, "mandatory") && message.AlwaysBound && message.Confirm {
			message.Mandatory = true
		}
		message.MayGoUnrouted = !message.Mandatory && (message.Subscribers > 0 || l.Has(message, "mandatory"))
	}
}

// resolveListed finds the subscription's messages. A glob skips those that go straight
// to another queue. direct holds every message that goes straight to a queue.
func (l *loader) resolveListed(routes *model.Routes, sub *model.Subscription, direct []*model.Message) {
	at := l.At(sub, "messages", "faults")
	matched := l.matchListed(routes, sub)
	for _, message := range matched {
		switch {
		case message.Queue != "" && (message.Queue != sub.Queue.Name || sub.Queue.Pattern == model.Broadcast):
			if len(matched) == 1 || slices.Contains(sub.Globs, model.Glob(message.Name)) {
				l.Errorf(at, "message %q goes only to queue %q; set this subscription's queue.name to that, as a shared queue", message.Name, message.Queue)
			}
		case !l.canDecrypt(routes, message.Encryption):
			l.Errorf(at, `the sealed domain %q cannot be read here, because its "private_keys" lack %q`, message.Encryption, routes.Encryption[message.Encryption].Active)
		default:
			sub.Messages = append(sub.Messages, message)
		}
	}
	if len(matched) > 0 && len(sub.Messages) == 0 {
		l.Errorf(at, "each of these messages goes only to another queue")
	}
	for _, message := range direct {
		if message.Queue == sub.Queue.Name {
			message.AlwaysBound = true
			if !slices.Contains(sub.Messages, message) {
				l.Errorf(at, "message %q goes to this subscription's queue; list it under messages", message.Name)
			}
		}
	}
}

func (l *loader) matchListed(routes *model.Routes, sub *model.Subscription) []*model.Message {
	if !l.Has(sub, "faults") {
		if !l.Has(sub, "messages") && !l.Node(sub).Invalid {
			l.Errorf(l.At(sub), `%s needs "messages", or else "faults"`, l.Node(sub).Name())
		}
		return l.matchMessages(routes, sub.Globs, l.At(sub, "messages"))
	}
	l.RefuseKeys(sub, `cannot go with "faults"; give the faults a subscription of their own`, "messages", "bind")
	var faults []*model.Message
	for _, message := range l.matchMessages(routes, sub.FaultGlobs, l.At(sub, "faults")) {
		if message.Fault == nil {
			l.Errorf(l.At(sub, "faults"), "message %q has no faults, because broker.fault_exchange is empty", message.Name)
			continue
		}
		faults = append(faults, message.Fault)
	}
	return faults
}

// viaExchange lists the messages that reach the subscription through a binding.
func viaExchange(sub *model.Subscription) []*model.Message {
	return slices.DeleteFunc(slices.Clone(sub.Messages), func(m *model.Message) bool { return m.Exchange == "" })
}

func (l *loader) bindings(sub *model.Subscription) []topology.Binding {
	if len(viaExchange(sub)) == 0 && !l.Invalid(sub, "messages") {
		l.RefuseKeys(sub, "has nothing to bind, since these messages go straight to the queue", "bind")
	}
	var bindings []topology.Binding
	for _, message := range viaExchange(sub) {
		keys := sub.Bind
		if keys == nil {
			keys = []model.OptionalShort{model.OptionalShort(message.RoutingKey.Binding())}
			if message.ExchangeType == topology.Direct && len(message.RoutingKey.Refs()) > 0 {
				l.Errorf(l.At(sub, "bind"), `message %q has placeholders on a direct exchange, which knows no wildcards; list the keys under "bind"`, message.Name)
			}
		}
		for _, key := range keys {
			bindings = append(bindings, topology.Binding{Exchange: string(message.Exchange), Key: string(key)})
		}
	}
	slices.SortFunc(bindings, func(a, b topology.Binding) int {
		return cmp.Or(cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.Key, b.Key))
	})
	return slices.Compact(bindings)
}

// checkBindings refuses a binding that matches a message which the subscription does
// not list, and warns of a listed message that no binding matches.
func (l *loader) checkBindings(sub *model.Subscription, byExchange map[model.Short][]*model.Message) {
	if l.Invalid(sub, "bind", "messages", "faults") {
		return
	}
	at := l.At(sub, "bind", "messages", "faults")
	reached := map[*model.Message]bool{}
	for _, message := range viaExchange(sub) {
		reached[message] = false
	}
	for _, binding := range sub.Topology.Bindings {
		for _, message := range byExchange[model.Short(binding.Exchange)] {
			keys := message.RoutingKey.Keys()
			if !message.ExchangeType.RoutesAny(binding.Key, keys) || l.Invalid(message, "routing_key", "exchange", "exchange_type") {
				continue
			}
			if _, listed := reached[message]; !listed {
				l.Errorf(at, "the binding %q on exchange %q also catches message %q; list it under messages, or narrow the binding", binding.Key, binding.Exchange, message.Name)
				continue
			}
			reached[message] = true
			message.AlwaysBound = message.AlwaysBound || !sub.Topology.Broadcast && message.ExchangeType.RoutesAll(binding.Key, keys)
		}
	}
	for message, ok := range reached {
		if !ok { // only a warning, since another program may publish it with other keys
			l.warnings.Add(at.Position, "bind matches no routing key that this gateway gives to message %q", message.Name)
		}
	}
}

// derivedName matches the names of a subscription's retry and dead-letter queues and
// exchanges. Its first group is the name of the main queue.
var derivedName = regexp.MustCompile(`^(.+)\.(dlq|dlx|retry\.return|retry\.\d+(\.\d+)?)$`)

// checkQueueNames makes sure that no two things share a name on the broker.
func (l *loader) checkQueueNames(routes *model.Routes) {
	owners := map[string]model.Name{}
	for name, sub := range model.Sorted(routes.Subscriptions) {
		queue, at := sub.Topology.Queue, l.At(&sub.Queue, "name")
		if owner, taken := owners[queue]; taken {
			l.Errorf(at, "subscription %q already uses queue %q; each subscription needs its own", owner, queue)
		}
		if strings.HasPrefix(queue, "amq.") {
			l.Errorf(at, `the broker keeps queue names that start with "amq." for itself`)
		}
		owners[queue] = name
	}
	checkFree := func(name string, at *decode.Node) {
		if match := derivedName.FindStringSubmatch(name); match != nil && owners[match[1]] != "" {
			l.Errorf(at, "subscription %q needs the name %q for its retries or dead letters", owners[match[1]], name)
		}
	}
	for _, sub := range routes.Subscriptions {
		checkFree(sub.Topology.Queue, l.At(&sub.Queue, "name"))
	}
	for _, message := range routes.Messages {
		checkFree(string(message.Exchange), l.At(message, "exchange"))
		checkFree(string(message.Queue), l.At(message, "queue"))
		checkFree(string(message.FaultQueue), l.At(message, "fault_queue"))
	}
}

package config

import (
	"cmp"
	"slices"

	"github.com/hopgate/hopgate/internal/model"
)

// largestMaxSize is the most that a message's max_size can be.
const largestMaxSize = 15 << 20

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
		sub.Queue.Name = cmp.Or(sub.Queue.Name, model.Short(name))
		l.resolveListed(routes, sub, byExchange[""])
		if sub.Idempotency && routes.Dedup.Store == nil && !l.Invalid(routes, "dedup") && !l.At(&routes.Dedup).Invalid {
			l.Errorf(l.At(sub, "idempotency"), "idempotency needs a store; add dedup: {store: \"file:dedup.db\"}, or Redis for several replicas")
		}
		l.resolvePrefetch(sub)
		l.resolvePolicy(sub, routes.Policies)
		l.fitOrderedPrefetch(sub, routes.Server.Memory)
		l.resolveQueue(routes, sub)
		l.resolveFilter(sub)
		l.resolveEndpoint(sub)
		l.resolveRequest(sub)
		l.resolveResponse(routes, sub)
		l.checkOrderKey(sub)
		l.checkPriorities(sub)
		l.checkBindings(sub, byExchange)
		l.checkWildcards(sub)
	}
	l.deriveRouting(routes)
	l.checkQueueNames(routes)
	l.checkReservedNames(routes)
	l.checkCycles(routes)
}

// deriveRouting records each message's subscribers and bindings, and decides from
// them whether it is mandatory by default.
func (l *loader) deriveRouting(routes *model.Routes) {
	expected := map[*model.Message]bool{} // in an external queue, which its owner is to bind
	for _, sub := range routes.Subscriptions {
		for _, message := range sub.Messages {
			message.Subscribers++
			expected[message] = expected[message] || sub.Queue.External
			if !sub.Topology.Broadcast {
				message.Bindings = append(message.Bindings, sub.Topology.Bindings...)
			}
		}
	}
	for _, message := range routes.Messages {
		if !l.Has(message, "mandatory") && (message.AlwaysBound || expected[message]) && message.Confirm && !message.HidesReturns() {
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
	if !l.Has(sub, "messages") && !l.Has(sub, "faults") {
		sub.Verbatim = &model.Message{Type: sub.Queue.Name, Content: model.Opaque, MaxSize: largestMaxSize}
	}
	for _, message := range matched {
		switch {
		case message.Queue != "" && !sub.OnlyDrains() && (message.Queue != sub.Queue.Name || sub.Queue.Pattern == model.Broadcast):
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
			if !slices.Contains(sub.Messages, message) && (sub.Verbatim == nil || message.Keyring != nil) {
				l.Errorf(at, "message %q goes to this subscription's queue; list it under messages", message.Name)
			}
		}
	}
}

func (l *loader) matchListed(routes *model.Routes, sub *model.Subscription) []*model.Message {
	if !l.Has(sub, "faults") {
		if !l.Has(sub, "messages") && !sub.Queue.External && !sub.OnlyDrains() && !l.Invalid(sub, "queue") && !l.Invalid(&sub.Queue, "external") {
			l.Errorf(l.At(sub), `%s needs "messages", or else "faults", unless its queue is external`, l.Node(sub).Name())
		}
		return l.matchMessages(routes, sub.Globs, l.At(sub, "messages"))
	}
	l.RefuseKeys(sub, `cannot go with "faults"; give the faults a subscription of their own`, "messages")
	if !sub.OnlyDrains() {
		l.RefuseKeys(sub, `cannot go with "faults"; give the faults a subscription of their own`, "bind")
	}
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

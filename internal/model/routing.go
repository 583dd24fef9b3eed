package model

import (
	"slices"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// IsBound reports whether a shared subscription in this file receives one event of the message.
func (m *Message) IsBound(event *wire.Message) bool {
	return m.AlwaysBound || slices.ContainsFunc(m.Bindings, func(b topology.Binding) bool { return m.Reaches(b, event) })
}

// HidesReturns reports whether the exchange takes every event, so that a confirm says nothing of a subscriber.
func (m *Message) HidesReturns() bool { return m.AlternateExchange != "" || m.Retain > 0 }

// Reaches reports whether a binding takes one event of the message.
func (m *Message) Reaches(b topology.Binding, event *wire.Message) bool {
	return b.Exchange == event.Exchange && b.Takes(m.ExchangeType, event.RoutingKey, event.Headers)
}

// MayReach reports whether a binding takes some events of the message.
func (m *Message) MayReach(b topology.Binding) bool {
	switch {
	case b.Exchange != string(m.Exchange):
		return false
	case m.ExchangeType != topology.Headers:
		return m.ExchangeType.RoutesAny(b.Key, m.RoutingKey.Keys())
	}
	return b.Match.Holds(func(name, value string) bool {
		return m.alwaysHas(name, value) || m.AMQP != nil && m.AMQP.Headers[name].Ref != nil || m.Carries(name)
	})
}

// AlwaysReaches reports whether a binding is sure to take every event of the message.
func (m *Message) AlwaysReaches(b topology.Binding) bool {
	switch {
	case b.Exchange != string(m.Exchange):
		return false
	case m.ExchangeType != topology.Headers:
		return m.ExchangeType.RoutesAll(b.Key, m.RoutingKey.Keys())
	}
	return b.Match.Holds(m.alwaysHas)
}

// alwaysHas reports whether every event has an AMQP header with this value, which is not "".
func (m *Message) alwaysHas(name, value string) bool {
	switch name {
	case wire.HeaderProtoType:
		return value == string(m.Type)
	case wire.HeaderVersion:
		return value == string(m.Version)
	}
	return m.AMQP != nil && m.AMQP.Headers[name].Text == value
}

// QueuesOf lists the shared queues to which the routes send one event of a message, which may be nil.
func (r *Routes) QueuesOf(message *Message, event *wire.Message) (queues []string) {
	if event.Exchange == "" {
		return []string{event.RoutingKey}
	}
	takes := func(b topology.Binding) bool { return message.Reaches(b, event) }
	for _, sub := range r.Subscriptions {
		if message != nil && !sub.Topology.Broadcast && slices.ContainsFunc(sub.Topology.Bindings, takes) {
			queues = append(queues, sub.Topology.Queue)
		}
	}
	return queues
}

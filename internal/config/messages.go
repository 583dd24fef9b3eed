package config

import (
	"cmp"
	"slices"

	"github.com/hopgate/hopgate/internal/field"
	"github.com/hopgate/hopgate/internal/schema"
)

func (l *loader) resolveMessages(routes *Routes) {
	byType, byExchange := map[Short]*Message{}, map[Short]*Message{}
	for name, message := range Sorted(routes.Messages) {
		message.Name = name
		message.Type = cmp.Or(message.Type, Short(name))
		for _, header := range message.Headers {
			message.HeaderNames = append(message.HeaderNames, string(header))
		}
		l.resolveAddress(message)
		l.resolveEncryption(routes, message)
		l.resolveContent(message)

		if other := byType[message.Type]; other != nil {
			l.fault(message.at("type"), "message %q has the same type; a type must name one message", other.Name)
		}
		byType[message.Type] = message

		first := cmp.Or(byExchange[message.Exchange], message)
		byExchange[message.Exchange] = first
		if first.ExchangeType != message.ExchangeType && !first.faulty("exchange_type") {
			l.fault(message.at("exchange_type", "exchange"), "message %q has the same exchange as a %s exchange; it can have only one exchange_type", first.Name, first.ExchangeType)
		}
	}
}

func (l *loader) resolveAddress(message *Message) {
	if !message.Confirm && (message.Mandatory || message.has("queue")) {
		l.fault(message.at("confirm"), "confirm: false answers before the broker does, so the message cannot be mandatory or have a queue")
	}
	if !message.has("queue") {
		message.Exchange = cmp.Or(message.Exchange, Short(message.Name))
		if !message.has("routing_key") {
			message.RoutingKey = field.Literal(string(message.Name))
		}
		return
	}
	l.refuseKeys(&message.section, `cannot go with "queue", which is the message's whole address`, "exchange", "exchange_type", "routing_key")
	if message.has("mandatory") && !message.Mandatory {
		l.fault(message.at("mandatory"), "a message with a queue is always mandatory")
	}
	message.Exchange, message.RoutingKey, message.Mandatory = "", field.Literal(string(message.Queue)), true
}

func (l *loader) resolveContent(message *Message) {
	for key, ref := range map[string]*field.Ref{"id": message.ID, "correlation_id": message.CorrelationID} {
		if ref != nil {
			l.checkReadable(message, *ref, message.at(key))
		}
	}
	for _, ref := range message.RoutingKey.Refs() {
		l.checkReadable(message, ref, message.at("routing_key"))
	}
	if message.Content == Opaque {
		l.refuseKeys(&message.section, "needs content: json", "schema")
		if message.Format == Envelope {
			l.fault(message.at("format"), "an envelope needs content: json")
		}
	}
	if at := message.at("schema"); message.SchemaFile != "" && !at.standIn {
		var err error
		if message.Schema, err = schema.Compile(l.path(message.SchemaFile), readText); err != nil {
			l.fault(at, "the schema does not load: %v", err)
		}
	}
}

func (l *loader) checkReadable(message *Message, ref field.Ref, at *node) {
	if message.Content == Opaque && ref.BodyKeys() != nil {
		l.fault(at, "%s cannot be read, because message %q has content: any", ref, message.Name)
	}
}

// Fields lists what the gateway reads from each event.
func (m *Message) Fields() []field.Ref {
	refs := slices.Clone(m.RoutingKey.Refs())
	for _, ref := range []*field.Ref{m.ID, m.CorrelationID} {
		if ref != nil {
			refs = append(refs, *ref)
		}
	}
	return refs
}

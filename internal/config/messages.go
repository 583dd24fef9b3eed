package config

import (
	"cmp"

	"github.com/hopgate/hopgate/internal/field"
)

func (l *loader) resolveMessages(routes *Routes) {
	byType, byExchange := map[Short]*Message{}, map[Short]*Message{}
	for name, message := range Sorted(routes.Messages) {
		message.Name = name
		message.Type = cmp.Or(message.Type, Short(name))
		message.Exchange = cmp.Or(message.Exchange, Short(name))
		if !message.has("routing_key") {
			message.RoutingKey = field.Literal(string(name))
		}
		l.resolveEncryption(routes, message)
		for _, ref := range message.RoutingKey.Refs() {
			l.checkReadable(message, ref, message.at("routing_key"))
		}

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

func (l *loader) checkReadable(message *Message, ref field.Ref, at *node) {
	if message.Content == Opaque && ref.BodyKeys() != nil {
		l.fault(at, "%s cannot be read, because message %q has content: any", ref, message.Name)
	}
}

package amqp

import (
	"maps"
	"strconv"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/wire"
)

func toAMQP(m *wire.Message) amqp091.Publishing {
	publishing := amqp091.Publishing{
		DeliveryMode:    amqp091.Persistent,
		MessageId:       m.ID,
		Type:            m.Type,
		AppId:           m.AppID,
		CorrelationId:   m.CorrelationID,
		ReplyTo:         m.ReplyTo,
		ContentType:     m.ContentType,
		ContentEncoding: m.ContentEncoding,
		Priority:        m.Priority,
		Timestamp:       m.Timestamp,
		Headers:         retype[amqp091.Table](m.Headers),
		Body:            m.Body,
	}
	if m.Transient {
		publishing.DeliveryMode = amqp091.Transient
	}
	if m.Expiration > 0 {
		publishing.Expiration = strconv.FormatInt(m.Expiration.Milliseconds(), 10)
	}
	return publishing
}

func fromAMQP(d *amqp091.Delivery) wire.Message {
	if d.Headers == nil {
		d.Headers = amqp091.Table{}
	}
	return wire.Message{
		Exchange:        d.Exchange,
		RoutingKey:      d.RoutingKey,
		ID:              d.MessageId,
		Type:            d.Type,
		AppID:           d.AppId,
		CorrelationID:   d.CorrelationId,
		ReplyTo:         d.ReplyTo,
		ContentType:     d.ContentType,
		ContentEncoding: d.ContentEncoding,
		Priority:        d.Priority,
		Timestamp:       d.Timestamp,
		Headers:         retype[wire.Headers](d.Headers),
		Body:            d.Body,
	}
}

// retype converts between the two table types, nested tables and decimals included. It leaves
// its argument unchanged, and copies only a table that holds any of those, or arrays.
func retype[To, From ~map[string]any](table From) To {
	var copied To
	for name, value := range table {
		switch value.(type) {
		case From, []any, amqp091.Decimal, wire.Decimal:
			if copied == nil {
				copied = To(maps.Clone(table))
			}
			copied[name] = retypeValue[To, From](value)
		}
	}
	if copied == nil {
		return To(table)
	}
	return copied
}

func retypeValue[To, From ~map[string]any](value any) any {
	switch value := value.(type) {
	case From:
		return retype[To](value)
	case amqp091.Decimal:
		return wire.Decimal(value)
	case wire.Decimal:
		return amqp091.Decimal(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = retypeValue[To, From](item)
		}
		return items
	}
	return value
}

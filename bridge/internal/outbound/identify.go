package outbound

import (
	"cmp"
	"slices"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// identify returns which of the subscription's messages m is, or nil.
func (dec *decoder) identify(m *wire.Message) *model.Message {
	if dec.settings.Verbatim != nil {
		return dec.settings.Verbatim
	}
	types := m.Types()
	if message := cmp.Or(dec.routes.ByType[types[0]], dec.routes.ByType[types[1]]); message != nil {
		if !slices.Contains(dec.settings.Messages, message) {
			return nil
		}
		return message
	}
	if message := byAddress(dec.settings.Messages, m); message != nil {
		return message
	}
	if types == [2]string{} && len(dec.settings.Messages) == 1 {
		return dec.settings.Messages[0]
	}
	return nil
}

// byAddress returns the one message that is published as m was. A fixed routing
// key beats one with placeholders.
func byAddress(messages []*model.Message, m *wire.Message) *model.Message {
	exchange, routingKey := m.Origin()
	var fixed, templated []*model.Message
	for _, message := range messages {
		switch {
		case string(message.Exchange) != exchange || !message.RoutingKey.Keys().Matches(routingKey):
		case message.RoutingKey.IsFixed():
			fixed = append(fixed, message)
		default:
			templated = append(templated, message)
		}
	}
	switch {
	case len(fixed) == 1:
		return fixed[0]
	case len(fixed) == 0 && len(templated) == 1:
		return templated[0]
	}
	return nil
}

// byEnvelope returns the plaintext message that only a body's envelope names, or nil.
func (dec *decoder) byEnvelope(body []byte) *model.Message {
	envelope, _ := wire.ReadEnvelope(payload.TrimBOM(body))
	named := dec.namedBy(envelope)
	if named == nil || named.Format != model.Envelope || named.Keyring != nil || !slices.Contains(dec.settings.Messages, named) {
		return nil
	}
	return named
}

// namedBy returns the first of an envelope's types that the subscription lists, or else the
// first that the routes know, or nil.
func (dec *decoder) namedBy(envelope wire.Envelope) (known *model.Message) {
	for _, name := range envelope.Types() {
		message := dec.routes.ByType[name]
		if slices.Contains(dec.settings.Messages, message) {
			return message
		}
		known = cmp.Or(known, message)
	}
	return known
}

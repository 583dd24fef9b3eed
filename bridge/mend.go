package bridge

import (
	"github.com/hopgate/hopgate/bridge/internal/inbound"
	"github.com/hopgate/hopgate/bridge/internal/outbound"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Mend gives the copy of a dead letter another body, checked and encrypted like a publish.
// For a message in an envelope, the body may be the whole envelope, as [Decrypt] returns it.
// Its error is a [*problem.Error].
func Mend(routes *model.Routes, sub *model.Subscription, m *wire.Message, body []byte) error {
	m.Body, m.ContentEncoding = body, ""
	message := outbound.Identify(routes, sub, m)
	if message == nil {
		return problem.New(problem.InvalidField, "the dead letter is none of subscription %s's messages, so its body cannot be checked; add its type to the routes", sub.Name)
	}
	event, wrapped := body, false
	if message.Format == model.Envelope && payload.Valid(payload.TrimBOM(body)) {
		var envelope wire.Envelope
		if envelope, wrapped = wire.ReadEnvelope(payload.TrimBOM(body)); wrapped {
			event = envelope.Unwrap(m, func(string) bool { return false }).Body
		}
	}
	checked, err := inbound.Validate(message, event)
	if err != nil {
		return err
	}
	if !wrapped {
		m.Body = checked
	}
	wire.Encrypt(m, message.Keyring)
	return nil
}

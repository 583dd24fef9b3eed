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
// If the letter is in an envelope, the body must be the whole envelope, as [Decrypt] returns it.
// Its error is a [*problem.Error].
func Mend(routes *model.Routes, sub *model.Subscription, m *wire.Message, body []byte) error {
	original, _ := Decrypt(routes, sub, m) // one that cannot be read has no envelope to lose
	m.Body, m.ContentEncoding = body, ""
	message := outbound.Identify(routes, sub, m)
	if message == nil {
		return problem.New(problem.InvalidField, "the dead letter is none of subscription %s's messages, so its body cannot be checked; add its type to the routes", sub.Name)
	}
	event, wrapped := unwrap(message, m, body)
	if _, wasWrapped := unwrap(message, m, original); wasWrapped && !wrapped {
		return problem.New(problem.InvalidField, "the dead letter is in an envelope, so the mended body must be one too; start from the decrypted body, and edit its message")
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

func unwrap(message *model.Message, m *wire.Message, body []byte) (event []byte, wrapped bool) {
	text := payload.TrimBOM(body)
	envelope, wrapped := wire.ReadEnvelope(text)
	if message.Format != model.Envelope || !wrapped || !payload.Valid(text) {
		return body, false
	}
	return envelope.Unwrap(m, func(string) bool { return false }).Body, true
}

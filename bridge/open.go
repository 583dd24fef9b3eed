package bridge

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/wire"
)

// opened is a message that has been recognised and decrypted.
type opened struct {
	*wire.Message
	message *config.Message
	body    []byte
}

// openFault says why a message cannot be delivered at all.
type openFault struct {
	cause wire.Cause
	code  string
}

// open recognises and decrypts a message. Its configuration, never its bytes,
// says whether it is a frame, so plaintext cannot pass for an encrypted message.
func (s *subscription) open(m *wire.Message) (*opened, *openFault) {
	message := s.identify(m)
	if message == nil {
		return nil, &openFault{wire.DeserializeFailure, "UNKNOWN_MESSAGE"}
	}
	body := m.Body
	if message.Keyring != nil {
		var err error
		if body, err = message.Keyring.Decrypt(body); err != nil {
			return nil, &openFault{wire.DecryptFailure, err.Error()}
		}
	}
	if message.Content == config.JSON {
		if body = trimBOM(body); !json.Valid(body) {
			return nil, &openFault{wire.DeserializeFailure, "INVALID_JSON"}
		}
	}
	return &opened{Message: m, message: message, body: body}, nil
}

// identify returns which of the subscription's messages m is, or nil.
func (s *subscription) identify(m *wire.Message) *config.Message {
	types := m.Types()
	if message := cmp.Or(s.bridge.byType[types[0]], s.bridge.byType[types[1]]); message != nil {
		if !slices.Contains(s.Messages, message) {
			return nil
		}
		return message
	}
	if message := byAddress(s.Messages, m); message != nil {
		return message
	}
	if types == [2]string{} && len(s.Messages) == 1 {
		return s.Messages[0]
	}
	return nil
}

// byAddress returns the one message that is published as m was. A fixed routing
// key beats one with placeholders.
func byAddress(messages []*config.Message, m *wire.Message) *config.Message {
	exchange, routingKey := m.Origin()
	var fixed, templated []*config.Message
	for _, message := range messages {
		switch {
		case string(message.Exchange) != exchange || !message.RoutingKey.Keys().Matches(routingKey):
		case len(message.RoutingKey.Refs()) == 0:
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

// ensureID gives an id to a message from a program that sets none. Copies keep it.
func ensureID(m *wire.Message) {
	if m.ID != "" {
		return
	}
	if m.ID = m.Headers.Get(wire.HeaderMessageID); m.ID == "" || wire.CheckShort(m.ID) != nil {
		m.ID = newID()
	}
}

// webhookID is the message's id, or a stand-in for one that HTTP would alter or refuse.
func (in *opened) webhookID() string {
	if wire.CheckShort(in.ID) != nil || strings.TrimSpace(in.ID) != in.ID {
		return uuid.NewSHA1(uuid.NameSpaceOID, []byte(in.ID)).String()
	}
	return in.ID
}

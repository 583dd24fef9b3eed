package wire

import (
	"bytes"
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Wrap puts m's JSON body into Vulthil's envelope, with m's ids and the named headers.
func (m *Message) Wrap(listed []string) {
	envelope := append(make([]byte, 0, len(m.Body)+512), '{')
	for _, member := range [][2]string{
		{"messageId", m.ID},
		{"correlationId", m.CorrelationID},
		{"conversationId", m.Headers.Get(HeaderConversationID)},
		{"initiatorId", m.Headers.Get(HeaderCausationID)},
		{"messageType", m.Type},
		{"sentTime", m.Timestamp.UTC().Format(time.RFC3339Nano)},
	} {
		if member[1] != "" {
			envelope = appendMember(envelope, member[0], member[1])
		}
	}
	headers := Headers{}
	for _, name := range listed {
		headers.Set(name, m.Headers.Get(name))
	}
	envelope = append(appendMember(envelope, "headers", headers), `,"message":`...)
	m.Body = append(append(envelope, bytes.TrimSpace(m.Body)...), '}')
}

// Envelope is the members of an envelope.
type Envelope map[string]gjson.Result

// ReadEnvelope reports false for a body that is not in an envelope.
func ReadEnvelope(body []byte) (Envelope, bool) {
	envelope := Envelope(gjson.ParseBytes(body).Map())
	if envelope.Type() == "" || !envelope["message"].Exists() {
		return nil, false
	}
	return envelope, true
}

// Type names the message inside.
func (e Envelope) Type() string { return e["messageType"].Str }

// Over returns the message inside, with the named headers. What the envelope
// does not say comes from m, which carried it.
func (e Envelope) Over(m *Message, listed []string) Message {
	inner := *m
	inner.Type, inner.Body, inner.Headers = e.Type(), []byte(e["message"].Raw), maps.Clone(m.Headers)
	inner.ID = cmp.Or(e["messageId"].Str, m.ID)
	inner.CorrelationID = cmp.Or(e["correlationId"].Str, m.CorrelationID)
	inner.Headers.Set(HeaderConversationID, e["conversationId"].Str)
	inner.Headers.Set(HeaderCausationID, e["initiatorId"].Str)
	e["headers"].ForEach(func(key, value gjson.Result) bool {
		for _, name := range listed {
			if strings.EqualFold(name, key.Str) && value.Type != gjson.Null {
				inner.Headers.Set(name, asText(value))
			}
		}
		return true
	})
	return inner
}

func asText(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

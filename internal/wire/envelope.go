package wire

import (
	"bytes"
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Wrapping is what [Message.Wrap] puts into an envelope besides the message's body and ids.
type Wrapping struct {
	Headers      []string // the names of the message's headers to copy into the envelope
	RequestID    string
	FaultAddress string
}

// Wrap puts m's JSON body into Vulthil's envelope.
func (m *Message) Wrap(with Wrapping) {
	envelope := append(make([]byte, 0, len(m.Body)+512), '{')
	for _, member := range [][2]string{
		{"messageId", m.ID},
		{"correlationId", m.CorrelationID},
		{"conversationId", m.Headers.Get(HeaderConversationID)},
		{"initiatorId", m.Headers.Get(HeaderCausationID)},
		{"requestId", with.RequestID},
		{"faultAddress", with.FaultAddress},
		{"messageType", m.Type},
		{"sentTime", m.Timestamp.UTC().Format(time.RFC3339Nano)},
	} {
		if member[1] != "" {
			envelope = appendMember(envelope, member[0], member[1])
		}
	}
	headers := Headers{}
	for _, name := range with.Headers {
		headers.Set(name, m.Headers.Get(name))
	}
	envelope = append(appendMember(envelope, "headers", headers), `,"message":`...)
	m.Body, m.ContentType = append(append(envelope, bytes.TrimSpace(m.Body)...), '}'), JSON
}

// Envelope is a parsed envelope: its JSON members by name.
type Envelope map[string]gjson.Result

// ReadEnvelope reports false for a body that is not in an envelope.
func ReadEnvelope(body []byte) (Envelope, bool) {
	envelope := Envelope(gjson.ParseBytes(body).Map())
	if len(envelope.Types()) == 0 || !envelope["message"].Exists() {
		return nil, false
	}
	return envelope, true
}

// Types names the message inside. MassTransit lists its base types and interfaces too.
func (e Envelope) Types() (names []string) {
	for _, name := range e["messageType"].Array() { // of which a single value is the only item
		if name.Str != "" {
			names = append(names, name.Str)
		}
	}
	return names
}

// RequestID is "" unless the message inside is a request or a reply.
func (e Envelope) RequestID() string { return e["requestId"].Str }

// Expiration is an enveloped request's deadline, or zero.
func (e Envelope) Expiration() time.Time { return e["expirationTime"].Time() }

// FaultQueue returns the queue that the envelope names for its faults, or "".
func (e Envelope) FaultQueue() string {
	address, err := url.Parse(e["faultAddress"].Str)
	if err != nil || !slices.Contains([]string{"queue", "amqp", "amqps", "rabbitmq"}, address.Scheme) {
		return ""
	}
	queue, _ := url.PathUnescape(address.Opaque) // a bad escape names no queue
	queue = cmp.Or(queue, strings.TrimPrefix(address.Path, "/"))
	if CheckShort(queue) != nil {
		return ""
	}
	return queue
}

// Unwrap returns the message inside the envelope, with those of the envelope's headers that
// are wanted, by their names in lower case.
// What the envelope does not say comes from m, which carried it.
func (e Envelope) Unwrap(m *Message, wanted func(header string) bool) Message {
	inner := *m
	inner.Type, inner.Body, inner.Headers = e.Types()[0], []byte(e["message"].Raw), maps.Clone(m.Headers)
	inner.ID = cmp.Or(e["messageId"].Str, m.ID)
	inner.CorrelationID = cmp.Or(e["correlationId"].Str, m.CorrelationID)
	if m.Timestamp.IsZero() {
		inner.Timestamp = e["sentTime"].Time()
	}
	inner.Headers.Set(HeaderConversationID, e["conversationId"].Str)
	inner.Headers.Set(HeaderCausationID, e["initiatorId"].Str)
	e["headers"].ForEach(func(key, value gjson.Result) bool {
		if name := strings.ToLower(key.Str); wanted(name) && value.Type != gjson.Null {
			inner.Headers.Set(name, asText(value))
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

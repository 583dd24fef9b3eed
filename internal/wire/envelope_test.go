package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestWrap(t *testing.T) {
	const body = `{"n": 9007199254740993123, "s": "<\u00e9>"}`
	const always = `"messageId":"m","messageType":"urn:message:A:B","sentTime":"2026-01-02T03:04:05Z","message":` + body
	for want, m := range map[string]Message{
		`{` + always + `,"headers":{}}`: {},
		`{` + always + `,"correlationId":"c\"","conversationId":"v","initiatorId":"i","headers":{"x-tenant":"t"}}`: {
			CorrelationID: `c"`,
			Headers:       Headers{HeaderConversationID: "v", HeaderCausationID: "i", "x-tenant": "t", "x-unlisted": "u"},
		},
	} {
		m.ID, m.Type, m.Body = "m", "urn:message:A:B", []byte(body+"\n")
		m.Timestamp = time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))
		m.Wrap(Wrapping{Headers: []string{"x-tenant", "x-absent"}})
		if !reflect.DeepEqual(members(t, m.Body), members(t, []byte(want))) {
			t.Errorf("got  %s\nwant %s", m.Body, want)
		}
	}
}

func members(t *testing.T, object []byte) (raw map[string]json.RawMessage) {
	if err := json.Unmarshal(object, &raw); err != nil {
		t.Fatalf("%s: %v", object, err)
	}
	return raw
}

func TestBareBodiesAreNotEnvelopes(t *testing.T) {
	for _, body := range []string{"", "null", `["messageType","message"]`, `{"message":{}}`, `{"messageType":"a"}`, `{"messageType":1,"message":{}}`} {
		if got, ok := ReadEnvelope([]byte(body)); ok {
			t.Errorf("%s was read as %v", body, got)
		}
	}
}

func TestEnvelopeOverItsCarrier(t *testing.T) {
	carrier := func() *Message {
		return &Message{ID: "outer", Type: "outer", CorrelationID: "outer", Headers: Headers{HeaderCausationID: "outer", "x-null": "outer"}}
	}
	for body, want := range map[string]Message{
		`{"messageType":"t","message":null,"messageId":null}`: {
			ID: "outer", Type: "t", CorrelationID: "outer", Headers: carrier().Headers, Body: []byte("null"),
		},
		`{"message": {"n": 1.10}, "messageType":"t", "messageId":"m", "correlationId":"c", "conversationId":"v", "initiatorId":"i",
		  "headers": {"X-Text":"\u00e9", "x-number":9007199254740993123, "x-flag":true, "x-null":null, "x-unlisted":"u"}}`: {
			ID: "m", Type: "t", CorrelationID: "c", Body: []byte(`{"n": 1.10}`),
			Headers: Headers{
				HeaderConversationID: "v", HeaderCausationID: "i",
				"x-text": "é", "x-number": "9007199254740993123", "x-flag": "true", "x-null": "outer",
			},
		},
	} {
		envelope, ok := ReadEnvelope([]byte(body))
		outer := carrier()
		if got := envelope.Unwrap(outer, only("x-text", "x-number", "x-flag", "x-null")); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v, %t\nwant %+v", got, ok, want)
		}
		if !reflect.DeepEqual(outer, carrier()) {
			t.Error("the carrier changed, but retries and dead letters publish it again")
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add([]byte(`{"messageType":"t","message":[1],"faultAddress":"queue:q","headers":{"H":1},"expirationTime":"x"}`), "a\"b")
	f.Fuzz(func(t *testing.T, body []byte, text string) {
		carrier := Message{Headers: Headers{}}
		if envelope, ok := ReadEnvelope(body); ok {
			envelope.Expiration()
			if envelope.Unwrap(&carrier, only("h")).Type == "" || CheckShort(envelope.FaultQueue()) != nil {
				t.Error("the envelope has no type, or names a queue that AMQP refuses")
			}
		}
		if !json.Valid(body) || CheckShort(text) != nil {
			return
		}
		m := Message{ID: text, Type: "t", Headers: Headers{}, Body: body}
		m.Wrap(Wrapping{})
		envelope, _ := ReadEnvelope(m.Body)
		if inner := envelope.Unwrap(&carrier, only()); inner.ID != text || !bytes.Equal(inner.Body, bytes.TrimSpace(body)) {
			t.Errorf("%s opens as %q with the id %q", m.Body, inner.Body, inner.ID)
		}
	})
}

func only(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

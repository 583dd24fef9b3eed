package wire

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestFaultType(t *testing.T) {
	longest := strings.Repeat("t", 255-len("Fault<>"))
	for failed, want := range map[string]string{"urn:message:A:B": "Fault<urn:message:A:B>", longest: "Fault<" + longest + ">", longest + "t": ""} {
		if got := FaultType(failed); got != want {
			t.Errorf("%s: got %q, want %q", failed, got, want)
		}
	}
}

func envelopeWith(more string) Envelope {
	envelope, _ := ReadEnvelope([]byte(`{"messageType":"t","message":{},` + more + `}`))
	return envelope
}

func TestFaultEncode(t *testing.T) {
	const always = `"ExceptionType":"RETRIES_EXHAUSTED","ExceptionMessage":"HTTP_500","StackTrace":null,"FaultedAt":"2026-01-02T03:04:05Z","Subscription":"billing"`
	const payload = `{"n":9007199254740993123,"s":"<é>"}`
	bare := Message{ID: "m", RoutingKey: "key"}
	retried := Message{ID: "m", CorrelationID: "c", RoutingKey: "tier", Headers: Headers{HeaderRoutingKey: "key", HeaderConversationID: "v", HeaderCausationID: "i"}}
	envelope := envelopeWith(`"requestId":"r","sourceAddress":"queue:s","destinationAddress":"queue:d","responseAddress":"queue:r","faultAddress":"queue:f"`)
	for want, fault := range map[string]Fault{
		`"Message":null,"OriginalContext":{"MessageId":"m","RequestId":null,"CorrelationId":null,"ConversationId":null,"InitiatorId":null,` +
			`"SourceAddress":null,"DestinationAddress":null,"ResponseAddress":null,"FaultAddress":null,"RoutingKey":"key","RetryCount":0}`: {
			OriginalContext: bare.FaultContext(nil, 0),
		},
		`"Message":` + payload + `,"OriginalContext":{"MessageId":"m","RequestId":"r","CorrelationId":"c","ConversationId":"v","InitiatorId":"i",` +
			`"SourceAddress":"queue:s","DestinationAddress":"queue:d","ResponseAddress":"queue:r","FaultAddress":"queue:f","RoutingKey":"key","RetryCount":2}`: {
			Message: json.RawMessage(payload), OriginalContext: retried.FaultContext(envelope, 3),
		},
	} {
		fault.ExceptionType, fault.ExceptionMessage, fault.Subscription = RetriesExhausted, "HTTP_500", "billing"
		fault.FaultedAt = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		want = "{" + want + "," + always + "}"
		if got := fault.Encode(); !reflect.DeepEqual(members(t, got), members(t, []byte(want))) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestFaultQueue(t *testing.T) {
	for address, want := range map[string]string{
		`"queue:faults"`:                           "faults",
		`"amqp://broker.invalid/faults"`:           "faults",
		`"amqps://u:p@broker.invalid:5671/a%20b"`:  "a b",
		`"rabbitmq://broker.invalid/faults?x=1"`:   "faults",
		`"amqp://broker.invalid"`:                  "",
		`"queue:"`:                                 "",
		`"queue:a\nb"`:                             "",
		`"queue:` + strings.Repeat("q", 256) + `"`: "",
		`null`: "",
		`7`:    "",
	} {
		if got := envelopeWith(`"faultAddress":` + address).FaultQueue(); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

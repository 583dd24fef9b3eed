package wire

import (
	"reflect"
	"testing"
	"time"
)

func TestMakeRequest(t *testing.T) {
	deadline := time.UnixMilli(1_800_000_000_123)
	for _, business := range []string{"order-7", ""} {
		m := Message{CorrelationID: business, Headers: Headers{}}
		m.MakeRequest("request", deadline)
		if m.CorrelationID != "request" || m.BusinessCorrelationID() != business {
			t.Errorf("got the ids %q and %q, want the request's and %q", m.CorrelationID, m.BusinessCorrelationID(), business)
		}
		if got := m.Deadline(); !got.Equal(deadline) {
			t.Errorf("got the deadline %s, want %s", got, deadline)
		}
	}
}

func TestRequestOfAnotherProgram(t *testing.T) {
	m := Message{CorrelationID: "own"}
	if !m.Deadline().IsZero() || m.BusinessCorrelationID() != "own" {
		t.Errorf("got a deadline: %s, and the correlation id %q", m.Deadline(), m.BusinessCorrelationID())
	}
	m.Headers = Headers{"hopgate-deadline": "soon"}
	if got := m.Deadline(); !got.IsZero() {
		t.Errorf("a word was read as the deadline %s", got)
	}
}

func TestStatus(t *testing.T) {
	for _, c := range []struct {
		kind         string
		stated, want int
	}{{"Quote", 0, 200}, {"Quote", 404, 404}, {"urn:message:Vulthil:RpcFault", 0, 500}, {"urn:message:Vulthil:RpcFault", 504, 504}} {
		m := Message{Type: c.kind, Headers: Headers{}}
		if c.stated != 0 {
			m.SetStatus(c.stated)
		}
		if got := m.Status(); got != c.want {
			t.Errorf("%s stating %d: got %d, want %d", c.kind, c.stated, got, c.want)
		}
	}
}

func TestRPCFaultBody(t *testing.T) {
	const want = `{"message":"TIMEOUT","exceptionType":"HANDLER_EXCEPTION","stackTrace":null,"faultedAt":"2026-01-02T03:04:05Z"}`
	got := RPCFaultBody(Failure{Cause: HandlerException, Code: "TIMEOUT"}, time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600)))
	if !reflect.DeepEqual(members(t, got), members(t, []byte(want))) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

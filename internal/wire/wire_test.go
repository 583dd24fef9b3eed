package wire

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

func death(queue, reason string, count any) Headers {
	return Headers{"queue": queue, "reason": reason, "count": count}
}

func TestAttempts(t *testing.T) {
	history := []any{death("q.retry.0", "expired", int64(2)), death("q", "maxlen", int64(9)), death("q", "rejected", int32(1))}
	elsewhere := []any{death("delay", "expired", int64(1)), death("q", "expired", int64(1)), death("other", "rejected", int64(1))}
	for name, c := range map[string]struct {
		headers Headers
		want    int
	}{
		"no headers":              {nil, 0},
		"expired and rejected":    {Headers{"x-death": history}, 3},
		"deaths in other places":  {Headers{"x-death": elsewhere}, 0},
		"x-death is larger":       {Headers{"x-death": history, "hopgate-attempts": int64(2)}, 3},
		"our own count is larger": {Headers{"x-death": history, "hopgate-attempts": int8(5)}, 5},
		"a count as text":         {Headers{"hopgate-attempts": []byte("4")}, 4},
		"a huge count":            {Headers{"hopgate-attempts": int64(math.MaxInt64)}, math.MaxInt32},
		"nonsense":                {Headers{"x-death": []any{"x", death("q.retry.0", "expired", -7)}, "hopgate-attempts": "many"}, 0},
	} {
		if got := (&Message{Headers: c.headers}).Attempts("q"); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOrigin(t *testing.T) {
	newestFirst := []any{
		Headers{"exchange": "q.retry.0", "routing-keys": []any{""}},
		Headers{"exchange": "oldest", "routing-keys": []any{"key", "cc"}},
	}
	for want, headers := range map[string]Headers{
		"current/key": nil,
		"oldest/key":  {"x-death": newestFirst},
		"noted/key":   {"x-death": newestFirst, "hopgate-exchange": "noted", "hopgate-routing-key": "key"},
		"/queue":      {"hopgate-routing-key": "queue"}, // the default exchange
	} {
		exchange, key := (&Message{Exchange: "current", RoutingKey: "key", Headers: headers}).Origin()
		if got := exchange + "/" + key; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRetryThenDeadLetter(t *testing.T) {
	check := func(got *Message, want Message) {
		t.Helper()
		if !reflect.DeepEqual(*got, want) {
			t.Errorf("got  %+v\nwant %+v", *got, want)
		}
	}
	body, now := []byte("frame"), time.Date(2030, 1, 2, 4, 0, 0, 0, time.FixedZone("", 3600))
	delivered := func() Message {
		return Message{Exchange: "orders", RoutingKey: "order.eu", ID: "id", Body: body, Headers: Headers{
			"x-tenant": "acme", "CC": []any{"elsewhere"}, "x-death": []any{}, "x-first-death-queue": "q",
			"x-last-death-queue": "q", "x-delivery-count": 2, "x-d2-failure-reason": "{}",
		}}
	}
	original := delivered()

	retry := original.RetryCopy("q.retry.0", time.Second, 1, "HTTP_503", now)
	due := retry.Headers.Time(HeaderRetryAt)
	assert.Equal(t, "it is due within the wait", !due.IsZero() && time.Until(due) <= time.Second, true)
	want := Message{isCopy: true, Exchange: "q.retry.0", ID: "id", Body: body, Expiration: time.Second, Headers: Headers{
		"x-tenant": "acme", "hopgate-attempts": int64(1), "hopgate-exchange": "orders", "hopgate-routing-key": "order.eu",
		"hopgate-first-failed-at": "2030-01-02T03:00:00.000Z", "hopgate-failed-at": "2030-01-02T03:00:00.000Z",
		"hopgate-retry-code": "HTTP_503", "hopgate-retry-at": due.Format(timeFormat),
	}}
	check(retry, want)
	check(&original, delivered())

	dead := retry.DeadCopy("q.dlx", Failure{Cause: RetriesExhausted, Code: "HTTP_503", Attempts: 2, NackedBy: "gateway"}, now.Add(time.Minute), now.Add(time.Minute))
	want.Exchange, want.Expiration = "q.dlx", 0
	delete(want.Headers, "hopgate-retry-code")
	delete(want.Headers, "hopgate-retry-at")
	want.Headers["hopgate-attempts"] = int64(2)
	want.Headers["hopgate-failed-at"] = "2030-01-02T03:01:00.000Z"
	want.Headers["x-d2-failure-reason"] = `{"cause":"RETRIES_EXHAUSTED","errorCode":"HTTP_503","attemptCount":2,"nackedBy":"gateway"}`
	check(dead, want)
}

// An expiration of 0 means none, and so the tier's whole delay.
func TestRetryWithoutAWaitStillExpires(t *testing.T) {
	if got := new(Message).RetryCopy("tier", 0, 1, "", time.Time{}).Expiration; got != time.Millisecond {
		t.Errorf("got %s, want 1ms", got)
	}
}

func TestCopyShedsTheLargestHeaders(t *testing.T) {
	m := Message{Headers: Headers{"small": "x", "large": make([]byte, 40<<10), "largest": []any{Headers{"a": strings.Repeat("x", 60<<10)}}}}
	got := m.DeadCopy("q.dlx", Failure{}, time.Time{}, time.Time{}).Headers
	if got["small"] == nil || got["large"] == nil || got["largest"] != nil {
		t.Errorf("kept %v, want only the largest gone", got.Keys())
	}
}

func TestCheckShort(t *testing.T) {
	for text, ok := range map[string]bool{
		"": true, "clé 鍵": true, strings.Repeat("x", 255): true,
		strings.Repeat("é", 128): false, "a\nb": false, "\xff": false,
	} {
		if err := CheckShort(text); (err == nil) != ok {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestFind(t *testing.T) {
	headers := Headers{"x-both": "exact", "X-Both": "other", "X-Tenant": []byte("t"), "X-COUNT": int16(7), "X-Table": Headers{"a": "b"}}
	for name, want := range map[string]string{"x-both": "exact", "x-tenant": "t", "x-count": "7", "x-table": "", "x-absent": ""} {
		if got := headers.Find(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

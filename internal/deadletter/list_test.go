package deadletter_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

func TestListSelects(t *testing.T) {
	for name, c := range map[string]struct {
		selection deadletter.Selection
		want      string
	}{
		"no condition":       {deadletter.Selection{}, "a b c d"},
		"ids":                {deadletter.Selection{IDs: []string{"d", "b", "z"}}, "b d"},
		"a cause":            {deadletter.Selection{Cause: "RETRIES_EXHAUSTED"}, "a c d"},
		"a code in any case": {deadletter.Selection{Code: "http_500"}, "a d"},
		"since":              {deadletter.Selection{Since: model.Since{Time: at(10)}}, "c d"},
		"until":              {deadletter.Selection{Until: at(10)}, "a b"},
		"a limit on matches": {deadletter.Selection{Cause: "RETRIES_EXHAUSTED", Limit: 2}, "a c"},
		"all must hold":      {deadletter.Selection{Code: "HTTP_500", Since: model.Since{Time: at(9)}}, "d"},
		"no match":           {deadletter.Selection{Code: "HTTP_5"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fourLetters()...)
			var ids []string
			for _, letter := range r.list(c.selection) {
				ids = append(ids, letter.ID)
			}
			assert.Equal(t, "listed", strings.Join(ids, " "), c.want)
			r.want("a b c d", "")
		})
	}
}

func TestListDescribes(t *testing.T) {
	expired := wire.Headers{"x-death": []any{wire.Headers{"reason": "expired", "count": int64(1), "time": at(5), "exchange": "orders", "routing-keys": []any{"order.us"}}}}
	for name, c := range map[string]struct {
		message *wire.Message
		want    deadletter.Letter
	}{
		"the gateway's": {letter("a", wire.RetriesExhausted, "HTTP_500", 8), deadletter.Letter{
			ID: "a", Type: "order.created", Exchange: "orders", RoutingKey: "order.eu", Size: 9,
			Cause: "RETRIES_EXHAUSTED", Code: "HTTP_500", Attempts: 3, PublishedAt: at(1), FirstFailedAt: at(2), FailedAt: at(8),
		}},
		"the broker's": {&wire.Message{Exchange: "billing.dlx", ID: "b", Headers: expired}, deadletter.Letter{
			ID: "b", Exchange: "orders", RoutingKey: "order.us", Cause: "BROKER", Code: "EXPIRED", FailedAt: at(5),
		}},
		"without an id, and with milliseconds for seconds": {&wire.Message{Exchange: "billing.dlx", Body: []byte("abc"), Timestamp: time.Unix(at(1).UnixMilli(), 0)}, deadletter.Letter{
			ID: "sha256-ba7816bf8f01cfea414140de", Exchange: "billing.dlx", Size: 3, Cause: "BROKER", Code: "UNKNOWN",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got := newRig(t, c.message).list(deadletter.Selection{})[0]
			c.want.Fingerprint = got.Fingerprint
			assert.Equal(t, "letter", got, c.want)
		})
	}
}

func TestListStopsAtItsCallersError(t *testing.T) {
	r, brokenPipe, calls := newRig(t, fourLetters()...), errors.New("broken pipe"), 0
	_, err := r.List(t.Context(), deadletter.Selection{}, func(deadletter.Letter) error {
		calls++
		return brokenPipe
	})
	assert.Equal(t, "error", err, brokenPipe)
	assert.Equal(t, "calls", calls, 1)
	r.want("a b c d", "")
}

func TestShow(t *testing.T) {
	r := newRig(t)
	keyring := r.Routes.Messages["order.created"].Keyring
	for id, body := range map[string][]byte{"text": keyring.Encrypt([]byte("hello")), "bytes": keyring.Encrypt([]byte{0xff}), "clear": []byte("{}")} {
		m := letter(id, wire.RetriesExhausted, "HTTP_500", 8)
		m.Body = body
		r.add(m)
	}
	for name, c := range map[string]struct {
		id          string
		decrypt     bool
		text, bytes string
		undecodable bool
	}{
		"not asked to decrypt": {id: "text"},
		"text":                 {id: "text", decrypt: true, text: "hello"},
		"not UTF-8":            {id: "bytes", decrypt: true, bytes: "\xff"},
		"not encrypted":        {id: "clear", decrypt: true, undecodable: true},
	} {
		t.Run(name, func(t *testing.T) {
			detail, err := r.Show(t.Context(), deadletter.Selection{IDs: []string{c.id}}, c.decrypt)
			assert.NoError(t, err)
			assert.Equal(t, "id", detail.ID, c.id)
			assert.Equal(t, "attempts header", detail.Headers["hopgate-attempts"], "3")
			assert.Equal(t, "body", detail.Body, c.text)
			assert.Equal(t, "body in bytes", string(detail.BodyBase64), c.bytes)
			assert.Equal(t, "undecodable", detail.Undecodable != "", c.undecodable)
		})
	}
	_, err := r.Show(t.Context(), deadletter.Selection{IDs: []string{"z"}}, false)
	assert.Equal(t, "error for an unknown id", err, deadletter.ErrNotFound)
	assert.Equal(t, "letters left", len(r.messages("billing.dlq")), 3)
}

func TestMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, want := range map[string]time.Time{
			"90m":                       time.Now().Add(-90 * time.Minute),
			"2026-01-31T09:00:00+01:00": at(8),
			"-1h":                       {},
			"yesterday":                 {},
		} {
			var got model.Since
			err := got.UnmarshalText([]byte(text))
			if !got.Time.Equal(want) || (err != nil) != want.IsZero() {
				t.Errorf("%s gives %v, %v; want %v", text, got.Time, err, want)
			}
		}
	})
}

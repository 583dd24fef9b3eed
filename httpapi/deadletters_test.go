package httpapi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

const deadLetters = "/api/subscriptions/billing/dead-letters"

func order(id string) wire.Message { return wire.Message{ID: id, Type: "order.created"} }

func (g *gateway) addDeadLetter(t *testing.T, m wire.Message, code string) {
	t.Helper()
	dead := m.DeadCopy("billing.dlx", wire.Failure{Cause: wire.RetriesExhausted, Code: code}, time.Now(), time.Now())
	assert.Equal(t, "error on a dead letter", g.broker.Broker.Publish(t.Context(), dead)[0], nil)
}

func withThreeDeadLetters(t *testing.T) *gateway {
	g := newGateway(t, orders)
	g.addDeadLetter(t, order("a"), "TIMEOUT")
	g.addDeadLetter(t, order("b"), "HTTP_500")
	g.addDeadLetter(t, order("c"), "HTTP_500")
	return g
}

type listing struct {
	Total  int
	Groups []struct {
		Code  string
		Count int
	}
	Letters []struct{ ID string }
}

func (g *gateway) list(t *testing.T, query string) listing {
	t.Helper()
	return decode[listing](t, send(g.admin, "GET "+deadLetters+query, "", nil).want(t, 200, ""))
}

func (l listing) ids() string {
	var ids []string
	for _, letter := range l.Letters {
		ids = append(ids, letter.ID)
	}
	return strings.Join(ids, " ")
}

func TestListDeadLetters(t *testing.T) {
	g := withThreeDeadLetters(t)
	for query, want := range map[string]struct {
		total       int
		ids, groups string
	}{
		"":                            {3, "a b c", "[{HTTP_500 2} {TIMEOUT 1}]"},
		"?limit=1":                    {3, "a", "[{HTTP_500 2} {TIMEOUT 1}]"},
		"?limit=0":                    {3, "", "[{HTTP_500 2} {TIMEOUT 1}]"},
		"?code=HTTP_500&since=1h":     {2, "b c", "[{HTTP_500 2}]"},
		"?id=a&id=c":                  {2, "a c", "[{TIMEOUT 1} {HTTP_500 1}]"},
		"?cause=DECRYPT_FAILURE":      {0, "", "[]"},
		"?since=2999-01-01T00:00:00Z": {0, "", "[]"},
	} {
		t.Run(query, func(t *testing.T) {
			found := g.list(t, query)
			assert.Equal(t, "total", found.Total, want.total)
			assert.Equal(t, "letters", found.ids(), want.ids)
			assert.Equal(t, "groups", fmt.Sprint(found.Groups), want.groups)
		})
	}
}

func TestADeadLetterIsDecryptedOnlyOnRequest(t *testing.T) {
	const event = `{"card": "4242-4242"}`
	g := newGateway(t, orders)
	id := decode[result](t, send(g.api, publishOrder, event, nil).want(t, 202, "")).ID
	g.addDeadLetter(t, *g.broker.taken[0], "HTTP_500")
	body := func(query string) string {
		return decode[struct{ Body string }](t, send(g.admin, "GET "+deadLetters+"/show?id="+id+query, "", nil).want(t, 200, "")).Body
	}
	assert.Equal(t, "body", body(""), "")
	assert.Equal(t, "decrypted body", body("&decrypt=true"), event)
	assert.Equal(t, "decrypts in the log", strings.Count(g.log.String(), "an operator decrypted"), 1)
	assert.Equal(t, "the log has the body", strings.Contains(g.log.String(), "4242-4242"), false)
}

func TestReplayAndPurge(t *testing.T) {
	for name, c := range map[string]struct {
		action, body string
		done, copies int
		left, logged string
	}{
		"replay":    {"/replay", `{"code": "HTTP_500"}`, 2, 2, "a", "an operator replayed"},
		"purge":     {"/purge", `{"ids": ["b"]}`, 1, 0, "a c", "an operator purged"},
		"a dry run": {"/purge", `{"all": true, "dry_run": true}`, 3, 0, "a b c", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := withThreeDeadLetters(t)
			a := send(g.admin, "POST "+deadLetters+c.action, c.body, nil).want(t, 200, "")
			assert.Equal(t, "done", decode[struct{ Done int }](t, a).Done, c.done)
			replays := slices.DeleteFunc(g.broker.taken, func(m *wire.Message) bool { return m.RoutingKey != "billing" })
			assert.Equal(t, "copies", len(replays), c.copies)
			assert.Equal(t, "left", g.list(t, "").ids(), c.left)
			assert.Equal(t, "logged", g.log.Len() > 0, c.logged != "")
			assert.Contains(t, "the log", g.log.String(), c.logged)
		})
	}
}

func TestARefusedCallChangesNoDeadLetter(t *testing.T) {
	const purge = "POST " + deadLetters + "/purge"
	for name, c := range map[string]struct {
		route, body string
		status      int
		code        string
	}{
		"no such subscription": {"POST /api/subscriptions/nobody/dead-letters/purge", `{"all": true}`, 404, "not_found"},
		"no such letter":       {"GET " + deadLetters + "/show?id=z", "", 404, "not_found"},
		"a bad time":           {"GET " + deadLetters + "?since=yesterday", "", 400, "invalid_query"},
		"too high a limit":     {"GET " + deadLetters + "?limit=1001", "", 400, "invalid_query"},
		"no body":              {purge, "", 400, "invalid_json"},
		"a misspelt condition": {purge, `{"since": "1h", "cdoe": "TIMEOUT"}`, 400, "invalid_json"},
		"a negative limit":     {purge, `{"since": "1h", "limit": -1}`, 400, "invalid_json"},
		"no selection":         {purge, `{}`, 422, "invalid_field"},
		"an empty list of ids": {purge, `{"since": "1h", "ids": []}`, 422, "invalid_field"},
	} {
		t.Run(name, func(t *testing.T) {
			g := withThreeDeadLetters(t)
			send(g.admin, c.route, c.body, nil).want(t, c.status, c.code)
			assert.Equal(t, "left", g.list(t, "").ids(), "a b c")
		})
	}
}

func TestDeadLettersWhenTheBrokerFails(t *testing.T) {
	g := withThreeDeadLetters(t)
	g.broker.errs = []error{nil, bridge.ErrRejected, bridge.ErrRejected}
	send(g.admin, "POST "+deadLetters+"/replay", `{"all": true}`, nil).want(t, 503, "broker_unavailable")
	assert.Equal(t, "left", g.list(t, "").ids(), "b c")
	assert.Contains(t, "the log", g.log.String(), "count=1")

	g.broker.down = bridge.ErrUnavailable
	send(g.admin, "GET "+deadLetters, "", nil).want(t, 503, "broker_unavailable")
}

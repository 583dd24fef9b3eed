package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/test/assert"
)

type listing struct {
	Total   int
	Next    string
	AsOf    time.Time `json:"as_of"`
	Letters []deadletter.Letter
}

// lists waits until a listing has a total.
func (g *gateway) lists(path string, total int) (found listing) {
	g.t.Helper()
	assert.Eventually(g.t, fmt.Sprint(path, " has ", total), func() bool {
		found = listing{}
		assert.NoError(g.t, json.Unmarshal(g.onAdmin().get("/api/subscriptions/billing/"+path).body, &found))
		return found.Total == total
	})
	return found
}

func TestRetriesAreListedAndHastened(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.body == "0" {
				w.WriteHeader(http.StatusRequestTimeout)
			} else {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		g := w.start(orders + "policies: {default: {tiers: [1h, 2h], max_attempts: 5}}")
		ids := g.fill(3, numbered)
		w.hook.awaitAll(ids)
		g.lists("retries", 3)
		waiting := g.lists("retries?code=HTTP_408", 1).Letters[0]
		assert.Equal(t, "the one with that code", fmt.Sprint(waiting.ID, waiting.Attempts, time.Until(waiting.RetryAt) > 30*time.Minute), fmt.Sprint(ids[0], 1, true))
		assert.Eventually(t, "the status shows trouble", func() bool { return g.subscription("billing").Trouble != nil })

		contains(t, string(g.operate("retries/now", `{"all": true, "dry_run": true}`).body), `"done":3`)
		contains(t, string(g.operate("retries/now", `{"code": "HTTP_408"}`).body), `"done":1`)
		assert.Equal(t, "the attempt", w.hook.next().attempt(), "2")
		g.log.await(`"will retry",.*"attempt":2`)
		g.lists("retries", 3)

		// Each fails again at once, and must not be hastened a second time.
		contains(t, string(g.operate("retries/now", `{"all": true}`).body), `"done":3`)
		w.hook.awaitAll(ids)
		g.lists("retries", 3)
		assert.Equal(t, "calls", len(w.hook.all()), 7)
		g.operate("retries/now", `{}`).refused(http.StatusUnprocessableEntity, "invalid_field", "nothing is selected")
	})
}

func TestListingRetriesDoesNotKeepThemFromComingDue(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"quorum", "classic"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.setPolicy(`\.retry\.`, `{"delivery-limit": 2}`)
			w.hook.handle(func(w http.ResponseWriter, c call) {
				if c.attempt() == "1" {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			g := w.start(with("queue: {type: "+kind+"}") + "policies: {default: {tiers: [4s]}}")
			ids := g.fill(3, numbered)
			w.hook.awaitAll(ids)
			for range 5 {
				g.onAdmin().get("/api/subscriptions/billing/retries")
			}
			w.run(0, g.routes, "retries", "list", "billing")
			w.hook.awaitAll(ids)
		})
	}
}

func TestAMendedBodyIsCheckedEncryptedAndSentToOneSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.write("order.json", `{"required": ["total"]}`)
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if c.URL.Path == "/billing" && strings.Contains(c.body, "-1") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	g := w.start(withHistory + `
messages:
  order.created: {encryption: orders, schema: order.json}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing"}
  archive: {messages: order.created, url: "${HOOK}/archive"}
`)
	id := g.publish("order.created", `{"total": -1}`)
	g.awaitDead("billing", 1)
	_, errs := w.run(1, g.routes, "dlq", "replay", "billing", "--id", id, "--body", w.write("bad.json", `{}`))
	contains(t, errs, "total")
	_, errs = w.run(2, g.routes, "dlq", "replay", "billing", "--all", "--body", "bad.json")
	contains(t, errs, "one --id")

	g.operate("pause", "")
	assert.Eventually(t, "it has paused", func() bool { return w.inspect("billing").Consumers == 0 })
	w.run(0, g.routes, "dlq", "replay", "billing", "--id", id, "--body", w.write("good.json", "\uFEFF"+`{"total": 1}`))
	queued := w.take("billing")
	assert.Equal(t, "the broker has it in clear text", strings.Contains(string(queued.Body), "total"), false)
	w.inject("", "billing", amqp091.Publishing{MessageId: queued.MessageId, Type: queued.Type, Headers: queued.Headers, Body: queued.Body})
	g.operate("resume", "")
	assert.Eventually(t, "it is delivered", func() bool { return w.hook.callsFor(id, "/billing") == 2 })
	calls := w.hook.all()
	assert.Equal(t, "the mended body", calls[len(calls)-1].body, `{"total": 1}`)
	assert.Equal(t, "calls of the other subscription", w.hook.callsFor(id, "/archive"), 1)
	contains(t, eventsOf(g.trace("id="+id)), "mended")
}

func TestDeadLettersAreSearchedPagedAndToldApart(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.answer(http.StatusUnprocessableEntity)
		g := w.start(orders)
		ids := g.fill(25, numbered)
		for _, body := range []string{`"first"`, `"second"`} { // without a dedup store, both get one id
			ids = append(ids, g.publish("order.created", body, "Idempotency-Key", "twin", "X-Correlation-Id", "Order-123"))
		}
		g.awaitDead("billing", 27)

		var paged []string
		for after := ""; len(paged) == 0 || after != ""; {
			page := g.lists("dead-letters?order=newest&limit=10&after="+after, 27)
			for _, letter := range page.Letters {
				paged = append(paged, letter.ID)
			}
			after = page.Next
		}
		assert.DeepEqual(t, "the pages", slices.Sorted(slices.Values(paged)), slices.Sorted(slices.Values(ids)))

		twins := g.lists("dead-letters?search=der-12", 2)
		bodies := ""
		for _, twin := range twins.Letters {
			bodies += string(g.onAdmin().get("/api/subscriptions/billing/dead-letters/show?decrypt=true&fingerprint=" + twin.Fingerprint).body)
		}
		contains(t, bodies, "first", "second")
		g.operate("dead-letters/replay", `{"ids": ["`+ids[25]+`"], "body": "{}"}`).refused(http.StatusUnprocessableEntity, "invalid_field", twins.Letters[1].Fingerprint)
		contains(t, string(g.operate("dead-letters/purge", `{"fingerprints": ["`+twins.Letters[0].Fingerprint+`"]}`).body), `"done":1`)

		g.publish("order.created", `"later"`)
		g.awaitDead("billing", 28)
		contains(t, string(g.operate("dead-letters/purge", `{"all": true, "until": "`+twins.AsOf.Format(time.RFC3339Nano)+`"}`).body), `"done":26`)
		g.lists("dead-letters", 1)
	})
}

func TestMendingKeepsAnEnvelope(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	g := w.start(strings.Replace(orders, "{encryption: orders}", "{encryption: orders, format: envelope}", 1))
	id := g.publish("order.created", `{"total":-1}`)
	w.hook.next()
	g.awaitDead("billing", 1)
	mend := func(body string) answer {
		change, _ := json.Marshal(map[string]any{"ids": []string{id}, "body": body})
		return g.operate("dead-letters/replay", string(change))
	}
	mend(`{"total":1}`).refused(http.StatusUnprocessableEntity, "invalid_field", "start from the decrypted body")
	var shown deadletter.Detail
	assert.NoError(t, json.Unmarshal(g.onAdmin().get("/api/subscriptions/billing/dead-letters/show?decrypt=true").body, &shown))
	mend(strings.Replace(shown.Body, `"total":-1`, `"total":1`, 1))
	assert.Equal(t, "the body", w.hook.next().body, `{"total":1}`)
}

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

const audit = `
messages:
  audit:
    encryption: orders
    exchange_type: headers
    alternate_exchange: unrouted
    headers: [x-tenant]
    amqp: {headers: {Region: "{body.region}"}}
subscriptions:
  eu: {messages: audit, url: "${HOOK}/eu", bind: [{Region: eu}], queue: {arguments: {x-max-length: 100}}}
  acme: {messages: audit, url: "${HOOK}/acme", bind: {x-match: any-with-x, x-tenant: acme, Region: moon}}
`

// checkAudit posts an event for each subscription, and one for neither.
func checkAudit(w *world, g *gateway) {
	w.t.Helper()
	for path, post := range map[string][]string{"/eu": {`{"region": "eu"}`}, "/acme": {`{"region": "us"}`, "X-Tenant", "acme"}} {
		id := g.publish("audit", post[0], post[1:]...)
		c := w.hook.next()
		assert.Equal(w.t, "the call", c.URL.Path+" "+c.id, path+" "+id)
	}
	assert.Equal(w.t, "the unrouted one", g.publish("audit", `{"region": "us"}`), w.take("unrouted").MessageId)
}

func TestHeadersAndAlternateExchanges(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(audit)
		checkAudit(w, g)
		g.post("audit", "{}").refused(422, "missing_field", "body.region")

		g.apply(strings.Replace(audit, "{Region: eu}", "{Region: asia}", 1))
		assert.Equal(t, "after its binding has gone", g.publish("audit", `{"region": "eu"}`), w.take("unrouted").MessageId)
	})
}

func TestHeadersAndAlternateExchangesAreExportedAndVerified(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := w.writeRoutes(audit + verifying)
	_, missing := w.run(1, routes, "topology", "verify")
	contains(t, missing, `queue "unrouted" is missing`)
	definitions, _ := w.run(0, routes, "topology", "export")
	assert.NoError(t, node.Import([]byte(definitions)))
	checkAudit(w, w.start(audit+verifying))
	w.run(0, routes, "topology", "verify")
	_, mismatch := w.run(1, w.writeRoutes(strings.Replace(audit, "100", "200", 1)), "topology", "verify")
	contains(t, mismatch, "x-max-length = '100'")

	explained, _ := w.run(0, routes, "explain", "audit", `{"region": "eu"}`)
	contains(t, strings.Join(strings.Fields(explained), " "), "If nothing binds it queue unrouted", "Header Region eu", "acme acme not bound", "eu eu (x-max-length 100) delivers")
}

func TestRepeatOfAnUnroutedEventFindsANewBinding(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	const store = "dedup: {store: 'file:dedup.db'}"
	g := w.start(audit + store)
	id := g.publish("audit", `{"region": "us"}`, "Idempotency-Key", "k")
	g.apply(strings.Replace(audit, "{Region: eu}", "{Region: us}", 1) + store)
	g.publish("audit", `{"region": "us"}`, "Idempotency-Key", "k")
	w.hook.awaitAll([]string{id})
}

func TestFullQueueRefusesAndDropsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		routes := with("policy: in-process, queue: {type: classic, arguments: {x-max-length: 3, x-max-priority: 9}}")
		routes = strings.Replace(routes, "{encryption: orders}", `{encryption: orders, amqp: {priority: "{body.p}"}}`, 1)
		g := w.start(strings.Replace(routes, "url:", "paused: true, url:", 1))
		low, none, high := g.publish("order.created", `{"p": 1}`), g.publish("order.created", "{}"), g.publish("order.created", `{"p": 9}`)
		g.post("order.created", "{}").refused(503, "broker_rejected", "full")
		g.post("order.created", `{"p": 256}`).refused(422, "invalid_field", "from 0 to 255")
		g.apply(strings.Replace(routes, "url:", "concurrency: 1, url:", 1))
		assert.DeepEqual(t, "calls", []string{w.hook.next().id, w.hook.next().id, w.hook.next().id}, []string{high, low, none})
	})
}

func TestExpiredMessagesAreDeadLetters(t *testing.T) {
	t.Parallel()
	for name, routes := range map[string]string{
		"queue":   with("paused: true, queue: {arguments: {x-message-ttl: 1}}"),
		"message": strings.Replace(withOrder("amqp: {expiration: 1ms}"), "url:", "paused: true, url:", 1),
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, w *world) {
				g := w.start(routes)
				id := g.publish("order.created", "{}")
				assert.Eventually(t, "it is dead", func() bool {
					depth := g.subscription("billing").Depth
					return depth != nil && depth.Dead == 1
				})
				contains(t, string(g.onAdmin().get("/api/subscriptions/billing/dead-letters").body), id, `"cause":"BROKER","code":"EXPIRED"`)
			})
		})
	}
}

func TestPropertiesSurviveTheOutbox(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.declare("theirs", nil)
	restore := w.withoutBroker()
	const routes = `
outbox: {path: outbox.db}
messages:
  order:
    queue: theirs
    outbox: true
    encryption: plaintext
    encryption_reason: test
    amqp: {content_type: publisher, priority: 7, expiration: 1d, persistent: false, headers: {__TypeId__: "{message}", Braces: "{a}"}}`
	g := w.begin(routes)
	assert.Equal(t, "spooled", g.post("order", "{}", "Content-Type", "application/vnd.acme+json").Spooled, true)
	g.stop()
	restore()
	w.start(routes)
	m := w.take("theirs")
	assert.Equal(t, "properties", fmt.Sprintln(m.ContentType, m.Priority, m.Expiration, m.DeliveryMode, m.Headers["__TypeId__"], m.Headers["Braces"]), "application/vnd.acme+json 7 86400000 1 order {a}\n")
}

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
)

// onAdmin returns the same gateway, as its admin listener answers.
func (g *gateway) onAdmin() *gateway { return &gateway{t: g.t, url: g.admin, log: g.log} }

func (g *gateway) report() (report status.Report) {
	g.t.Helper()
	assert.NoError(g.t, json.Unmarshal(g.onAdmin().get("/api/status").body, &report))
	return report
}

// reloading makes a change, and returns why it was refused, or "".
func (g *gateway) reloading(change func()) string {
	g.t.Helper()
	before := g.report().Routes
	change()
	var after status.Routes
	assert.Eventually(g.t, "the routes are loaded again", func() bool {
		after = g.report().Routes
		return after.Reloads+after.Refusals > before.Reloads+before.Refusals
	})
	return after.Error
}

func (g *gateway) save(routes string) string {
	g.t.Helper()
	return g.reloading(func() { assert.NoError(g.t, os.WriteFile(g.routes, []byte(withPreamble(routes)), 0o600)) })
}

func (g *gateway) metric(series string) string {
	g.t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindSubmatch(g.onAdmin().get("/metrics").body)
	if match == nil {
		return "absent"
	}
	return string(match[1])
}

func TestFiftyReloadsUnderLoad(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if c.attempt() == "1" && strings.HasSuffix(c.id, "00") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	routes := func(n int) []byte {
		return []byte(withPreamble(fmt.Sprintf(`
service: reloader
messages:
  order.created: {encryption: orders, routing_key: key%d}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}", concurrency: %d}
policies: {default: {tiers: [%dms]}}
# %d`, n/7, 8+n/2, 20+n/12, n)))
	}
	g := w.serve(string(routes(0))).ready()
	owned := func() string {
		channels := regexp.MustCompile(`(?m)^(\d+)\t.*"reloader consume"`).FindStringSubmatch(w.ctl("list_connections", "channels", "client_properties"))[1]
		return fmt.Sprint(channels, " channel, ", w.inspect("billing").Consumers, " consumer")
	}
	ways := []func(text []byte) error{
		func(text []byte) error { return os.WriteFile(g.routes, text, 0o600) },
		func(text []byte) error { return os.Rename(w.write("next", string(text)), g.routes) },
		func(text []byte) error { return errors.Join(os.Remove(g.routes), os.WriteFile(g.routes, text, 0o600)) },
		func(text []byte) error {
			w.files++
			link := filepath.Join(w.dir, "link")
			return errors.Join(os.Symlink(w.write(fmt.Sprint("data", w.files), string(text)), link), os.Rename(link, g.routes))
		},
		func(text []byte) error { return os.WriteFile(g.routes, append(text, "\npolcy: ["...), 0o600) },
	}
	traffic := g.trickle()
	for n := range 50 {
		refusal := g.reloading(func() { assert.NoError(t, ways[n%5](routes(n+1))) })
		assert.Equal(t, fmt.Sprint("reload ", n, " is refused"), refusal != "", n%5 == 4)
		assert.Equal(t, "ready", g.get("/readyz").status, http.StatusOK)
	}
	traffic.settle(w.hook)
	assert.Equal(t, "dead letters", w.inspect("billing.dlq").Messages, 0)
	assert.Eventually(t, "only the consumer's channel is left", func() bool { return owned() == "1 channel, 1 consumer" })

	g.signal(syscall.SIGQUIT) // which prints every goroutine
	_ = g.wait()
	for function, want := range map[string]int{"outbound.(*subscription).run(": 1, "outbound.(*queueReader).consume(": 1, "amqp.(*socket).sendLoop(": 5} {
		assert.Equal(t, "goroutines in "+function, strings.Count(g.log.String(), function), want)
	}
	assert.Equal(t, "webhook connections stay within one concurrency", strings.Count(g.log.String(), "(*persistConn).readLoop(") <= 33, true)
}

func TestReloadAddsChangesAndRemoves(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		release := w.hook.hang()
		w.write("token", "one")
		w.write("order.json", "{}")
		routes := func(messages, subscriptions string) string {
			return `
clients: {shop: {token: "${file:token}", publish: "*"}}
messages:
  order.created: {encryption: orders, schema: order.json}
` + messages + `
subscriptions:
  billing: {messages: order.*, url: "${HOOK}/billing", concurrency: 1}
` + subscriptions
		}
		g := w.start(routes("", ""))
		g.publish("order.created", "1", "Authorization", "Bearer one")
		w.hook.next()

		const paid, audit = "  order.paid: {encryption: orders}", `  audit: {messages: order.paid, url: "${HOOK}/audit"}`
		assert.Equal(t, "refusal", g.save(routes(paid, audit)), "")
		g.publish("order.paid", "2", "Authorization", "Bearer one")
		assert.Equal(t, "the next call", w.hook.next().URL.Path, "/audit")
		release()
		assert.Equal(t, "the call after it", w.hook.next().body, "2")
		assert.Equal(t, "billing's hand-backs", g.metric(`hopgate_deliveries_total{outcome="handed_back",subscription="billing"}`), "0")

		g.reloading(func() { w.write("token", "two") })
		g.post("order.paid", "3", "Authorization", "Bearer one").refused(401, "unauthorized", "no client")
		g.reloading(func() { w.write("order.json", `{"type":"object"}`) })
		g.post("order.created", "3", "Authorization", "Bearer two").refused(422, "schema_violation", "object")
		assert.Equal(t, "a new policy file", strings.Contains(g.reloading(func() { w.write("policies/p.yaml", "timout: 1s") }), "p.yaml:1:1"), true)
		g.reloading(func() { w.write("policies/p.yaml", "timeout: 1s") })

		assert.Equal(t, "a key for a restart", g.save(routes("", "")+"\nbroker: {channels: 2}"), "changing broker.channels needs a restart; restart the gateway, or undo that to reload the rest")
		assert.Equal(t, "stale", g.metric("hopgate_routes_stale"), "1")
		assert.Equal(t, "refusal", g.save(routes("", "")), "")
		g.post("order.paid", "4", "Authorization", "Bearer two").refused(404, "unknown_message", "order.paid")
		g.log.await(`goes on filling.*"queue":"audit"`)
	})
}

func TestReloadChangesBindingsOnlyIfItSucceeds(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := func(bind, more string) string {
		return `
messages: {order: {encryption: orders, routing_key: "{body.region}"}}
subscriptions:
  billing: {messages: order, url: "${HOOK}", bind: ` + bind + "}\n" + more
	}
	g := w.serve(routes("eu", `  removed: {messages: order, url: "${HOOK}", bind: kept}`)).ready()
	routed := func(region string) bool { return g.post("order", `{"region":"`+region+`"}`).Routed }
	w.declare("taken", nil)
	refusal := g.save(routes("us", `  taken: {messages: order, url: "${HOOK}", bind: other}`))
	assert.Equal(t, "the refusal names the queue", strings.Contains(refusal, `queue "taken" exists with`), true)
	assert.Equal(t, "routed after a refusal", fmt.Sprint(routed("eu"), routed("us")), "true false")

	assert.Equal(t, "refusal", g.save(routes("us", "")), "")
	assert.Equal(t, "routed after a reload", fmt.Sprint(routed("eu"), routed("us"), routed("kept")), "false true true")
	assert.Equal(t, "refusal after SIGHUP", g.reloading(func() { g.signal(syscall.SIGHUP) }), "")
}

func TestReplicaThatLagsWaitsForItsRoutes(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"policy: default", "policy: in-process"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.vars["KEY2"] = keygen.Symmetric()
			const newKey = "encryption:\n  orders: {active: k2, keys: {k1: '${KEY}', k2: '${KEY2}'}}"
			lagging := w.start(with(settings))
			id := w.start("messages: {order.created: {encryption: orders}}\n"+newKey).publish("order.created", "{}")
			if settings == "policy: default" {
				lagging.log.await(`(?s)(will retry.*){6}`) // more often than the policy allows
			}
			lagging.save(with(settings) + newKey)
			c := w.hook.next()
			assert.Equal(t, "call", c.id+" "+c.attempt(), id+" 1")

			w.inject("order.created", "order.created", amqp091.Publishing{AppId: "gateway", Body: []byte("\x01\x02k3" + strings.Repeat("x", 28))})
			w.deadLetter("billing", "DECRYPT_FAILURE", "UNKNOWN_KID", 0)
		})
	}
}

func TestSlowPublishFindsItsOldBinding(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		routes := func(key string) string {
			return strings.Replace(orders, "encryption: orders", "encryption: orders, routing_key: "+key, 1)
		}
		g := w.start(routes("old"))
		body, upload := io.Pipe()
		answers := make(chan answer)
		go func() { answers <- g.request(http.MethodPost, "/publish/order.created", body) }()
		_, err := io.WriteString(upload, strings.Repeat(" ", 900<<10))
		assert.NoError(t, err)
		g.save(routes("new"))
		_, err = io.WriteString(upload, "{}")
		assert.NoError(t, errors.Join(err, upload.Close()))
		w.hook.awaitAll([]string{assert.Receive(t, "the answer", answers).ID})
	})
}

func TestEditsKeepOrderAndStallNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := func(subscription string) string {
		return `
messages: {order.created: {encryption: orders}, dropped: {encryption: orders}}
subscriptions:
  ` + subscription + `, url: "${HOOK}", order_by: body.key, concurrency: 1, queue: {name: billing}}`
	}
	g := w.start(routes(`billing: {messages: "*", prefetch: 40, rate: 1/h`))
	ids := g.fill(40, func(int) string { return `{"key":1}` })
	g.publish("dropped", "{}")
	ids = append(ids, g.publish("order.created", `{"key":1}`))
	g.save(routes(`billing: {messages: "*", prefetch: 5, rate: 1/h`))
	g.save(routes(`renamed: {messages: "*", prefetch: 5, rate: 1/h`))
	g.save(routes(`renamed: {messages: order.created, prefetch: 5`))
	for _, id := range ids {
		assert.Equal(t, "call", w.hook.next().id, id)
	}
	w.deadLetter("billing", "DESERIALIZE_FAILURE", "UNKNOWN_MESSAGE", 0)
}

func TestReloadThatTheBrokerRefusedIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const verify = "\nbroker: {topology: verify}"
	w.start(orders).stop()
	g := w.start(orders + verify)
	contains(t, g.save(orders+`  audit: {messages: "*", url: "${HOOK}"}`+verify), `queue "audit" is missing`)
	assert.Equal(t, "refusal", g.reloading(func() { w.run(0, g.routes, "topology", "apply") }), "")
}

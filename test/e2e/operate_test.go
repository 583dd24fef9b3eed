package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/test/assert"
)

// run runs a command on a routes file, holds it to an exit code, and returns all that it printed.
func (w *world) run(exit int, routes string, args ...string) (stdout, stderr string) {
	w.t.Helper()
	var out, errs bytes.Buffer
	cmd := w.command(append(args, "-c", routes)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exit {
		w.t.Fatalf("%s: %v, want exit %d\n%s%s", args, err, exit, &out, &errs)
	}
	return out.String(), errs.String()
}

func (w *world) letters(routes string, args ...string) (letters []deadletter.Letter) {
	w.t.Helper()
	out, _ := w.run(0, routes, append([]string{"dlq", "list", "billing", "--json"}, args...)...)
	assert.NoError(w.t, json.Unmarshal([]byte(out), &letters))
	return letters
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (g *gateway) awaitDead(subscription string, count int) {
	g.t.Helper()
	assert.Eventually(g.t, fmt.Sprint(count, " are dead"), func() bool {
		return g.metric(`hopgate_deliveries_total{outcome="dead_lettered",subscription="`+subscription+`"}`) == fmt.Sprint(count)
	})
}

func TestLookingNeverConsumes(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	g := w.start(orders)
	ids := g.fill(40, numbered)
	g.awaitDead("billing", 40)
	g.stop()
	w.inject("order.created", "order.created", amqp091.Publishing{Body: []byte("no id")})
	rejected, found, err := w.channel().Get("billing", false)
	assert.Equal(t, "found", found, true)
	assert.NoError(t, errors.Join(err, rejected.Reject(false)))
	assert.Eventually(t, "the broker has dead-lettered it", func() bool { return w.inspect("billing.dlq").Messages == 41 })

	for i := range 30 {
		assert.Equal(t, "listed", len(w.letters(g.routes, "--limit", fmt.Sprint(41-i%2))), 41-i%2)
	}
	foreign := w.letters(g.routes, "--cause", "broker", "--since", "1h")[0]
	assert.Equal(t, "the broker's dead letter", foreign.Code+" "+foreign.RoutingKey+" "+foreign.ID[:7], "REJECTED order.created sha256-")
	assert.Equal(t, "listed from the future", len(w.letters(g.routes, "--since", "2999-01-01T00:00:00Z")), 0)

	out, _ := w.run(0, g.routes, "dlq", "show", "billing", "--id", ids[17], "--decrypt")
	contains(t, out, "HTTP_422", "Body\n    17\n")
	_, errs := w.run(1, g.routes, "dlq", "show", "billing", "--id", foreign.ID, "--decrypt")
	contains(t, errs, "MALFORMED")
	w.run(1, g.routes, "dlq", "show", "billing", "--id", "none")
	out, _ = w.run(0, g.routes, "status")
	contains(t, strings.Join(strings.Fields(out), " "), "billing no_consumer 0 0 41")

	w.run(2, g.routes, "dlq", "purge", "billing", "--yes")
	w.run(2, g.routes, "dlq", "purge", "billing", "--yes", "--since", "1h", "--code", "")
	w.run(1, g.routes, "dlq", "purge", "billing", "--all")
	w.run(0, g.routes, "dlq", "purge", "billing", "--yes", "--code", "HTTP_422")
	assert.Equal(t, "left", fmt.Sprint(w.letters(g.routes)), fmt.Sprint([]deadletter.Letter{foreign}))
}

func TestKilledReplayLosesNothingAndReachesOnlyItsSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.billWith(func(w http.ResponseWriter, c call) {
		w.WriteHeader(map[bool]int{true: http.StatusConflict, false: http.StatusGone}[len(c.body) == 1])
	})
	g := w.start(with("idempotency: true") + `  audit: {messages: order.created, url: "${HOOK}/audit"}` + "\ndedup: {store: 'file:dedup.db'}")
	ids := g.fill(210, numbered)
	g.awaitDead("billing", 210)
	w.hook.answer(http.StatusNoContent)
	out, _ := w.run(0, g.routes, "dlq", "replay", "billing", "--code", "HTTP_410", "--dry-run")
	contains(t, out, "Would have replayed 200 of 210")

	replay := w.exec("dlq", "replay", "billing", "--code", "HTTP_410", "--rate", "50", "-c", g.routes)
	replay.log.await(`\d+ done`)
	replay.kill()
	assert.Eventually(t, "the rest are replayed", func() bool {
		w.run(0, g.routes, "dlq", "replay", "billing", "--code", "HTTP_410")
		return len(w.letters(g.routes)) == 10
	})
	for _, id := range ids[10:] {
		g.log.await(`"delivered","subscription":"billing","id":"` + id + `","attempt":1`)
		assert.Equal(t, "audit's calls", w.hook.callsFor(id, "/audit"), 1)
	}

	// A dead letter whose id has been marked since is still delivered.
	marked := w.take("billing.dlq")
	w.inject("billing.dlx", "", amqp091.Publishing{MessageId: ids[10], Timestamp: marked.Timestamp, Headers: marked.Headers, Body: marked.Body})
	calls := w.hook.callsFor(ids[10], "/billing")
	w.run(0, g.routes, "dlq", "replay", "billing", "--id", ids[10])
	assert.Eventually(t, "it is called again", func() bool { return w.hook.callsFor(ids[10], "/billing") > calls })
}

func TestCommandsShowTextAsText(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(strings.Replace(orders, "encryption: orders", "encryption: plaintext, encryption_reason: test", 1))
	const escape = "\x1b[2J\u009b2J\r"
	w.inject("billing.dlx", "", amqp091.Publishing{MessageId: escape, Type: escape, Body: []byte(escape + "."), Headers: amqp091.Table{
		escape: escape, "hopgate-exchange": "order.created", "hopgate-routing-key": "order.created", "x-d2-failure-reason": `{"cause":"\u001b","errorCode":"\u001b"}`,
	}})
	for _, args := range []string{"list", "list --json", "show --decrypt", "show --decrypt --json"} {
		out, _ := w.run(0, g.routes, append([]string{"dlq"}, append(strings.Fields(args), "billing")...)...)
		if strings.ContainsAny(out, "\x1b\u009b\r") || !strings.Contains(out, "[2J") {
			t.Errorf("%s printed %q", args, out)
		}
	}
}

func TestAdminAPI(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.answer(http.StatusUnprocessableEntity)
		g := w.start(orders)
		admin, ids := g.onAdmin(), g.fill(3, numbered)
		const billing = "/api/subscriptions/billing"
		post := func(path, body string) answer { return admin.request(http.MethodPost, path, strings.NewReader(body)) }
		g.awaitDead("billing", 3)
		contains(t, string(admin.get(billing+"/dead-letters?limit=1").body), `"total":3`, `"code":"HTTP_422","count":3`)
		contains(t, string(admin.get(billing+"/dead-letters/show?decrypt=true&id="+ids[2]).body), `"body":"2"`)
		g.log.await("an operator decrypted.*" + ids[2])
		contains(t, string(post("/api/messages/order.created/explain", "{}").body), `"verdict":"delivers"`, `"waits":["20ms","40ms","40ms"]`)
		contains(t, string(admin.get("/api/topology").body), "billing.retry.return")
		post(billing+"/dead-letters/purge", `{}`).refused(422, "invalid_field", "nothing is selected")
		post(billing+"/dead-letters/purge", `{"limit": 1, "coed": "x"}`).refused(400, "invalid_json", "some of")
		post("/api/subscriptions/none/pause", "").refused(404, "not_found", "none")
		admin.request(http.MethodGet, "/api/status", nil, "Sec-Fetch-Site", "cross-site").refused(403, "forbidden", "web page")
		admin.request(http.MethodGet, "/api/status", nil, "Host", "rebound.example").refused(403, "forbidden", "Host")

		assert.Equal(t, "state", g.report().Subscriptions[0].State, "failing")
		w.vars["GATEWAY_ADMIN_LISTEN"] = strings.TrimPrefix(g.admin, "http://")
		out, _ := w.run(0, g.routes, "status")
		contains(t, out, "failing", "HTTP_422, ")
		g.save(orders + "polcy: 1")
		out, _ = w.run(0, g.routes, "status")
		contains(t, out, "HTTP_422, ", `unknown key "polcy"`)
		out, _ = w.run(0, "missing.yaml", "status", "--admin", w.vars["GATEWAY_ADMIN_LISTEN"])
		contains(t, out, "HTTP_422, ")

		w.hook.answer(http.StatusNoContent)
		post(billing+"/pause", "")
		assert.Eventually(t, "the consumer has gone", func() bool { return g.report().Subscriptions[0].Depth.Consumers == 0 })
		contains(t, string(post(billing+"/dead-letters/purge", `{"ids":["`+ids[0]+`"]}`).body), `"done":1`)
		contains(t, string(post(billing+"/dead-letters/replay", `{"all":true}`).body), `"done":2`)
		assert.Eventually(t, "they wait", func() bool { return g.metric(`hopgate_queue_messages{subscription="billing"}`) == "2" })
		post(billing+"/resume", "")
		assert.Eventually(t, "they are delivered", func() bool {
			return g.metric(`hopgate_deliveries_total{outcome="delivered",subscription="billing"}`) == "2"
		})
		g.log.await(`(?s)an operator purged.*an operator replayed`)
		assert.Equal(t, "state", g.report().Subscriptions[0].State, "running")
		assert.Equal(t, "publishes", g.metric(`hopgate_publishes_total{message="order.created",outcome="routed"}`), "3")
	})
}

func TestOnlyMetricsAndTheSignInPageNeedNoToken(t *testing.T) {
	t.Parallel()
	admin := inMemory(t).start(orders + "admin: {token: hunter2}").onAdmin()
	assert.Equal(t, "statuses", fmt.Sprint(admin.get("/").status, admin.get("/metrics").status), "200 200")
	for _, route := range []string{
		"GET /api/status", "GET /api/topology", "POST /api/messages/order.created/explain", "GET /other", "POST /api/status",
		"POST /api/subscriptions/billing/pause", "POST /api/subscriptions/billing/resume", "GET /api/subscriptions/billing/dead-letters",
		"GET /api/subscriptions/billing/dead-letters/show", "POST /api/subscriptions/billing/dead-letters/replay", "POST /api/subscriptions/billing/dead-letters/purge",
	} {
		method, path, _ := strings.Cut(route, " ")
		admin.request(method, path, nil, "Authorization", "Bearer hunter3").refused(401, "unauthorized", "token")
	}
	assert.Equal(t, "with the token", admin.request(http.MethodGet, "/api/status", nil, "Authorization", "Bearer hunter2").status, http.StatusOK)
}

func TestStatusWithoutARoutesFileAsksForTheToken(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	address := strings.TrimPrefix(w.start(orders+"admin: {token: hunter2}").admin, "http://")
	for token, refusal := range map[string]string{"": "has no token", "hunter3": "is not admin.token"} {
		w.vars["GATEWAY_ADMIN_TOKEN"] = token
		_, errs := w.run(1, "missing.yaml", "status", "--admin", address)
		contains(t, errs, refusal, "set GATEWAY_ADMIN_TOKEN")
	}
	w.vars["GATEWAY_ADMIN_TOKEN"] = "hunter2"
	w.run(0, "missing.yaml", "status", "--admin", address)
}

func TestExportedTopologyServesAUserWhoCannotConfigure(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const routes = orders + "broker: {topology: verify}"
	path := w.writeRoutes(routes)
	_, errs := w.run(1, path, "topology", "verify")
	contains(t, errs, `queue "billing" is missing`)
	definitions, _ := w.run(0, path, "topology", "export")
	file := filepath.Join(w.dir, "definitions.json")
	assert.NoError(t, os.WriteFile(file, []byte(definitions), 0o600))
	w.ctl("import_definitions", file) // as the manual says
	assert.NoError(t, node.Import(fmt.Appendf(nil, `{"users": [{"name": "limited", "password": "limited", "tags": []}],
		"permissions": [{"user": "limited", "vhost": %q, "configure": "", "write": ".*", "read": ".*"}]}`, w.vhost)))
	w.run(0, path, "topology", "verify")
	w.run(0, path, "topology", "apply")
	_, errs = w.run(1, w.writeRoutes(with("order_by: body.id")), "topology", "verify")
	contains(t, errs, "x-single-active-consumer")

	w.vars["GATEWAY_BROKER_URL"] = strings.Replace(w.vars["GATEWAY_BROKER_URL"], "guest:guest", "limited:limited", 1)
	w.run(0, path, "topology", "verify")
	w.hook.answer(http.StatusInternalServerError)
	w.start(routes).publish("order.created", "{}")
	w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
}

func TestPruneRemovesOnlyWhatIsEmpty(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const messages = `
messages: {order: {encryption: orders, routing_key: "{body.to}"}}
subscriptions:
`
	old := w.writeRoutes(messages + `  kept: {messages: order, bind: [a, b], url: "${HOOK}"}
  empty: {messages: order, bind: c, url: "${HOOK}"}
  full: {messages: order, bind: d, url: "${HOOK}"}
  waiting: {messages: order, bind: e, url: "${HOOK}", policy: slow}
policies: {default: {tiers: [20ms, 40ms], max_attempts: 4}, slow: {tiers: [1h], max_attempts: 2}}`)
	current := w.writeRoutes(messages + `  kept: {messages: order, bind: a, url: "${HOOK}"}`)
	w.run(0, old, "topology", "apply")
	g := w.start(`messages: {order: {encryption: orders, routing_key: "{body.to}"}}`)
	g.publish("order", `{"to":"d"}`)
	w.inject("", "waiting.retry.0", amqp091.Publishing{})

	planned, _ := w.run(0, current, "topology", "prune", "--from", old, "--dry-run")
	done, _ := w.run(0, current, "topology", "prune", "--from", old)
	assert.Equal(t, "what was done", done, planned)
	contains(t, done, "delete  empty.retry.1", "delete  empty:", "delete  empty.dlq", "keep    full: it is in use (messages: 1,")
	contains(t, done, "keep    waiting.retry.0: it is in use", "keep    waiting: a retry tier", "keep    waiting.dlq: a retry tier")
	var routed []bool
	for _, to := range "abcd" {
		routed = append(routed, g.post("order", `{"to":"`+string(to)+`"}`).Routed)
	}
	assert.Equal(t, "routed", fmt.Sprint(routed), "[true false false false]")
	assert.Equal(t, "messages kept", w.inspect("full").Messages+w.inspect("full.dlq").Messages, 1)
	_, errs := w.run(1, old, "topology", "verify")
	contains(t, errs, `queue "empty" is missing`)
}

func TestPruneSparesAQueueThatSomeoneIsReading(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	old, current := w.writeRoutes(with("queue: {type: classic}")), w.writeRoutes("messages: {order.created: {encryption: orders}}")
	w.run(0, old, "topology", "apply")
	w.inject("billing.dlx", "", amqp091.Publishing{})
	routes, err := config.Load(old, config.Options{Environ: w.environ()})
	assert.NoError(t, err)
	broker, err := amqp.Dial(t.Context(), routes, slog.New(slog.DiscardHandler))
	assert.NoError(t, err)
	defer broker.Close()
	queue := deadletter.Queue{Broker: broker, Routes: routes, Subscription: routes.Subscriptions["billing"]}
	_, err = queue.List(t.Context(), deadletter.Selection{}, func(deadletter.Letter) error {
		w.run(0, current, "topology", "prune", "--from", old)
		return nil
	})
	assert.NoError(t, err)
	assert.Equal(t, "dead letters", w.inspect("billing.dlq").Messages, 1)
}

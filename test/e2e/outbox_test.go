package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

const spooling = `
outbox: {path: outbox.db}
messages:
  order.created: {encryption: orders, outbox: true}
  order.paid: {encryption: orders, outbox: true}
subscriptions:
  billing: {messages: "*", url: "${HOOK}", order_by: body.sender}
`

func (g *gateway) spool(message, body string) string {
	g.t.Helper()
	a := g.post(message, body)
	assert.Equal(g.t, "answer", fmt.Sprint(a.status, " ", string(a.body)), fmt.Sprintf("202 {\"id\":%q,\"spooled\":true}\n", a.ID))
	return a.ID
}

func (w *world) withoutBroker() (restore func()) {
	url := w.vars["GATEWAY_BROKER_URL"]
	w.vars["GATEWAY_BROKER_URL"] = "amqp://" + testkit.Loopback(testkit.FreePort())
	return func() { w.vars["GATEWAY_BROKER_URL"] = url }
}

func TestOutboxOutlastsTheBrokerAndAKill(t *testing.T) {
	w := onRabbit(t)
	const count, senders = 10_000, 50
	g := w.serve(spooling)
	g.log.await("connected to the broker")
	assert.NoError(t, node.Stop())
	g.log.await("no connection to the broker")
	ids := make([]string, count)
	inParallel(count, senders, func(i int) {
		ids[i] = g.spool([]string{"order.created", "order.paid"}[i%2], fmt.Sprintf(`{"sender":%d,"n":%d,"private":1}`, i%senders, i/senders))
	})
	assert.Equal(t, "ready", g.get("/readyz").status, http.StatusOK)
	assert.Equal(t, "depth", g.metric("hopgate_outbox_messages"), "10000")
	second := w.exec("serve", "-c", g.routes)
	second.log.await("outbox.db is in use by another process")
	g.kill()
	file, err := os.ReadFile(filepath.Join(w.dir, "outbox.db"))
	assert.NoError(t, err)
	assert.Equal(t, "plaintext in the file", bytes.Contains(file, []byte("private")), false)

	g = w.serve(spooling)
	assert.NoError(t, node.Start())
	w.hook.awaitAll(ids)
	next := map[int]int{}
	for _, c := range w.hook.all() {
		var sender, n int
		_, err := fmt.Sscanf(c.body, `{"sender":%d,"n":%d`, &sender, &n)
		assert.NoError(t, err)
		if n > next[sender] {
			t.Fatalf("sender %d's message %d came before %d", sender, n, next[sender])
		}
		next[sender] = max(next[sender], n+1)
	}
	assert.Eventually(t, "the outbox is empty", func() bool { return g.report().Outbox.Bytes == 0 })
	g.publish("order.created", "{}")
}

func TestOutboxIsLeftBehindUnderSteadyLoad(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	g := w.start(strings.Replace(spooling, ", order_by: body.sender", "", 1))
	traffic := g.load()
	for range 3 {
		traffic.await(100, http.StatusAccepted)
		proxy.Cut()
		traffic.await(100, http.StatusAccepted)
		assert.Eventually(t, "publishes go straight to the broker", func() bool { return g.post("order.created", "{}").Routed })
	}
	traffic.settle(w.hook)
}

func TestParkedMessageHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const routes = `
outbox: {path: outbox.db}
messages:
  order: {encryption: orders, outbox: true, routing_key: "{body.to}", mandatory: true}
  picked: {encryption: orders, outbox: true, routing_key: "{body.to}"}
subscriptions:
  billing: {messages: "*", bind: here, url: "${HOOK}"}
`
	restore := w.withoutBroker()
	g := w.begin(routes).takesPublishes()
	parked := g.spool("order", `{"to":"later"}`)
	ids := []string{g.spool("order", `{"to":"here"}`), g.spool("picked", `{"to":"unwanted"}`)}
	g.stop()
	restore()

	g = w.start(routes)
	w.hook.awaitAll(ids[:1])
	g.log.await("no queue took it.*" + ids[1])
	assert.Eventually(t, "one is parked", func() bool { box := g.report().Outbox; return box.Messages == 0 && box.Parked == 1 })
	w.vars["GATEWAY_ADMIN_LISTEN"] = strings.TrimPrefix(g.admin, "http://")
	out, _ := w.run(0, g.routes, "status")
	contains(t, out, "0 waiting, 1 parked")
	assert.NoError(t, w.channel().QueueBind(w.declare("later", amqp091.Table{}), "later", "order", false, nil))
	assert.Equal(t, "the parked message", w.take("later").MessageId, parked)
}

func TestFullOrFailingOutboxRefuses(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.withoutBroker()
	large := `"` + strings.Repeat("x", 600<<10) + `"`
	g := w.begin(strings.Replace(spooling, "outbox.db", "small.db, max_size: 1MiB", 1)).takesPublishes()
	g.spool("order.created", large)
	g.post("order.created", large).refused(503, "overloaded", "outbox is full")

	// A limit on file size stands in for a full disk.
	limited := w.command()
	limited.Path, _ = exec.LookPath("sh")
	limited.Args = []string{"sh", "-c", `ulimit -f 500; exec "$0" serve -c "$1"`, binary, w.writeRoutes(spooling)}
	g = w.launchCommand(limited)
	g.url = g.log.await(`"url":"([^"]+)"`)[1]
	g.post("order.created", large).refused(503, "broker_unavailable", "outbox cannot be written")
	assert.Equal(t, "ready", g.get("/readyz").status, http.StatusServiceUnavailable)
	g.spool("order.created", "{}")
}

func TestSpooledEventOutlastsALostBinding(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const routes = `
outbox: {path: outbox.db}
messages: {order: {encryption: orders, outbox: true, routing_key: "{body.to}"}}
subscriptions: {billing: {messages: order, bind: here, url: "${HOOK}"}}
`
	w.run(0, w.writeRoutes(routes), "topology", "apply")
	assert.NoError(t, w.channel().QueueUnbind("billing", "here", "order", nil))
	g := w.start(routes + "broker: {topology: verify}")
	id := g.spool("order", `{"to":"here"}`)
	g.log.await("parked.*" + id)
	assert.NoError(t, w.channel().QueueBind("billing", "here", "order", false, nil))
	w.hook.awaitAll([]string{id})
}

func TestFullQueueGivesItsNeighbourFewDuplicates(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := func(paused bool) string {
		return fmt.Sprintf(`
outbox: {path: outbox.db}
messages: {order.created: {encryption: orders, outbox: true}}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing"}
  full: {messages: order.created, url: "${HOOK}/full", paused: %t, queue: {type: classic}}`, paused)
	}
	w.setPolicy("^full$", `{"max-length": 0, "overflow": "reject-publish"}`)
	g := w.start(routes(true))
	var ids []string
	for range 40 {
		ids = append(ids, g.spool("order.created", "{}"))
	}
	g.log.await(`a queue is full.*"queue":"full"`)
	g.log.await(`a queue is still full`)
	calls := int64(len(ids) + 2) // one more try through the exchange, and one to find the full queue
	assert.Eventually(t, "billing has had its calls", func() bool { return g.subscription("billing").Counts["delivered"] >= calls })
	assert.Equal(t, "billing's calls", int64(len(w.hook.all())), calls)

	w.ctl("clear_policy", "-p", w.vhost, "theirs")
	g.save(routes(false))
	for _, id := range ids {
		g.log.await(`"delivered","subscription":"full","id":"` + id)
	}
	assert.Eventually(t, "nothing is parked", func() bool { return g.report().Outbox.Parked == 0 })
}

func TestExchangeThatNeverConfirmsHoldsUpNoOtherBacklog(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const routes = spooling + "broker: {confirm_timeout: 5m}"
	w.start(routes).stop()
	assert.NoError(t, w.channel().QueueBind(w.declare("theirs", nil), "#", "order.paid", false, nil))
	w.freeze("^theirs$")
	restore := w.withoutBroker()
	g := w.serve(routes)
	g.spool("order.paid", "{}")
	ids := g.fill(2500, numbered) // more than the relay sends at once
	g.stop()
	restore()
	w.serve(routes)
	w.hook.awaitAll(ids)
}

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// viaProxy puts a proxy between the world's gateways and the broker.
func (w *world) viaProxy() *testkit.Proxy {
	proxy, err := testkit.NewProxy(node.Port)
	assert.NoError(w.t, err)
	w.t.Cleanup(proxy.Close)
	w.vars["GATEWAY_BROKER_URL"] = "amqp://guest:guest@" + proxy.Addr() + "/" + w.vhost
	return proxy
}

// alarm raises the node's memory alarm until the result is called.
func (w *world) alarm() (clearIt func()) {
	assert.NoError(w.t, node.SetMemoryLimit("0.0001"))
	assert.Eventually(w.t, "the alarm is raised", func() bool {
		raised, _ := node.Eval("rabbit_alarm:get_alarms() =/= []")
		return raised == "true"
	})
	clearIt = sync.OnceFunc(func() { assert.NoError(w.t, node.SetMemoryLimit("0.6")) })
	w.t.Cleanup(clearIt)
	return clearIt
}

func TestBrokerRestartUnderLoad(t *testing.T) {
	w := onRabbit(t)
	const routes = orders + "broker: {publish_attempts: 2}"
	g := w.serve(routes).ready()
	traffic := g.load()
	traffic.await(300, http.StatusAccepted)

	assert.NoError(t, node.Stop())
	traffic.await(10, http.StatusServiceUnavailable)
	late := w.serve(routes)
	assert.Equal(t, "healthz without a broker", late.get("/healthz").status, http.StatusOK)
	late.unready("connection refused")
	late.post("order.created", "{}").refused(503, "broker_unavailable", "not published")
	assert.NoError(t, node.Start())

	late.ready().publish("order.created", "{}")
	g.ready()
	traffic.await(300, http.StatusAccepted)
	traffic.settle(w.hook, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
	assert.Equal(t, "consumers", w.inspect("billing").Consumers, 2)
	assert.Equal(t, "dead letters", w.inspect("billing.dlq").Messages, 0)
}

func TestMemoryAlarmBlocksPublishesButNotDeliveries(t *testing.T) {
	w := onRabbit(t)
	release := w.hook.hang()
	const routes = `
broker: {confirm_timeout: 1s}
messages:
  order.created: {encryption: orders, max_size: 15MiB}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}", concurrency: 1, prefetch: 1}
`
	g, leaving := w.start(routes), w.start("messages: {order.created: {encryption: orders}}\nbroker: {confirm_timeout: 1s}")
	// The doubtful message must be the first on its channel. A quorum queue may drop
	// a later one that is unconfirmed when the channel closes, as a 504 allows.
	before := []string{leaving.publish("order.created", "1"), leaving.publish("order.created", "2"), leaving.publish("order.created", "3")}
	leaving.publish("order.created", "4")
	clearAlarm := w.alarm()

	// More than the socket holds, so that a direct write would hang.
	doubtful := g.post("order.created", `"`+strings.Repeat("x", 14<<20)+`"`)
	doubtful.refused(504, "outcome_unknown", "may yet arrive")
	g.unready("low on memory")
	g.post("order.created", "{}").refused(503, "broker_blocked", "low on memory")
	release()
	w.hook.awaitAll(before)

	leaving.post("order.created", "{}").refused(504, "outcome_unknown", "may yet arrive")
	leaving.stop()

	clearAlarm()
	w.hook.awaitAll([]string{doubtful.ID, g.ready().publish("order.created", "{}")})
}

func TestCutConnectionsLoseNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	g := w.start(orders)
	traffic := g.load()
	for range 4 {
		traffic.await(100, http.StatusAccepted)
		proxy.Cut()
	}
	traffic.await(100, http.StatusAccepted)
	traffic.settle(w.hook, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
	assert.Equal(t, "consumers", w.inspect("billing").Consumers, 1)
	for _, c := range w.hook.all() {
		assert.Equal(t, "attempt", c.attempt(), "1")
	}
}

func TestSilentConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	g := w.start(orders + "broker: {heartbeat: 2s, confirm_timeout: 1s, publish_attempts: 1}")
	traffic := g.load()
	traffic.await(50, http.StatusAccepted)
	proxy.Silence()
	traffic.await(1, http.StatusGatewayTimeout)
	traffic.await(50, http.StatusAccepted)
	traffic.settle(w.hook, http.StatusServiceUnavailable, http.StatusGatewayTimeout)

	proxy.Silence()
	g.stop()
}

// RabbitMQ stops reading a connection while it waits for its channels to end. Heartbeats
// still come, and the node's other connections work.
func TestConnectionThatIsNotReadIsReplaced(t *testing.T) {
	for _, role := range []string{"publish", "consume"} {
		t.Run(role, func(t *testing.T) {
			w := onRabbit(t)
			service := "unread-" + role
			g := w.start(orders + "broker: {confirm_timeout: 1s, dial_timeout: 2s, publish_attempts: 1}\nservice: " + service)
			traffic := g.trickle()
			traffic.await(50, http.StatusAccepted)

			reader, err := node.Eval(`[Reader] = [P || P <- rabbit_networking:local_connections(),
					[{_, Client}] <- [catch rabbit_reader:info(P, [client_properties])],
					lists:member({<<"connection_name">>, longstr, <<%q>>}, Client)],
				ok = sys:suspend(Reader), pid_to_list(Reader)`, service+" "+role)
			assert.NoError(t, err)
			t.Cleanup(func() {
				_, err := node.Eval(`sys:resume(list_to_pid(%s))`, reader)
				assert.NoError(t, err)
			})

			g.log.await(`"role":"` + role + `","error":"the broker no longer reads the connection"`)
			traffic.await(50, http.StatusAccepted)
			traffic.settle(w.hook, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
		})
	}
}

func TestBindingThatGetsNoAnswerIsTriedAgain(t *testing.T) {
	w := onRabbit(t)
	const routes = orders + "broker: {dial_timeout: 2s}"
	w.start(routes).stop()
	tell := func(what string) { // a node has one of the two
		w.eval("[sys:%s(P) || P <- [rabbitmq_metadata, mnesia_tm], whereis(P) =/= undefined]", what)
	}
	tell("suspend")
	resume := sync.OnceFunc(func() { tell("resume") })
	t.Cleanup(resume)

	g := w.serve(routes)
	g.broken("billing", `queue "billing" does not answer`)
	resume()
	w.hook.awaitAll([]string{g.ready().publish("order.created", "{}")})
}

func TestNextNodeIsTried(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	first := w.viaProxy()
	w.vars["GATEWAY_BROKER_URL"] = fmt.Sprintf("amqp://%s,%s,%s", testkit.Loopback(testkit.FreePort()), w.vars["GATEWAY_BROKER_URL"], node.URL()+w.vhost)
	g := w.start(orders)
	g.log.await(`connected to the broker","node":"amqp://` + first.Addr())
	first.Close()
	g.log.await(`connected to the broker","node":"amqp://` + testkit.Loopback(node.Port))
	w.hook.awaitAll([]string{g.ready().publish("order.created", "{}")})
}

func TestConnectionsAreNamedAndIdleChannelsClose(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + "service: idler\nbroker: {idle_ttl: 50ms}")
	inParallel(200, 100, func(int) { g.publish("order.created", "{}") })
	assert.Eventually(t, "only the consumer has a channel", func() bool {
		channels := map[string]string{}
		for line := range strings.Lines(w.ctl("list_connections", "channels", "client_properties")) {
			for _, role := range []string{"publish", "consume"} {
				if strings.Contains(line, `"idler `+role+`"`) {
					channels[role] = strings.Fields(line)[0]
				}
			}
		}
		return fmt.Sprint(channels) == "map[consume:1 publish:0]"
	})
	g.publish("order.created", "{}")
}

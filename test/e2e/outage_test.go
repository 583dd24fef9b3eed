package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

func (g *gateway) pauseAndResume(subscription string) {
	for _, action := range []string{"/pause", "/resume"} {
		assert.Equal(g.t, action, g.onAdmin().request(http.MethodPost, "/api/subscriptions/"+subscription+action, nil).status, http.StatusOK)
	}
}

func TestConcurrencyOutlivesPausesAndEdits(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	release := w.hook.hang()
	g := w.start(with("concurrency: 2, prefetch: 4"))
	ids := g.fill(20, numbered)
	w.hook.next()
	w.hook.next()
	g.pauseAndResume("billing")
	assert.Eventually(t, "the new consumer is full", func() bool { return g.subscription("billing").Held == 2+4 })
	g.save(with("concurrency: 2, prefetch: 8"))
	assert.Eventually(t, "the next one is full", func() bool { return g.subscription("billing").Held == 2+8 })
	assert.Equal(t, "calls under way", g.subscription("billing").InFlight, 2)
	release()
	assert.Eventually(t, "all are delivered", func() bool { return len(w.hook.all()) == len(ids) })
}

func TestOutageOutlivesPausesAndEdits(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.answer(http.StatusServiceUnavailable)
	g := w.start(orders)
	g.fill(30, numbered)
	g.log.await("the endpoint is down")
	g.pauseAndResume("billing")
	assert.Equal(t, "state after a pause", g.subscription("billing").State, status.EndpointDown)
	g.save(with("concurrency: 8"))
	assert.Equal(t, "state after an edit", g.subscription("billing").State, status.EndpointDown)
	assert.Equal(t, "outages", g.metric(`hopgate_pauses_total{subscription="billing"}`), "1")
}

func TestProbeLeavesTheOldConnections(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	var replaced atomic.Bool
	var old sync.Map // the connections that lead to the server that has been replaced
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if !replaced.Load() {
			old.Store(c.RemoteAddr, true)
		}
		if _, isOld := old.Load(c.RemoteAddr); isOld {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	g := w.start(orders + "policies: {default: {tiers: [1s], max_attempts: 9}}")
	g.fill(30, numbered)
	g.log.await("the endpoint is down")
	replaced.Store(true)
	assert.Eventually(t, "all are delivered", func() bool { return g.subscription("billing").Counts["delivered"] == 30 })
}

func TestProbesReachPastThePrefetch(t *testing.T) {
	onBoth(t, func(_ *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if strings.Contains(c.body, "bad") {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		g := w.start(orders + "policies: {default: {}}")
		g.fill(70, func(n int) string { return fmt.Sprintf(`"bad %d"`, n) })
		g.log.await("the endpoint is down")
		w.hook.awaitAll(g.fill(180, numbered))
	})
}

func TestHeldBytesStayWithinServerMemory(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const memory, subscriptions, posts = 8 << 20, 4, 30
	routes := "server: {memory: 8MiB}\nmessages: {order.created: {encryption: orders, max_size: 256KiB}}\nsubscriptions:"
	for n := range subscriptions {
		routes += fmt.Sprintf("\n  s%d: {messages: order.created, url: '${HOOK}/%[1]d'}", n)
	}
	release := w.hook.hang()
	g := w.start(routes)
	held := func() (messages, bytes int64) {
		for _, sub := range g.report().Subscriptions {
			messages, bytes = messages+sub.Held, bytes+sub.HeldBytes
		}
		return messages, bytes
	}
	var ids []string
	for range posts {
		ids = append(ids, g.publish("order.created", quoted(256<<10)))
		messages, bytes := held()
		assert.Equal(t, fmt.Sprint(messages, " held messages fit"), messages <= memory/(256<<10) && bytes <= memory, true)
	}
	g.log.await("lowering the prefetch")
	release()
	for n := range subscriptions {
		assert.Eventually(t, "all are delivered", func() bool { return g.subscription(fmt.Sprint("s", n)).Counts["delivered"] == posts })
	}
	assert.Equal(t, "calls", len(w.hook.all()), subscriptions*len(ids))
	assert.Eventually(t, "nothing is held", func() bool { _, bytes := held(); return bytes == 0 })
}

func TestOrderedSubscriptionOverItsMemoryNoticesALostConsumer(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	release := w.hook.hang()
	g := w.start(`
server: {memory: 2MiB}
messages: {order.created: {encryption: orders, max_size: 256KiB}}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}", order_by: correlation_id, prefetch: 8, concurrency: 2}
`)
	var ids []string
	for range 8 {
		ids = append(ids, g.publish("order.created", quoted(256<<10), "X-Correlation-Id", "a"))
	}
	assert.Eventually(t, "all have been sent to it", func() bool { return w.inspect("billing").Messages == 0 })
	w.ctl("close_all_connections", "-p", w.vhost, "test")
	g.log.await("consumer lost")
	release()
	w.hook.awaitAll(ids)
}

func TestSilentHTTP2ConnectionIsReplaced(t *testing.T) {
	skipIfShort(t, "RabbitMQ's certificate")
	t.Parallel()
	w := inMemory(t)
	pair, err := tls.LoadX509KeyPair(node.Cert, node.Key)
	assert.NoError(t, err)
	server := httptest.NewUnstartedServer(w.hook)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{pair}}, true
	server.StartTLS()
	t.Cleanup(server.Close)
	proxy, err := testkit.NewProxy(server.Listener.Addr().(*net.TCPAddr).Port)
	assert.NoError(t, err)
	t.Cleanup(proxy.Close)
	w.vars["HOOK"], w.vars["CA"] = "https://"+proxy.Addr(), node.CA

	g := w.start(with("tls: {ca: '${CA}'}") + "policies: {default: {timeout: 2s, tiers: [1s], max_attempts: 100}}")
	g.log.await(`"delivered".*` + g.publish("order.created", "{}"))
	assert.Equal(t, "protocol", w.hook.next().Proto, "HTTP/2.0")
	proxy.Silence()
	w.hook.awaitAll([]string{g.publish("order.created", "{}")})
}

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

// limit changes one of the node's settings for the connections that are still to come.
func (w *world) limit(setting string, value int) {
	set := func(value string) {
		w.eval("application:set_env(rabbit, %[1]s, %[2]s), persistent_term:put(%[1]s, %[2]s)", setting, value)
	}
	usual, err := node.Eval("application:get_env(rabbit, %s, 0)", setting)
	assert.NoError(w.t, err)
	set(fmt.Sprint(value))
	w.t.Cleanup(func() { set(usual) })
}

func quoted(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }

func TestBodyOverTheBrokersLimitIsRefusedAlone(t *testing.T) {
	w := onRabbit(t)
	w.limit("max_message_size", 512<<10)
	for _, routes := range []string{orders, "outbox: {path: outbox.db}" + strings.Replace(orders, "encryption: orders", "encryption: orders, outbox: true", 1)} {
		g := w.start(routes + "broker: {publish_attempts: 1}")
		traffic := g.load()
		for range 5 {
			g.post("order.created", quoted(600_000)).refused(413, "too_large", "max_message_size of 524288 bytes")
			g.publish("order.created", quoted(500_000))
		}
		results := g.batch(http.StatusMultiStatus, "order.created", "1\n"+quoted(600_000)+"\n3\n")
		assert.Equal(t, "routed of a batch", fmt.Sprint(results[0].Routed, results[1].Routed, results[2].Routed), "true false true")
		traffic.settle(w.hook)
		g.stop()
	}
}

func TestHeadersOverTheBrokersFrameAreRefusedAlone(t *testing.T) {
	w := onRabbit(t)
	w.limit("frame_max", 8192)
	w.hook.answer(http.StatusInternalServerError)
	g := w.start(strings.Replace(orders, "encryption: orders", "encryption: orders, headers: [x-a, x-b, x-c, x-d, x-e, x-f, x-g, x-h]", 1))
	headers := func(names string) (pairs []string) {
		for _, name := range names {
			pairs = append(pairs, "X-"+string(name), strings.Repeat("x", 1000))
		}
		return pairs
	}
	g.post("order.created", "{}", headers("abcdefgh")...).refused(413, "too_large", "frame_max of 8192 bytes")
	g.publish("order.created", "{}", headers("abcde")...)
	w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
	assert.Equal(t, "a connection was lost", strings.Contains(g.log.String(), "no connection to the broker"), false)
}

func TestMoreMessagesThanTheBrokerAllowsChannels(t *testing.T) {
	w := onRabbit(t)
	w.limit("channel_max", 8)
	routes := "subscriptions: {billing: {messages: '*', url: '${HOOK}'}}\nbroker: {publish_attempts: 1}\nmessages:"
	for n := range 20 {
		routes += fmt.Sprintf("\n  m%d: {encryption: orders}", n)
	}
	g := w.start(routes)
	var ids []string
	for n := range 40 {
		ids = append(ids, g.publish(fmt.Sprint("m", n%20), "{}"))
	}
	w.hook.awaitAll(ids)
}

func TestPublishWithoutPermissionIsRefusedForCertain(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.asUser("secret", ".*", `^(?!refund$)`, ".*")
	g := w.start(neighbours)
	traffic := g.trickle()
	for range 3 {
		g.post("refund", "{}").refused(503, "broker_rejected", `may not write to the exchange "refund"`)
	}
	traffic.undisturbed(w.hook)
}

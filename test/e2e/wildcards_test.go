package e2e

import (
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

func TestTheBindingOfAnEarlierReleaseGoesWithItsMessage(t *testing.T) {
	t.Parallel()
	const old = `
messages:
  order: {encryption: orders, routing_key: "order.{body.a}.{body.a}.{body.a}", mandatory: false}
  other: {encryption: orders}
subscriptions:
  billing: {messages: [other, order], url: "${HOOK}"}`
	current := strings.Replace(old, "other, order", "other", 1)
	for name, drop := range map[string]func(*world, *gateway){
		"reload": func(w *world, g *gateway) { assert.Equal(w.t, "refusal", g.save(current), "") },
		"prune": func(w *world, g *gateway) {
			g.stop()
			out, _ := w.run(0, w.writeRoutes(current), "topology", "prune", "--from", g.routes)
			contains(w.t, out, `key "order.#"`, `key "order.#.#.#"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			g := w.start(old)
			assert.NoError(t, w.channel().QueueBind("billing", "order.#.#.#", "order", false, nil))
			w.hook.awaitAll([]string{g.publish("order", `{"a": "x.y"}`)})
			drop(w, g)
			assert.Equal(t, "routed", w.start(current).post("order", `{"a": "x"}`).Routed, false)
		})
	}
}

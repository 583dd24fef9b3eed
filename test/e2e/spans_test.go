package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/hopgate/hopgate/test/assert"
)

func TestSpansHoldNoEventData(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if c.attempt() == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, c.body)
	})
	spans := tracetest.NewSpanRecorder()
	g := w.launch(`
messages:
  order.created: {encryption: orders, exchange: orders, routing_key: "o.{body.email}", id: body.email, correlation_id: body.email}
  order.seen: {encryption: orders, format: envelope, routing_key: "seen.{body.email}"}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}", forward: order.seen}`, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))).ready()
	g.publish("order.created", `{"email": "hunter2@example.com"}`)
	assert.Eventually(t, "four spans have ended", func() bool { return len(spans.Ended()) == 4 })

	var names []string
	for _, span := range spans.Started() {
		names = append(names, span.Name())
		for _, attribute := range span.Attributes() {
			assert.Equal(t, string(attribute.Key)+" holds the address", strings.Contains(attribute.Value.String(), "hunter2"), false)
		}
	}
	assert.DeepEqual(t, "names", names, []string{"publish orders/order.created", "receive billing", "receive billing", "publish order.seen/order.seen"})
}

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

func TestSpansAndLogsNameTheMessageButHoldNoBody(t *testing.T) {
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
  order.created: {encryption: orders, exchange: orders, routing_key: "o.{body.region}", id: body.email, correlation_id: body.order}
  order.seen: {encryption: orders, format: envelope, routing_key: "seen.{body.region}"}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}", forward: order.seen}`, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))).ready()
	g.publish("order.created", `{"email": "hunter2@example.com", "region": "eu", "order": "o-123"}`)
	assert.Eventually(t, "four spans have ended", func() bool { return len(spans.Ended()) == 4 })

	var names []string
	for _, span := range spans.Started() {
		names = append(names, span.Name())
		for _, attribute := range span.Attributes() {
			assert.Equal(t, string(attribute.Key)+" holds the address", strings.Contains(attribute.Value.String(), "hunter2"), false)
		}
	}
	assert.DeepEqual(t, "names", names, []string{"publish orders/order.created", "receive billing", "receive billing", "publish order.seen/order.seen"})

	const named = `"type":"order.created","correlation_id":"o-123","routing_key":"o.eu","took_ms":[0-9.]+`
	g.log.await(`"published","message":"order.created","id":"[^"]+",` + named)
	g.log.await(`"will retry",.*"attempt":1,.*` + named + `,"redelivered":false`)
	g.log.await(`"delivered",.*"attempt":2,` + named + `,"redelivered":false`)
	assert.Equal(t, "the log holds the address", strings.Contains(g.log.String(), "hunter2"), false)
	retry := fmt.Sprint(attributesOf(spans.Started()[2]))
	for _, want := range []string{"hopgate.message.type:order.created", "conversation_id:o-123", "routing_key:o.eu", "hopgate.attempt:2", "hopgate.redelivered:false"} {
		contains(t, retry, want)
	}
}

func attributesOf(span sdktrace.ReadOnlySpan) map[string]string {
	all := map[string]string{}
	for _, attribute := range span.Attributes() {
		all[string(attribute.Key)] = attribute.Value.String()
	}
	return all
}

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

func TestAMalformedOTELVariableIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{
		"OTEL_RESOURCE_ATTRIBUTES=a=b,",
		"OTEL_RESOURCE_ATTRIBUTES=a=%ff",
		"OTEL_TRACES_EXPORTER=nonesuch",
		"OTEL_METRICS_EXPORTER=nonesuch",
		"OTEL_METRICS_PRODUCERS=nonesuch",
		"OTEL_EXPORTER_OTLP_PROTOCOL=nonesuch",
		"OTEL_EXPORTER_OTLP_HEADERS=Bearer hunter2",
		"OTEL_EXPORTER_OTLP_TIMEOUT=soon",
		"OTEL_EXPORTER_OTLP_CERTIFICATE=missing.pem",
		"OTEL_TRACES_SAMPLER=nonesuch",
		"OTEL_METRIC_EXPORT_INTERVAL=-1",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			w, collector := inMemory(t), newEndpoint(t)
			collector.answer(http.StatusOK)
			name, value, _ := strings.Cut(variable, "=")
			w.vars["OTEL_EXPORTER_OTLP_ENDPOINT"], w.vars[name] = collector.URL, value
			g := w.serve(orders).ready()
			w.hook.awaitAll([]string{g.publish("order.created", "{}")})
			assert.Equal(t, "hopgate_ready", g.metric("hopgate_ready"), "1")
			g.stop()
			assert.Equal(t, "the log has a warning", regexp.MustCompile(`"WARN".*(OTEL_|telemetry)`).MatchString(g.log.String()), true)
			for line := range strings.Lines(g.log.String()) {
				if line[0] != '{' || strings.Contains(line, "hunter2") {
					t.Errorf("the log has %s", line)
				}
			}
		})
	}
}

func TestAFailedExportLogsNoPath(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.vars["OTEL_EXPORTER_OTLP_ENDPOINT"] = "http://" + testkit.Loopback(testkit.FreePort()) + "/hunter2"
	g := w.serve(orders).ready()
	g.publish("order.created", "{}")
	g.stop()
	assert.Contains(t, "the log", g.log.String(), "cannot export telemetry")
	assert.Equal(t, "the log has the path", strings.Contains(g.log.String(), "hunter2"), false)
}

func TestEachReplicaHasAnInstanceID(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	instance := func(g *gateway) string {
		match := regexp.MustCompile(`service_instance_id="([^"]+)",service_name="gateway"`).FindSubmatch(g.onAdmin().get("/metrics").body)
		if match == nil {
			t.Fatal("the metrics have no service_instance_id")
		}
		return string(match[1])
	}
	first, second := instance(w.serve(orders)), instance(w.serve(orders))
	assert.Equal(t, "two replicas share an id", first == second, false)
	w.vars["OTEL_RESOURCE_ATTRIBUTES"] = "service.instance.id=pod-1,"
	assert.Equal(t, "an id that was given", instance(w.serve(orders)), "pod-1")
}

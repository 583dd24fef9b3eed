package e2e

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

func TestAlertsDashboardAndManualMatchTheMetrics(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		text, err := os.ReadFile("../../" + path)
		assert.NoError(t, err)
		return string(text)
	}
	findAll := func(pattern, text string) [][]string {
		matches := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		if len(matches) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		return matches
	}
	rules, manual := read("deploy/prometheus/alerts.yaml"), read("docs/guides/operations.md")
	dashboard := strings.ReplaceAll(read("deploy/grafana/dashboard.json"), `\"`, `"`)
	metrics := metricsAfterOneDelivery(t)

	for _, selector := range findAll(`(?:by \(([^)]*)\) [(a-z_]*?)?(hopgate_\w+)(?:\{([^}]*)\})?`, rules+dashboard) {
		grouping, name, matchers := selector[1], selector[2], selector[3]
		series := strings.Join(regexp.MustCompile(`(?m)^`+name+`[{ ].*`).FindAllString(metrics, -1), "\n")
		if series == "" {
			t.Errorf("there is no metric %s", name)
		}
		for _, label := range labelsAskedFor(grouping, matchers) {
			if !strings.Contains(series, "{"+label) && !strings.Contains(series, ","+label) {
				t.Errorf("%s has no series with %s", name, label)
			}
		}
	}
	for _, alert := range findAll(`alert: (\w+)`, rules) {
		assert.Equal(t, alert[1]+" is in the manual", strings.Contains(manual, "| `"+alert[1]+"` |"), true)
		assert.Equal(t, alert[1]+" has a test", strings.Contains(read("deploy/prometheus/alerts_test.yaml"), "alertname: "+alert[1]+"\n"), true)
	}
	for _, metric := range findAll(`# TYPE (hopgate_\w+)`, metrics) {
		assert.Equal(t, metric[1]+" is in the manual", strings.Contains(manual, "`"+metric[1]+"`"), true)
	}
	for _, metric := range findAll("`(hopgate_\\w+)`", manual) {
		assert.Equal(t, "the manual's "+metric[1]+" exists", strings.Contains(metrics, "# TYPE "+metric[1]+" "), true)
	}
}

// labelsAskedFor returns `name="value"` for each value in a query's matchers, and
// `name=` where any value will do. Those that Prometheus adds are left out.
func labelsAskedFor(grouping, matchers string) (labels []string) {
	for _, name := range regexp.MustCompile(`\w+`).FindAllString(grouping, -1) {
		labels = append(labels, name+"=")
	}
	for _, matcher := range regexp.MustCompile(`(\w+)[=!~]+"([^"]*)"`).FindAllStringSubmatch(matchers, -1) {
		for value := range strings.SplitSeq(matcher[2], "|") {
			if strings.HasPrefix(value, "$") { // a dashboard's variable
				labels = append(labels, matcher[1]+"=")
			} else {
				labels = append(labels, matcher[1]+`="`+value+`"`)
			}
		}
	}
	return slices.DeleteFunc(labels, func(label string) bool {
		return strings.HasPrefix(label, "job=") || strings.HasPrefix(label, "instance=")
	})
}

// metricsAfterOneDelivery includes the histograms, which appear with their first reading.
func metricsAfterOneDelivery(t *testing.T) string {
	g := inMemory(t).start(strings.Replace(orders, "{encryption: orders}", "{encryption: orders, max_delay: 1h, retain: 1h}", 1) + withHistory + "outbox: {path: outbox.db}")
	g.publish("order.created", `{}`)
	g.log.await(`"delivered","subscription":"billing"`)
	response, err := publishers.Get(g.admin + "/metrics")
	assert.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return string(text)
}

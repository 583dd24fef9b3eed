package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

type batchResult struct {
	ID        string
	Routed    bool
	DeliverAt time.Time `json:"deliver_at"`
	Error     struct{ Code string }
}

func (g *gateway) batch(status int, message, body string, header ...string) []batchResult {
	g.t.Helper()
	a := g.post(message+"/batch", body, header...)
	if a.status != status {
		g.t.Fatalf("got %d %s, want %d", a.status, a.body, status)
	}
	var document struct{ Results []batchResult }
	assert.NoError(g.t, json.Unmarshal(a.body, &document))
	return document.Results
}

func TestBatchIsPublishedInOrder(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start("messages: {tick: {encryption: plaintext, encryption_reason: test}}")
	ticks, err := w.channel().Consume(w.spy("tick"), "", true, false, false, false, nil)
	assert.NoError(t, err)
	bodies := make([]string, 1000)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"n": %d}`, i)
	}
	for _, batch := range []string{"\uFEFF\r\n" + strings.Join(bodies, "\r\n\r\n"), " [\n" + strings.Join(bodies, " ,\n ") + "]\n"} {
		results := g.batch(http.StatusAccepted, "tick", batch)
		assert.Equal(t, "results", len(results), len(bodies))
		for i, result := range results {
			m := assert.Receive(t, "a tick", ticks)
			assert.Equal(t, "message", m.MessageId+string(m.Body), result.ID+bodies[i])
		}
	}
	assert.Equal(t, "results of an empty array", len(g.batch(http.StatusAccepted, "tick", "[]")), 0)
	assert.Equal(t, "results of one line", len(g.batch(http.StatusAccepted, "tick", "[1,2]", "Content-Type", "application/x-ndjson")), 1)
}

const regional = `
dedup: {store: "file:dedup.db"}
messages:
  order: {encryption: orders, routing_key: "order.{body.region}", mandatory: true, max_size: 100B}
subscriptions:
  billing: {messages: order, bind: order.eu, url: "${HOOK}"}
`

func TestBatchGivesEachItemItsVerdict(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(regional)
		const batch = `[{"region":"eu"}, {"region":"us"}, {"region":"eu"}]`
		results := g.batch(http.StatusMultiStatus, "order", batch, "Idempotency-Key", "b")
		assert.Equal(t, "verdicts", fmt.Sprint(results[0].Routed, results[1].Error, results[2].Routed), "true {unroutable} true")
		w.hook.awaitAll([]string{results[0].ID, results[2].ID})

		assert.Equal(t, "a repeat", fmt.Sprint(g.batch(http.StatusMultiStatus, "order", batch, "Idempotency-Key", "b")), fmt.Sprint(results))
		g.post("order/batch", strings.Replace(batch, "us", "eu", 1), "Idempotency-Key", "b").refused(422, "key_reused", "(message 2)")
		last := g.publish("order", `{"region":"eu"}`)
		assert.Equal(t, "the next call", w.hook.next().id, last)
	})
}

func TestLargestBatchReportsEveryUnroutableItem(t *testing.T) {
	t.Parallel()
	g := onRabbit(t).start(regional)
	results := g.batch(http.StatusMultiStatus, "order", strings.Repeat(`{"region":"us"}`+"\n", 999)+`{"region":"eu"}`)
	verdicts := map[string]int{}
	for _, result := range results {
		verdicts[fmt.Sprint(result.Routed, result.Error)]++
	}
	assert.Equal(t, "verdicts", fmt.Sprint(verdicts), "map[false {unroutable}:999 true {}:1]")
}

func TestBadBatchPublishesNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(regional)
	spy := w.spy("order")
	const good = `{"region":"eu"}` + "\r\n"
	g.post("order/batch", good+"\r\n"+`{"region":}`).refused(400, "invalid_json", "line 3, column 11")
	g.post("order/batch", good+"\n{}").refused(422, "missing_field", "line 3 (message 2)")
	g.post("order/batch", good+`"`+strings.Repeat("x", 100)+`"`).refused(413, "too_large", "line 2")
	g.post("order/batch", strings.Repeat(good, 1001)).refused(413, "too_large", "1000 messages")
	g.post("order/batch", string(gzipped(good+strings.Repeat(" ", 16<<20))), "Content-Encoding", "gzip").refused(413, "too_large", "16 MiB")
	g.post("order/batch", "").refused(400, "invalid_json", "empty")
	assert.Equal(t, "published", w.inspect(spy).Messages, 0)
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/history"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

const (
	withHistory   = "history: {}\n"
	historyStream = "hopgate.gateway.history"
	complaint     = "no customer hunter2\x1b[31m"
)

func complain(status int) func(http.ResponseWriter, call) {
	return func(w http.ResponseWriter, _ call) {
		w.WriteHeader(status)
		fmt.Fprint(w, complaint)
	}
}

func (g *gateway) trace(query string) (trace history.Trace) {
	g.t.Helper()
	answer := g.onAdmin().get("/api/trace?" + query)
	assert.Equal(g.t, "the status of a trace", answer.status, http.StatusOK)
	assert.NoError(g.t, json.Unmarshal(answer.body, &trace))
	return trace
}

func eventsOf(trace history.Trace) string {
	var events []string
	for _, record := range trace.Records {
		events = append(events, string(record.Event))
	}
	return strings.Join(events, " ")
}

// traces waits until a search finds these events, and no others.
func (g *gateway) traces(query, events string) (trace history.Trace) {
	g.t.Helper()
	assert.Eventually(g.t, "the trace is "+events, func() bool {
		trace = g.trace(query)
		return eventsOf(trace) == events
	})
	return trace
}

func (g *gateway) tracesGap(query, reason string) {
	g.t.Helper()
	assert.Eventually(g.t, "the trace has a gap with "+reason, func() bool {
		return slices.ContainsFunc(g.trace(query).Gaps, func(gap history.Gap) bool { return strings.Contains(gap.Reason, reason) })
	})
}

func (g *gateway) operate(path, body string) answer {
	g.t.Helper()
	return g.onAdmin().request(http.MethodPost, "/api/subscriptions/billing/"+path, strings.NewReader(body))
}

// deliverOnlyOn pauses billing on the other replicas.
func (w *world) deliverOnlyOn(chosen *gateway, all []*gateway) {
	for _, g := range all {
		g.operate("pause", "")
	}
	assert.Eventually(w.t, "no replica consumes", func() bool { return w.inspect("billing").Consumers == 0 })
	chosen.operate("resume", "")
}

func TestOneTimelineAcrossThreeReplicas(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := with("keep_response: 2KiB") + withHistory + "policies: {default: {tiers: [1h], max_attempts: 2}}"
	all := []*gateway{w.start(routes), w.start(routes), w.start(routes)}
	w.hook.handle(complain(http.StatusInternalServerError))
	w.deliverOnlyOn(all[0], all)
	id := all[1].publish("order.created", `{}`, "X-Correlation-Id", "order-123")
	all[0].log.await("will retry")
	w.deliverOnlyOn(all[1], all)
	w.run(0, all[0].routes, "retries", "now", "billing", "--id", id)
	all[1].log.await("dead-lettered")

	shown, _ := w.run(0, all[0].routes, "dlq", "show", "billing", "--decrypt")
	contains(t, shown, `no customer hunter2\x1b[31m`)
	dead := w.take("billing.dlq")
	kept, ok := wire.ReadKeptResponse(dead.Headers["hopgate-response"].(string))
	assert.Equal(t, "the dead letter's response is encrypted", ok && kept.Domain == "orders" && !strings.Contains(string(kept.Data), "hunter2"), true)
	w.inject("billing.dlx", "", amqp091.Publishing{MessageId: dead.MessageId, Type: dead.Type, CorrelationId: dead.CorrelationId, Headers: dead.Headers, Body: dead.Body})

	w.hook.answer(http.StatusNoContent)
	w.deliverOnlyOn(all[2], all)
	assert.Equal(t, "the replay", all[2].operate("dead-letters/replay", `{"all": true}`).status, http.StatusOK)
	all[2].log.await(`"delivered"`)
	var names []string
	for _, g := range all {
		names = append(names, g.report().Replica)
		g.stop()
	}

	for _, query := range [][]string{{id}, {"--correlation", "order-123"}} {
		out, _ := w.run(0, all[0].routes, append([]string{"trace", "--json"}, query...)...)
		var trace history.Trace
		assert.NoError(t, json.Unmarshal([]byte(out), &trace))
		assert.Equal(t, "the timeline", eventsOf(trace), "routed retried hastened dead_lettered replayed delivered")
		for i, replica := range map[int]string{0: names[1], 1: names[0], 3: names[1], 4: names[2], 5: names[2]} {
			assert.Equal(t, fmt.Sprint("the replica of record ", i), trace.Records[i].Replica, replica)
		}
		assert.Equal(t, "the response shows without --decrypt", strings.Contains(out, "hunter2"), false)
	}
	out, _ := w.run(0, all[0].routes, "trace", id, "--decrypt")
	contains(t, out, "correlation id order-123", "attempt 2, HTTP_500, RETRIES_EXHAUSTED", `| no customer hunter2\x1b[31m`, "no replica is writing history")

	w.vars["KEY"] = keygen.Symmetric()
	out, _ = w.run(0, all[0].routes, "trace", id, "--decrypt")
	assert.Equal(t, "responses in the history that another key cannot open", strings.Count(out, "AUTH_FAILED"), 2)
}

func TestTraceFollowsWhatAMessageCaused(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.URL.Path == "/audit" {
				complain(http.StatusGone)(w, c)
				return
			}
			fmt.Fprint(w, "{}")
		})
		g := w.start(withHistory + `
messages:
  order.created: {encryption: orders}
  order.billed: {encryption: plaintext, encryption_reason: test}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing", forward: order.billed}
  picky: {messages: order.created, url: "${HOOK}/picky", filter: "false"}
  audit: {messages: order.billed, url: "${HOOK}/audit", keep_response: 11}
`)
		g.publish("order.created", "{}")
		id := g.publish("order.created", "{}")
		var trace history.Trace
		assert.Eventually(t, "five records are written", func() bool {
			trace = g.trace("decrypt=true&id=" + url.QueryEscape(id))
			return len(trace.Records) == 5
		})
		var lines []string
		for _, r := range trace.Records {
			lines = append(lines, fmt.Sprint(r.Type, " ", r.Event, " ", r.Subscription, " ", r.ID == id || r.CausationID == id))
			if r.Event == "dead_lettered" {
				assert.Equal(t, "the kept response", fmt.Sprintf("%q %v %v", r.Response.Body, r.Response.Truncated, r.Response.Encrypted), `"no customer" true false`)
			}
		}
		slices.Sort(lines)
		assert.DeepEqual(t, "records", lines, []string{
			"order.billed dead_lettered audit true", "order.billed routed  true",
			"order.created delivered billing true", "order.created filtered picky true", "order.created routed  true",
		})
		assert.Equal(t, "gaps", len(trace.Gaps), 0)
		g.onAdmin().get("/api/trace").refused(http.StatusBadRequest, "invalid_query", "either id or correlation")
	})
}

func TestABatchOfSeveralDomainsKeepsNoResponse(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.handle(complain(http.StatusUnauthorized)) // which never splits a batch
	g := w.start(withHistory + `
messages:
  order.created: {encryption: orders}
  note: {encryption: plaintext, encryption_reason: test}
subscriptions:
  billing: {messages: "*", url: "${HOOK}", keep_response: 1KiB, batch: {size: 2, wait: 1m}}
policies: {default: {max_attempts: 1}}
`)
	for _, message := range []string{"note", "order.created"} {
		g.publish(message, "{}", "X-Correlation-Id", "mixed")
	}
	assert.Eventually(t, "both have failed", func() bool { return len(g.trace("correlation=mixed").Records) == 4 })
	for _, record := range g.trace("correlation=mixed").Records {
		assert.Equal(t, "a response is kept", record.Response != nil, false)
	}
}

func TestTraceWithoutHistorySaysHowToGetOne(t *testing.T) {
	t.Parallel()
	inMemory(t).start(orders).onAdmin().get("/api/trace?id=a").refused(http.StatusNotFound, "not_found", `add "history: {keep: 7d}"`)
}

func TestCommandsReachABrokerInMemoryThroughItsReplica(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.serve(orders + withHistory).ready()
	w.vars["GATEWAY_ADMIN_LISTEN"] = strings.TrimPrefix(g.admin, "http://")
	id := g.publish("order.created", "{}")
	g.traces("id="+id, "routed delivered")
	out, _ := w.run(0, g.routes, "trace", id)
	contains(t, out, "published", "delivered, attempt 1, HTTP_204")
	_, errs := w.run(1, g.routes, "trace", "--correlation", "none")
	contains(t, errs, "there is no record from ")
	out, _ = w.run(0, g.routes, "pause", "billing")
	contains(t, out, "has obeyed")

	w.vars["GATEWAY_BROKER_URL"] = node.URL() + nextVhost(t)
	assert.Eventually(t, "it refuses to guess which broker is meant", func() bool {
		out, _ := w.command("trace", id, "-c", g.routes).CombinedOutput()
		return strings.Contains(string(out), "choose one with --broker or with --admin")
	})
	w.run(0, g.routes, "trace", id, "--admin", w.vars["GATEWAY_ADMIN_LISTEN"])
}

func TestADeletedHistoryIsAGapAndComesBack(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + withHistory)
	lost := g.publish("order.created", "{}")
	g.traces("id="+lost, "routed delivered")
	w.deleteQueue(historyStream)
	out, errs := w.run(1, g.routes, "trace", lost)
	contains(t, out, "Gap")
	contains(t, errs, "cannot tell")

	g.traces("id="+g.publish("order.created", "{}"), "routed delivered")
	g.tracesGap("id="+lost, "does not reach back")
	g.tracesGap("correlation=any", "does not reach back")
	_, errs = w.run(1, g.routes, "trace", lost)
	contains(t, errs, "cannot tell")
}

func TestAHistoryWithoutALeaderHoldsUpNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + withHistory)
	g.traces("id="+g.publish("order.created", "{}"), "routed delivered")
	thaw := w.freeze(`\.history$`)
	ids := g.fill(100, numbered)
	w.hook.awaitAll(ids)
	assert.Eventually(t, "the status says so", func() bool { return !g.report().History.BehindSince.IsZero() })
	g.ready().tracesGap("id="+ids[0], "it cannot write")

	thaw()
	trace := g.traces("id="+ids[0], "routed delivered") // each once, although the group was sent again
	assert.Equal(t, "records dropped", g.report().History.Dropped, 0)
	assert.Equal(t, "the trace covers the publish", trace.From.After(trace.Records[0].At.Add(time.Second)), false)
}

func TestABlockedHistoryHoldsUpNoDelivery(t *testing.T) {
	w := onRabbit(t)
	routes := orders + withHistory
	first := w.start(routes)
	first.operate("pause", "")
	assert.Eventually(t, "it has paused", func() bool { return w.inspect("billing").Consumers == 0 })
	ids := first.fill(100, numbered)
	first.traces("id="+ids[0], "routed")

	clearAlarm := w.alarm()
	second := w.begin(routes) // which has to read the fleet's pauses during the alarm
	w.hook.awaitAll(ids)
	second.tracesGap("id="+ids[0], "memory or disk alarm")
	assert.Equal(t, "it has waited for the pauses in vain", strings.Contains(second.log.String(), "pauses cannot be read"), false)
	clearAlarm()
	first.traces("id="+ids[0], "routed delivered")
}

func TestAReplicaThatWroteNoHistoryLeavesAGapWhenItHasGone(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	writing, other := w.start(with("paused: true")+withHistory), w.start(orders)
	id := other.publish("order.created", "{}")
	writing.hearsFrom(2)
	other.stop()
	writing.hearsFrom(1)
	writing.tracesGap("id="+id, "its routes have no history")
	writing.stop()
	w.deleteQueue("hopgate.gateway.fleet")
	out, _ := w.run(1, writing.routes, "trace", id)
	contains(t, out, "its routes have no history")
}

func TestChangingKeepNamesARemedyThatWorks(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(orders + withHistory).stop()
	contains(t, fmt.Sprint(w.plan(1, orders+withHistory, orders+"history: {keep: 1d}").Refused), `the rabbitmqctl command that "gateway status" then prints`)
	g := w.start(orders + "history: {keep: 1d}")
	g.traces("id="+g.publish("order.created", "{}"), "routed delivered")
	out, _ := w.run(0, g.routes, "status", "--admin", strings.TrimPrefix(g.admin, "http://"))
	remedy := regexp.MustCompile(`"rabbitmqctl ([^"]+)"`).FindStringSubmatch(out)
	if remedy == nil {
		t.Fatalf("the status has no remedy:\n%s", out)
	}
	w.ctl(strings.Fields(remedy[1])...)
	g.traces("id="+g.publish("order.created", "{}"), "routed delivered")
	assert.Equal(t, "the problem", g.report().History.Problem, "")
	w.run(0, g.routes, "topology", "verify")
}

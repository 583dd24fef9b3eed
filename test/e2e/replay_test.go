package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/retained"
	"github.com/hopgate/hopgate/test/assert"
)

const (
	retainedOrders = `
dedup: {store: "file:dedup.db"}
messages:
  order.created: {encryption: orders, retain: 7d, routing_key: "order.{body.region}"}
subscriptions:
  audit: {messages: order.created, url: "${HOOK}/audit"}
`
	newcomer       = `  billing: {messages: order.created, url: "${HOOK}/billing", bind: [order.eu], filter: body.n != 7, order_by: body.region, idempotency: true}` + "\n"
	retainedStream = "hopgate.gateway.retained.order.created"
)

// replay runs one through the admin API, and returns its last line.
func (g *gateway) replay(request string) (last retained.Progress) {
	g.t.Helper()
	a := g.operate("replay", request)
	lines := slices.Collect(bytes.Lines(a.body))
	contains(g.t, string(lines[len(lines)-1]), `"finished":true`)
	assert.NoError(g.t, json.Unmarshal(lines[len(lines)-1], &last))
	return last
}

// replayed holds the next calls to these ids, in order, and to one subscription.
func (e *endpoint) replayed(ids ...string) {
	e.t.Helper()
	for _, id := range ids {
		c := e.next()
		if got := c.URL.Path + " " + c.id + " " + c.attempt(); got != "/billing "+id+" 1" {
			e.t.Fatalf("got the call %s, want the first attempt at %s", got, id)
		}
	}
}

// retainOrders publishes a batch, and waits until it has been delivered.
func (w *world) retainOrders(g *gateway, count int) (ids []string) {
	for _, result := range g.batch(http.StatusAccepted, "order.created", strings.Repeat(`{"region": "eu", "n": 1}`+"\n", count)) {
		ids = append(ids, result.ID)
	}
	w.hook.awaitAll(ids)
	return ids
}

// nextSecond waits for the clock to begin another, and returns it.
func nextSecond(t *testing.T) string {
	next := time.Now().Truncate(time.Second).Add(time.Second)
	assert.Eventually(t, "the next second has begun", func() bool { return time.Now().After(next) })
	return next.Format(time.RFC3339)
}

func TestNewSubscriptionGetsRetainedMessagesAloneAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(retainedOrders + withHistory)
		ids := w.retainOrders(g, 300)
		w.hook.awaitAll([]string{g.publish("order.created", `{"region": "us", "n": 1}`), g.publish("order.created", `{"region": "eu", "n": 7}`)})
		ids = append(ids, w.retainOrders(g, 400)...)
		g.apply(retainedOrders + newcomer + withHistory)
		g.ready()

		counted := g.replay(`{"since": "24h", "dry_run": true}`)
		assert.Equal(t, "counted", fmt.Sprint(counted.Done, counted.Scanned, counted.Total), "700 702 702")
		contains(t, fmt.Sprint(counted.Notes), "does not reach back")
		assert.Equal(t, "done", g.replay(`{"since": "24h"}`).Done, 700)
		w.hook.replayed(ids...)

		again := g.replay(fmt.Sprintf(`{"ids": [%q, "nobody"]}`, ids[5]))
		assert.DeepEqual(t, "missing", again.Missing, []string{"nobody"})
		w.hook.replayed(ids[5]) // past its dedup
		g.traces("id="+ids[5], "routed delivered resent delivered resent delivered")
		assert.Equal(t, "calls", len(w.hook.all()), 702+700+1)
		assert.Eventually(t, "the stream is counted", func() bool { return g.metric(`hopgate_retained_messages{exchange="order.created"}`) == "702" })

		g.operate("replay", `{}`).refused(422, "invalid_field", "nothing is selected")
		g.operate("replay", `{"snice": "24h"}`).refused(400, "invalid_json", "some of since")
	})
}

func TestReplayReadsOnlyItsTime(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(retainedOrders)
		w.retainOrders(g, 1000)
		since := nextSecond(t)
		middle := w.retainOrders(g, 3)
		until := nextSecond(t)
		last := w.retainOrders(g, 1000)
		end := nextSecond(t)
		g.apply(retainedOrders + strings.Replace(newcomer, ", idempotency: true", "", 1))
		g.ready()

		assert.DeepEqual(t, "between", g.replay(fmt.Sprintf(`{"since": %q, "until": %q}`, since, until)), retained.Progress{Total: 3, Scanned: 3, Done: 3})
		w.hook.replayed(middle...)
		assert.DeepEqual(t, "past the end", g.replay(fmt.Sprintf(`{"since": %q}`, end)), retained.Progress{})
		assert.Equal(t, "to the end of the last chunk", g.replay(fmt.Sprintf(`{"since": %q, "until": %q}`, until, end)).Total, 1000)
		w.hook.replayed(last...)
	})
}

func TestInterruptedReplaySaysWhereToGoOn(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(retainedOrders)
	ids := w.retainOrders(g, 100)
	g.apply(retainedOrders + newcomer)
	g.ready()
	out, _ := w.run(0, g.routes, "replay", "billing", "--since", "1h", "--dry-run")
	contains(t, out, "Would have replayed 100 of 100 retained messages.", "does not reach back")

	slow := w.exec("replay", "billing", "--since", "1h", "--rate", "2", "-c", g.routes)
	slow.log.await(`\d+ done, \d+ of 100 read`)
	slow.signal(os.Interrupt)
	position := slow.log.await(`to go on, run it again with --resume (\S+)`)[1]
	assert.Equal(t, "it failed", slow.wait() != nil, true)
	w.run(0, g.routes, "replay", "billing", "--resume", position)
	w.hook.replayed(ids...)

	_, complaint := w.run(1, g.routes, "replay", "billing", "--id", "nobody")
	contains(t, complaint, "has the id nobody")
	_, complaint = w.run(2, g.routes, "replay", "billing")
	contains(t, complaint, "nothing is selected")
}

func TestReplayCommandGoesThroughAGatewayInMemory(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(retainedOrders)
	ids := w.retainOrders(g, 3)
	g.apply(retainedOrders + newcomer)
	w.vars["GATEWAY_ADMIN_LISTEN"] = strings.TrimPrefix(g.admin, "http://")
	out, _ := w.run(0, g.routes, "replay", "billing", "--since", "1h", "--until", "0s")
	contains(t, out, "Replayed 3 of 3")
	w.hook.replayed(ids...)
	_, complaint := w.run(1, g.routes, "replay", "nobody", "--since", "1h")
	contains(t, complaint, `no subscription "nobody"`)
}

func TestOtherProgramsPublishesAreRetainedToo(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"topic", "direct", "fanout", "headers"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			assert.NoError(t, w.channel().ExchangeDeclare("erp", kind, true, false, false, false, nil))
			routes := "messages: {order: {exchange: erp, external: true, exchange_type: " + kind + ", retain: 1h, encryption: plaintext, encryption_reason: test}}\n"
			g := w.start(routes)
			w.inject("erp", "order", amqp091.Publishing{Body: []byte(`{"customer": 1, "theirs": 1}`)})
			ours := g.publish("order", `{"customer": 1}`)
			g.apply(routes + `subscriptions: {billing: {messages: order, url: "${HOOK}/billing", order_by: body.customer, max_age: 1m}}`)
			g.ready().replay(`{"since": "1h"}`)
			assert.Equal(t, "theirs", w.hook.next().body, `{"customer": 1, "theirs": 1}`)
			w.hook.replayed(ours)
		})
	}
}

func TestRetainHidesReturnsSoDedupKeepsOnlyWhatIsBound(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		routes := strings.Replace(retainedOrders, `/audit"`, `/audit", bind: [order.eu]`, 1)
		g := w.start(routes)
		id := g.publish("order.created", `{"region": "us"}`, "Idempotency-Key", "k")
		g.apply(strings.Replace(routes, "order.eu", "order.us", 1))
		assert.Equal(t, "id", g.ready().publish("order.created", `{"region": "us"}`, "Idempotency-Key", "k"), id)
		assert.Equal(t, "the call", w.hook.next().id, id)
	})
}

func TestChangingAndRemovingRetain(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(retainedOrders)
	ids := w.retainOrders(g, 2)
	longer := strings.Replace(retainedOrders, "7d", "30d", 1) + newcomer
	contains(t, fmt.Sprint(w.plan(0, retainedOrders, longer).ByHand), topology.HowToChangeAge)
	g.apply(longer)
	g.log.await("a stream may not keep what the routes ask for")
	contains(t, g.ready().report().Retained[0].Note, "was made with retain: 7d", topology.HowToChangeAge)
	assert.Equal(t, "before the remedy", w.maxAgeOf(retainedStream), "604800000")
	w.shield(longer)
	assert.Eventually(t, "the stream keeps 30d", func() bool { return w.maxAgeOf(retainedStream) == "2592000000" })
	g.replay(`{"since": "1h"}`)
	w.hook.replayed(ids...)

	without := strings.Replace(strings.Replace(longer, "retain: 30d, ", "", 1), `/audit"`, `/audit", bind: []`, 1)
	g.apply(without)
	assert.Eventually(t, "nothing hides returns", func() bool { return !g.post("order.created", `{"region": "us"}`).Routed })
	out, _ := w.run(0, g.routes, "topology", "prune", "--from", w.writeRoutes(longer))
	contains(t, out, "unbind  "+retainedStream, "keep    "+retainedStream, "rabbitmqctl delete_queue --vhost "+w.vhost+" "+retainedStream)
	g.apply(longer)
	assert.Equal(t, "still retained", g.ready().replay(`{"since": "1h", "dry_run": true}`).Done, 2)
}

// maxAgeOf returns, in milliseconds, the age by which a stream's writer really drops segments.
func (w *world) maxAgeOf(stream string) string {
	state := w.ctl("eval", fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<%q>>)), io:format("~w", [sys:get_state(amqqueue:get_pid(Q))]).`, w.vhost, stream))
	if match := regexp.MustCompile(`\{max_age,(\d+)\}`).FindStringSubmatch(state); match != nil {
		return match[1]
	}
	return state
}

func TestDeletedStreamIsMadeAgain(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(retainedOrders + newcomer + "broker: {heartbeat: 2s}")
	w.deleteQueue(retainedStream)
	g.log.await(`repaired the topology.*retained.*was missing`)
	g.publish("order.created", `{"region": "eu", "n": 1}`)
	assert.Equal(t, "retained", g.replay(`{"since": "1h", "dry_run": true}`).Done, 1)
}

var retainedBesideTicks = strings.Replace(retainedOrders, "subscriptions:", "  tick: {encryption: orders}\nsubscriptions:", 1) +
	`  clock: {messages: tick, url: "${HOOK}"}` + "\nbroker: {confirm_timeout: 2s, publish_attempts: 1}"

func TestStreamThatIsDownStopsOnlyItsExchange(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(retainedBesideTicks).stop()
	thaw := w.freeze("retained")
	g := w.begin(retainedBesideTicks).takesPublishes()
	status := g.post("order.created", `{"region": "eu"}`).status // a probe finds the frozen writer only on 3.10
	assert.Equal(t, "refused or unconfirmed", status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout, true)
	w.hook.awaitAll([]string{g.publish("tick", "{}")})
	thaw()
	w.hook.awaitAll([]string{g.ready().publish("order.created", `{"region": "eu"}`)})
}

// A stream whose leader is cut off confirms nothing, and answers no declare. The campaign has the real partition.
func TestStreamWithoutALeaderHasItsMessagesRefused(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	g := w.start(retainedBesideTicks)
	thaw, lift := w.freeze("retained"), proxy.Stall(retainedStream)
	g.post("order.created", `{"region": "eu"}`).refused(504, "outcome_unknown", "did not confirm")
	g.log.await("a stream's queue is down")
	g.post("order.created", `{"region": "eu"}`).refused(503, "broker_unavailable", "")
	contains(t, g.report().Broker.Fault, "rabbitmq-streams stream_status --vhost "+w.vhost+" "+retainedStream)

	proxy.Cut()
	assert.Eventually(t, "a new connection", func() bool { return g.report().Broker.Recoveries > 0 })
	assert.Eventually(t, "ticks are taken again", func() bool { return g.post("tick", "{}").status == http.StatusAccepted })
	w.hook.awaitAll([]string{g.takesPublishes().publish("tick", "{}")})
	g.unready("does not answer")
	thaw()
	lift()
	w.hook.awaitAll([]string{g.ready().publish("order.created", `{"region": "eu"}`)})
}

func TestSlowNetworkIsNotTakenForTheEndOfAStream(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(retainedOrders)
	large := `{"region": "eu", "filler": ` + quoted(700_000) + "}\n"
	g.batch(http.StatusAccepted, "order.created", large+strings.Repeat(`{"region": "eu", "filler": `+quoted(10_000)+"}\n", 30))
	w.viaProxy().Throttle(300_000)
	out, _ := w.run(0, g.routes, "replay", "audit", "--since", "1h", "--dry-run")
	contains(t, out, "31 of 31")
}

func TestReplayOfABusyStreamEnds(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(strings.Replace(orders, "orders}", "orders, retain: 1h}", 1))
		traffic := g.trickle()
		traffic.await(50, http.StatusAccepted)
		assert.Equal(t, "it has those from before", g.replay(`{"since": "1h", "dry_run": true}`).Done >= 50, true)
		traffic.settle(w.hook)
	})
}

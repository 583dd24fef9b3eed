package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
)

func (g *gateway) awaitOverdue(code string) (detail string) {
	g.t.Helper()
	assert.Eventually(g.t, "a message is overdue with "+code, func() bool {
		last := g.report().Delayed.Failure
		if last != nil && last.Code == code {
			detail = last.Detail
		}
		return detail != ""
	})
	return detail
}

func TestUnroutableDelayedMessagesAreKeptAndHoldUpNoOther(t *testing.T) {
	const routes = `
messages:
  reminder: {encryption: orders, max_delay: 1h, routing_key: "{body.region}", mandatory: true}
  hint: {encryption: orders, max_delay: 1h, routing_key: "{body.region}"}
subscriptions:
  billing: {messages: "*", bind: [eu], url: "${HOOK}"}
` + withHistory
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(routes)
		var kept []string
		for _, result := range g.batch(http.StatusAccepted, "reminder", strings.Repeat(`{"region": "us"}`+"\n", 500), "Hopgate-Delay", "0s") {
			kept = append(kept, result.ID)
		}
		unwanted, wanted := g.delay("hint", `{"region": "us"}`, "0s"), g.delay("reminder", `{"region": "eu"}`, "500ms")
		assert.Equal(t, "the call", w.hook.next().id, wanted.ID)
		g.awaitDelayed(status.DelayedDepth{Overdue: 500})
		contains(t, g.awaitOverdue("UNROUTABLE"), `routing key "us"; bind a subscription`)
		g.log.await("cannot be published; keeping it.*" + kept[0])
		g.traces("id="+unwanted.ID, "delayed released_unrouted")

		g.apply(strings.Replace(routes, "[eu]", "[eu, us]", 1))
		w.hook.awaitAll(kept)
		g.awaitDelayed(status.DelayedDepth{})
		g.traces("id="+kept[0], "delayed overdue released delivered")
		assert.Equal(t, "counted once", g.metric(`hopgate_releases_total{message="reminder",outcome="overdue"}`), "500")
	})
}

func TestFullQueueGetsItsDelayedMessageOnceItHasRoom(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		const routes = reminders + `  full: {messages: reminder, url: "${HOOK}/full", paused: true, queue: {arguments: {x-max-length: 1}}}`
		g := w.start(routes)
		assert.Eventually(t, "the queue is full", func() bool { return g.post("reminder", "{}").status != http.StatusAccepted })
		id := g.delay("reminder", "{}", "0s").ID
		contains(t, g.awaitOverdue("REJECTED"), "make room in it")
		g.apply(strings.Replace(routes, "paused: true, ", "", 1))
		for c := w.hook.next(); c.id != id || c.URL.Path != "/full"; {
			c = w.hook.next()
		}
		g.log.await("published a delayed message.*" + id)
		g.awaitDelayed(status.DelayedDepth{})
	})
}

func TestQueueThatIsDownHoldsUpOnlyItsOwnDelayedMessages(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(`
broker: {confirm_timeout: 2s}
messages:
  reminder: {encryption: orders, max_delay: 1h}
  audit: {encryption: orders, max_delay: 1h, routing_key: "{body.region}"}
subscriptions:
  billing: {messages: "*", bind: [reminder, eu], url: "${HOOK}"}`)
	theirs := w.declare("theirs", nil)
	assert.NoError(t, w.channel().QueueBind(theirs, "us", "audit", false, nil))
	thaw := w.freeze(`^theirs$`)
	stuck := map[string]bool{}
	for _, result := range g.batch(http.StatusAccepted, "audit", strings.Repeat(`{"region": "us"}`+"\n", 600), "Hopgate-Delay", "0s") {
		stuck[result.ID] = true
	}
	id := g.delay("reminder", "{}", "500ms").ID
	assert.Equal(t, "the call", w.hook.next().id, id)
	contains(t, g.awaitOverdue("UNCONFIRMED"), "a queue behind it is down")
	id = g.delay("audit", `{"region": "eu"}`, "0s").ID
	assert.Equal(t, "the call for another key", w.hook.next().id, id)
	assert.Equal(t, "it was overdue", strings.Contains(g.log.String(), `again","message":"audit","id":"`+id), false)

	thaw()
	arrivals, err := w.channel().Consume(theirs, "", true, false, false, false, nil)
	assert.NoError(t, err)
	for len(stuck) > 0 {
		delete(stuck, assert.Receive(t, "an audit", arrivals).MessageId)
	}
}

func TestDelayedMessageFollowsItsRoutesAndOutlastsTheirAbsence(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(reminders)
	a := g.delay("reminder", "{}", "4s")
	g.apply(strings.Replace(reminders, ", max_delay: 365d", "", 1))
	g.log.await("no message has max_delay any more")
	assert.Eventually(t, "it is due", func() bool { return w.inspect(ladder+".due").Messages == 1 })
	out, _ := w.run(0, g.routes, "topology", "prune", "--from", w.writeRoutes(reminders))
	assert.Equal(t, "pruned", out, "keep    "+ladder+".due: it is in use (messages: 1, consumers: 0)\n")

	g.apply(strings.Replace(reminders, "max_delay: 365d", "max_delay: 1s, exchange: later, routing_key: moved", 1))
	assert.Equal(t, "the call", w.hook.next().id, a.ID)

	withDelay := w.write("old.yaml", withPreamble(reminders))
	g.apply(strings.Replace(reminders, ", max_delay: 365d", "", 1))
	assert.Eventually(t, "nobody reads the ladders", func() bool {
		return w.inspect(ladder+".due").Consumers+w.inspect("hopgate.gateway.overdue.due").Consumers == 0
	})
	w.run(0, g.routes, "topology", "prune", "--from", withDelay)
	left := w.ctl("list_queues", "--vhost", w.vhost, "name") + w.ctl("list_exchanges", "--vhost", w.vhost, "name")
	assert.Equal(t, "what is left of the ladders", strings.Count(left, ladder)+strings.Count(left, "overdue"), 0)
}

func TestLadderIsRepaired(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(reminders)
	for _, damage := range []func(){
		func() { w.deleteQueue(ladder + ".250") },
		func() { w.deleteExchange(ladder + ".250") },
		func() { w.deleteQueue(ladder + ".due"); g.log.await(`repaired.*delay.due`) },
	} {
		damage()
		var a answer
		assert.Eventually(t, "a delay is accepted", func() bool {
			a = g.post("reminder", "{}", "Hopgate-Delay", "0s")
			return a.status == http.StatusAccepted
		})
		w.hook.awaitAll([]string{a.ID})
	}
}

func TestLadderThatCannotBeDeclaredStopsOnlyDelays(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.asUser("test", `^(?!hopgate\.gateway\.delay).*`, ".*", ".*")
	g := w.begin(strings.Replace(reminders, "  order.created", "  spooled: {encryption: orders, max_delay: 1h, outbox: true}\n  order.created", 1) + "outbox: {path: outbox.db}").takesPublishes()
	g.unready("delayed messages: ")
	contains(t, g.report().Delayed.Broken.Remedy, "give the broker's user the configure permission")
	g.post("reminder", "{}", "Hopgate-Delay", "1s").refused(503, "broker_unavailable", "the queues for delayed messages are not in place")
	parked := g.delay("spooled", "{}", "0s")
	w.hook.awaitAll([]string{g.publish("reminder", "{}"), g.publish("spooled", "{}")})

	w.asUser("test", ".*", ".*", ".*")
	g.ready()
	assert.Equal(t, "the call", w.hook.next().id, parked.ID)
}

func TestForeignPoliciesMakeNoDelayedMessageEarly(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.setPolicy(`delay\.[0-9]+$`, `{"message-ttl": 100}`)
	g := w.start(reminders)
	a := g.delay("reminder", "{}", "3s")
	w.hook.awaitOnTime(map[string]time.Time{a.ID: a.DeliverAt})

	w.setPolicy(".*", `{"message-ttl": 100}`)
	w.shield(reminders)
	for queue, policy := range w.policies() {
		if strings.Contains(queue, "delay") || strings.Contains(queue, "overdue") {
			contains(t, policy, "hopgate.gateway.shield.")
		}
	}
}

func TestStrangerInTheLadderIsKept(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(reminders)
	w.inject(ladder+".250", "1", amqp091.Publishing{MessageId: "new", Type: "reminder", Headers: amqp091.Table{"hopgate-delayed": "2"}})
	contains(t, g.awaitOverdue("UNKNOWN_FORMAT"), "run the newer release")
	g.awaitDelayed(status.DelayedDepth{Overdue: 1})
}

func TestExportedLadderAndStreamWorkWithoutDeclaring(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := strings.Replace(reminders, "max_delay", "retain: 1h, max_delay", 1) + "broker: {topology: verify}\n"
	file := w.writeRoutes(routes)
	_, missing := w.run(1, file, "topology", "verify")
	contains(t, missing, `queue "`+ladder+`.due" is missing`)
	definitions, _ := w.run(0, file, "topology", "export")
	assert.NoError(t, node.Import([]byte(definitions)))
	w.run(0, file, "topology", "verify")

	g := w.start(routes)
	assert.Equal(t, "the API's definitions", g.onAdmin().get("/api/topology").status, http.StatusOK)
	a := g.delay("reminder", "{}", "1250ms") // which passes over a rung
	g.delay("reminder", "{}", "3d")
	w.hook.awaitOnTime(map[string]time.Time{a.ID: a.DeliverAt})
	w.run(0, file, "replay", "billing", "--id", a.ID)
	assert.Equal(t, "replayed", w.hook.next().id, a.ID)

	g.stop()
	assert.Eventually(t, "the broker's view has both", func() bool {
		out, _ := w.run(0, file, "status")
		return strings.Contains(out, "Delayed: 1 waiting, 0 due, 0 overdue\n\nRetained: 1 of exchange reminder, for 1h")
	})
	out, _ := w.run(0, file, "explain", "reminder", "{}", "-H", "Hopgate-Deliver-At: "+time.Now().Add(time.Hour).Format(time.RFC3339))
	contains(t, out, "Longest delay  365d", "Delayed until  20", "for 1h, in stream hopgate.gateway.retained.reminder")
}

func TestDueMessageThatNothingTakesIsReportedAndHoldsUpNoOther(t *testing.T) {
	w := onRabbit(t)
	g := w.start(reminders)
	large := g.delay("reminder", quoted(600_000), "2s")
	g.stop()
	t.Run("under a lower limit", func(t *testing.T) {
		(&world{t: t}).limit("max_message_size", 512<<10)
		g = w.begin(reminders)
		g.unready("neither published nor put aside, because the broker's max_message_size")
		var ids []string
		for _, result := range g.batch(http.StatusAccepted, "reminder", strings.Repeat("{}\n", 300), "Hopgate-Delay", "0s") {
			ids = append(ids, result.ID)
		}
		w.hook.awaitAll(ids)
	})
	g.stop()
	w.start(reminders)
	assert.Equal(t, "the call", w.hook.next().id, large.ID)
}

func TestLadderWithAGapIsNotPruned(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	old := w.writeRoutes(reminders)
	w.run(0, old, "topology", "apply")
	w.deleteExchange(ladder + ".2000.sort")
	out, _ := w.run(0, w.writeRoutes(strings.Replace(reminders, ", max_delay: 365d", "", 1)), "topology", "prune", "--from", old)
	contains(t, out, "keep    "+ladder+".4000: its way down is missing")
	assert.Equal(t, "deleted", strings.Count(out, "delete"), 0)
}

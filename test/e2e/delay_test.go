package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

const (
	reminders = `
messages:
  reminder: {encryption: orders, max_delay: 365d}
  order.created: {encryption: orders}
subscriptions:
  billing: {messages: "*", url: "${HOOK}/billing"}
`
	ladder = "hopgate.gateway.delay"
)

// delay returns the answer to a message that must be accepted with a delay.
func (g *gateway) delay(message, body, wait string, header ...string) answer {
	g.t.Helper()
	a := g.post(message, body, append(header, "Hopgate-Delay", wait)...)
	if a.status != http.StatusAccepted || a.DeliverAt.IsZero() || strings.Contains(string(a.body), "routed") {
		g.t.Fatalf("delaying %s: %d %s", message, a.status, a.body)
	}
	return a
}

func (g *gateway) awaitDelayed(want status.DelayedDepth) {
	g.t.Helper()
	assert.Eventually(g.t, fmt.Sprintf("the delayed messages are %+v", want), func() bool {
		delayed := g.report().Delayed
		return delayed.Depth != nil && *delayed.Depth == want
	})
}

// awaitOnTime waits for a call for each id, and fails for any that is early.
func (e *endpoint) awaitOnTime(due map[string]time.Time) {
	e.t.Helper()
	e.awaitAll(slices.Collect(maps.Keys(due)))
	for _, c := range e.all() {
		if c.at.Before(due[c.id]) {
			e.t.Errorf("%s came %s early", c.id, due[c.id].Sub(c.at))
		}
	}
}

func TestLongDelaysHoldUpNoShortOne(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(reminders)
		for _, long := range []string{"365d", "50d", "30d"} { // past 32 bits of milliseconds, and past 31
			g.delay("reminder", "{}", long)
		}
		due, random := map[string]time.Time{}, rand.New(rand.NewPCG(1, 7))
		for range 200 {
			wait, began := time.Duration(random.Int64N(int64(4*time.Second))), time.Now()
			a := g.delay("reminder", `{"private": 1}`, wait.String())
			assert.Equal(t, "deliver_at is too soon", a.DeliverAt.Before(began.Add(wait)), false)
			due[a.ID] = a.DeliverAt
		}
		at := time.Now().Add(time.Second).Truncate(time.Millisecond)
		for _, result := range g.batch(http.StatusAccepted, "reminder", `[{"private": 1}, {"private": 1}]`, "Hopgate-Deliver-At", at.Format(time.RFC3339Nano)) {
			assert.Equal(t, "deliver_at", result.DeliverAt.Equal(at), true)
			due[result.ID] = at
		}
		began := time.Now()
		past := g.post("reminder", `{"private": 1}`, "Hopgate-Deliver-At", "2001-01-01T00:00:00Z")
		assert.Equal(t, "a past time stays", past.DeliverAt.Before(began), false)
		due[past.ID] = past.DeliverAt

		w.hook.awaitOnTime(due)
		g.awaitDelayed(status.DelayedDepth{Waiting: 3})
		assert.Equal(t, "calls", len(w.hook.all()), len(due))
		for _, c := range w.hook.all() {
			assert.Equal(t, "call", c.attempt()+" "+c.body, `1 {"private": 1}`)
		}
		assert.Equal(t, "waiting", g.metric(`hopgate_delayed_messages{state="waiting"}`), "3")
		assert.Equal(t, "accepted", g.metric(`hopgate_publishes_total{message="reminder",outcome="delayed"}`), "206")
		assert.Equal(t, "released", g.metric(`hopgate_releases_total{message="reminder",outcome="released"}`), "203")
	})
}

func TestDelayHeadersAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(reminders)
	for _, path := range []string{"", "/batch"} {
		g.post("reminder"+path, "{}", "Hopgate-Delay", "soon").refused(400, "invalid_header", "must be a duration")
		g.post("reminder"+path, "{}", "Hopgate-Deliver-At", "tomorrow").refused(400, "invalid_header", "RFC 3339")
		g.post("reminder"+path, "{}", "Hopgate-Delay", "366d").refused(400, "invalid_header", "max_delay of 365d")
		g.post("reminder"+path, "{}", "Hopgate-Delay", "1s", "Hopgate-Deliver-At", "2001-01-01T00:00:00Z").refused(400, "invalid_header", "not both")
		g.post("order.created"+path, "{}", "Hopgate-Delay", "1s").refused(400, "invalid_header", "has no max_delay")
		g.post("order.created"+path, "{}", "Hopgate-Deliver-At", "2001-01-01T00:00:00Z").refused(400, "invalid_header", "has no max_delay")
	}
	id := g.publish("reminder", "{}")
	assert.Equal(t, "the first call", w.hook.next().id, id)
	g.awaitDelayed(status.DelayedDepth{})

	asker := inMemory(t).start("messages: {quote: {encryption: orders, reply: {}}}")
	asker.ask("quote", "{}", "Hopgate-Delay", "1s").refused(400, "invalid_header", "a request cannot be delayed")
}

func TestDelayedMessageWaitsEncryptedAndIsReleasedClean(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(`
messages:
  reminder:
    {encryption: orders, max_delay: 1h, routing_key: "remind.{body.region}", amqp: {expiration: 1m, priority: 5, headers: {tenant: acme}}}
  brief: {encryption: orders, max_delay: 1h, amqp: {expiration: 100ms}}
  job: {encryption: orders, max_delay: 1h, queue: jobs}`)
	spy := w.spy("reminder")
	g.delay("reminder", `{"region": "eu", "private": 1}`, "1h")
	waiting := w.take(ladder + ".2048000")
	assert.Equal(t, "clear text on the broker", bytes.Contains(waiting.Body, []byte("private")), false)

	a := g.delay("reminder", `{"region": "eu"}`, "1750ms") // three rungs
	m := w.take(spy)
	assert.Equal(t, "released", fmt.Sprint(m.MessageId, m.Exchange, m.RoutingKey, m.Expiration, m.Priority, m.DeliveryMode), fmt.Sprint(a.ID, "reminder", "remind.eu", "60000", 5, 2))
	assert.DeepEqual(t, "headers", slices.Sorted(maps.Keys(m.Headers)), []string{"hopgate-deliver-at", "tenant", "x-d2-encryption-kid", "x-proto-type"})

	w.declare("jobs", nil)
	assert.Equal(t, "a job", g.delay("job", "{}", "0s").ID, w.take("jobs").MessageId)

	briefs, err := w.channel().Consume(w.spy("brief"), "", true, false, false, false, nil)
	assert.NoError(t, err)
	a = g.delay("brief", "{}", "1s")
	assert.Equal(t, "past its expiration", assert.Receive(t, "a brief one", briefs).MessageId, a.ID)
	assert.Equal(t, "early", time.Now().Before(a.DeliverAt), false)
}

func TestWaitingCostsNoAttemptAndNoAge(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(strings.Replace(reminders, "url:", "max_age: 5s, url:", 1) + withHistory)
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.attempt() == "1" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		a := g.delay("reminder", "{}", "7750ms")
		trace := g.traces("id="+a.ID, "delayed released retried delivered")
		assert.Equal(t, "due at", trace.Records[0].NextAt.Sub(a.DeliverAt).Abs() < time.Millisecond, true)
		assert.Equal(t, "attempts", trace.Records[3].Attempt, 2)
	})
}

func TestRepeatOfADelayedPublishKeepsItsIDAndTime(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(reminders + "dedup: {store: 'file:dedup.db'}")
		first := g.delay("reminder", "{}", "1h", "Idempotency-Key", "k")
		again := g.delay("reminder", "{}", "2h", "Idempotency-Key", "k")
		assert.Equal(t, "answer", string(again.body), string(first.body))
		g.awaitDelayed(status.DelayedDepth{Waiting: 1})

		soon := g.delay("reminder", "{}", "0s", "Idempotency-Key", "soon")
		assert.Equal(t, "id", w.hook.next().id, soon.ID)
		assert.Equal(t, "answer after its delivery", string(g.delay("reminder", "{}", "0s", "Idempotency-Key", "soon").body), string(soon.body))
	})
}

func TestDelayedMessageKeepsItsTimeThroughTheOutbox(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := strings.Replace(reminders, "max_delay", "outbox: true, max_delay", 1) + "outbox: {path: outbox.db}"
	restore := w.withoutBroker()
	g := w.begin(routes).takesPublishes()
	due := map[string]time.Time{g.spool("reminder", "{}"): {}}
	for _, wait := range []string{"0s", "6s", "30d"} {
		a := g.delay("reminder", "{}", wait)
		assert.Equal(t, "spooled", a.Spooled, true)
		if wait != "30d" {
			due[a.ID] = a.DeliverAt
		}
	}
	g.stop()

	restore()
	w.run(0, w.writeRoutes(routes), "topology", "apply")
	spy := w.spy("reminder")
	g = w.start(routes)
	w.hook.awaitOnTime(due)
	g.awaitDelayed(status.DelayedDepth{Waiting: 1})
	for range due {
		m := w.take(spy)
		assert.Equal(t, "its time", wire.Headers(m.Headers).Time("hopgate-deliver-at").Equal(due[m.MessageId]), true)
	}
}

func TestDelayedMessagesOutlastKilledGatewaysAndAKilledNode(t *testing.T) {
	w := onRabbit(t)
	g := w.serve(reminders).ready()
	due, random := map[string]time.Time{}, rand.New(rand.NewPCG(1, 7))
	for range 50 {
		wait := time.Duration(random.Int64N(int64(12 * time.Second)))
		for _, result := range g.batch(http.StatusAccepted, "reminder", strings.Repeat("{}\n", 20), "Hopgate-Delay", wait.String()) {
			due[result.ID] = result.DeliverAt
		}
	}
	calls := func(count int) {
		assert.Eventually(t, "some have come", func() bool { return len(w.hook.all()) >= count })
	}
	calls(100)
	g.kill()
	g = w.serve(reminders)
	calls(300)
	node.Kill()
	g.kill()
	assert.NoError(t, node.Start())
	w.serve(reminders)
	w.hook.awaitOnTime(due)
}

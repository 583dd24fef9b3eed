package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

const deduplicated = `
dedup: {store: "${STORE:-file:dedup.db}"}
messages:
  order.created: {encryption: orders}
  payment: {encryption: orders, id: body.event_id}
subscriptions:
  billing: {messages: "*", url: "${HOOK}/billing", idempotency: true}
`

func (w *world) withRedis() *testkit.Redis {
	skipIfShort(w.t, "Redis")
	redis, err := testkit.NewRedis()
	assert.NoError(w.t, err)
	w.t.Cleanup(func() { redis.Kill() })
	w.vars["STORE"] = redis.URL()
	return redis
}

// callsFor counts the calls with this id on this path.
func (e *endpoint) callsFor(id, path string) (count int) {
	for _, c := range e.all() {
		if c.id == id && c.URL.Path == path {
			count++
		}
	}
	return count
}

func TestOneKeyOverTwoReplicas(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.withRedis()
	replicas := []*gateway{w.serve(deduplicated).ready(), w.serve(deduplicated).ready()}
	spy := w.spy("order.created")
	ids := make([]string, 16)
	inParallel(len(ids), len(ids), func(i int) { ids[i] = replicas[i%2].publish("order.created", "{}", "Idempotency-Key", "k-1") })
	for _, id := range ids {
		assert.Equal(t, "id", id, ids[0])
	}
	assert.Equal(t, "UUID version", uuid.MustParse(ids[0]).Version(), 5)
	published := w.inspect(spy).Messages
	assert.Equal(t, "at most one publish for each replica", published <= 2, true)

	for _, g := range replicas {
		assert.Equal(t, "a later repeat's id", g.publish("order.created", "{}", "Idempotency-Key", `"k-1"`), ids[0])
		g.post("order.created", "[]", "Idempotency-Key", "k-1").refused(422, "key_reused", "another body")
	}
	assert.Equal(t, "publishes", w.inspect(spy).Messages, published)
	w.hook.awaitAll(ids[:1])
	assert.Equal(t, "no more calls than publishes", len(w.hook.all()) <= published, true)
}

func TestStoppedRedisStopsNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	redis := w.withRedis()
	g := w.start(deduplicated)
	w.hook.awaitAll([]string{g.publish("order.created", "{}", "Idempotency-Key", "before")})
	g.log.await(`"delivered"`)
	redis.Kill()

	id := g.publish("order.created", "{}", "Idempotency-Key", "during")
	assert.Equal(t, "call", w.hook.next().id, id)
	assert.Equal(t, "dead letter", w.deadLetter("billing", "HANDLER_EXCEPTION", "DEDUP_MARK", 1).MessageId, id)
	assert.Equal(t, "ready", g.get("/readyz").status, http.StatusOK)

	assert.NoError(t, redis.Start())
	assert.Eventually(t, "the store is used again", func() bool {
		g.publish("order.created", "{}", "Idempotency-Key", "after")
		return strings.Contains(g.log.String(), "the dedup store works again")
	})
}

func TestSendersOwnIDSurvivesARestart(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(deduplicated)
	spy := w.spy("payment")
	id := g.publish("payment", `{"event_id": 9007199254740993001}`)
	g.post("payment", `{}`, "Idempotency-Key", "9007199254740993001").refused(422, "missing_field", "body.event_id")

	second := w.exec("serve", "-c", g.routes)
	assert.Equal(t, "a second replica's exit", fmt.Sprint(second.wait()), "exit status 1")
	second.log.await("dedup.db is in use by another process")
	g.stop()

	g = w.start(deduplicated)
	assert.Equal(t, "id", g.publish("payment", `{"event_id": 9007199254740993001, "retry": 2}`, "Idempotency-Key", "new"), id)
	assert.Equal(t, "another event's id", g.publish("payment", `{"event_id": 9007199254740993002}`) == id, false)
	assert.Equal(t, "publishes", w.inspect(spy).Messages, 2)
}

func TestKeyWithoutAStoreStillGivesOneID(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(orders + "clients: {a: {token: a, publish: '*'}, b: {token: b, publish: '*'}}")
	as := func(client string) string {
		return g.publish("order.created", "{}", "Idempotency-Key", "k", "Authorization", "Bearer "+client)
	}
	assert.Equal(t, "same client", as("a"), as("a"))
	assert.Equal(t, "another client's id is the same", as("a") == as("b"), false)
}

func TestFailedPublishIsNotRemembered(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start("dedup: {store: 'file:dedup.db'}\nmessages: {ship: {encryption: orders, queue: fulfilment}}")
	g.post("ship", "{}", "Idempotency-Key", "k").refused(503, "unroutable", "queue fulfilment does not exist")
	w.declare("fulfilment", nil)
	id := g.publish("ship", "{}", "Idempotency-Key", "k")
	assert.Equal(t, "message", w.take("fulfilment").MessageId, id)
}

func TestCopiesMakeOneCallForEachSubscription(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		release := w.hook.hang()
		g := w.start(`
dedup: {store: "file:dedup.db"}
messages:
  created: {encryption: plaintext, encryption_reason: test}
  shipped: {encryption: plaintext, encryption_reason: test}
subscriptions:
  billing: {messages: "*", url: "${HOOK}/billing", idempotency: true}
  audit: {messages: created, url: "${HOOK}/audit", idempotency: true}
`)
		for _, exchange := range []string{"created", "created", "created", "shipped"} {
			w.inject(exchange, exchange, amqp091.Publishing{MessageId: "order-1", Body: []byte("{}")})
		}
		for range 3 {
			w.hook.next()
		}
		release()
		g.log.await(`(?s)("duplicate".*){4}`)
		assert.Equal(t, "billing's calls", w.hook.callsFor("order-1", "/billing"), 2)
		assert.Equal(t, "audit's calls", w.hook.callsFor("order-1", "/audit"), 1)
	})
}

func TestFailedCallIsNotMarked(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.answer(http.StatusInternalServerError)
		w.start(deduplicated).publish("order.created", "{}")
		w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
		assert.Equal(t, "calls", len(w.hook.all()), 4)
	})
}

func TestKeyCoversTheAddress(t *testing.T) {
	t.Parallel()
	g := inMemory(t).start(strings.Replace(deduplicated, "encryption: orders}", `encryption: orders, routing_key: "{header.x-region}", headers: x-tenant}`, 1))
	post := func(region, tenant string) answer {
		return g.post("order.created", "{}", "Idempotency-Key", "k", "X-Region", region, "X-Tenant", tenant)
	}
	assert.Equal(t, "a repeat's id", post("eu", "a").ID, post("eu", "a").ID)
	post("us", "a").refused(422, "key_reused", "routing key")
	post("eu", "b").refused(422, "key_reused", "listed header")
}

func TestIDUsedAgainAfterTheWindowIsANewMessage(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(strings.Replace(deduplicated, "encryption: orders", "encryption: plaintext, encryption_reason: test", 1))
	first := time.Now().Add(-24 * time.Hour)
	send := func(after time.Duration) {
		w.inject("order.created", "order.created", amqp091.Publishing{MessageId: "daily", Timestamp: first.Add(after), Body: []byte("{}")})
	}
	send(0)
	g.log.await(`"delivered"`)
	send(24*time.Hour - time.Second)
	g.log.await(`"duplicate"`)
	send(24 * time.Hour)
	g.log.await(`(?s)"delivered".*"delivered"`)
}

func TestFrozenStoreDeadLettersNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	redis := w.withRedis()
	g := w.start(deduplicated)
	conn, err := net.Dial("tcp", testkit.Loopback(redis.Port))
	assert.NoError(t, err)
	defer conn.Close()
	_, err = fmt.Fprint(conn, "CLIENT PAUSE 8000\r\n")
	assert.NoError(t, err)
	w.hook.awaitAll(g.fill(20, numbered))
	g.log.await("the dedup store fails")
	assert.Eventually(t, "all are delivered", func() bool { return g.subscription("billing").Counts["delivered"] == 20 })
	assert.Equal(t, "calls", len(w.hook.all()), 20)
}

func TestDeliveryThatCannotBeMarkedMayBeAcknowledged(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	redis := w.withRedis()
	g := w.start(strings.Replace(deduplicated, "dedup: {", "dedup: {on_failure: ack, ", 1))
	redis.Kill()
	id := g.publish("order.created", "{}")
	g.log.await(`(?s)cannot mark a delivered message.*"delivered".*` + id)
	assert.Equal(t, "unmarked", g.metric(`hopgate_unmarked_total{subscription="billing"}`), "1")
}

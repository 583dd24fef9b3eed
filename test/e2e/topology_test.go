package e2e

import (
	"maps"
	"net/http"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

// These arguments are stored on users' brokers, which refuse any others.
func TestQueueArgumentsNeverChange(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(orders + `  old: {messages: order.created, url: "${HOOK}", queue: {type: classic}}`).stop()

	quorum := amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(1_000_000_000)}
	safely := amqp091.Table{"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"}
	classic, ttl := amqp091.Table{"x-queue-type": "classic"}, amqp091.Table{"x-message-ttl": int64(40)}
	to := func(exchange string) amqp091.Table {
		return amqp091.Table{"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": ""}
	}
	for queue, parts := range map[string][]amqp091.Table{
		"billing": {quorum, safely, to("billing.dlx")}, "billing.dlq": {quorum}, "billing.retry.1": {quorum, safely, ttl, to("billing.retry.return")},
		"old": {classic, to("old.dlx")}, "old.dlq": {classic}, "old.retry.1": {classic, ttl, to("old.retry.return")},
	} {
		args := amqp091.Table{}
		for _, part := range parts {
			maps.Copy(args, part)
		}
		w.inspect(queue)
		w.declare(queue, args)
	}
}

func TestChangedTierDelayJustWorks(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if c.attempt() == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	g := w.start(orders + "policies: {default: {tiers: [1h]}}")
	g.publish("order.created", "1")
	g.log.await("will retry")
	g.stop()

	for _, mode := range []string{"declare", "verify"} {
		g = w.start(orders + "policies: {default: {tiers: [30ms]}}\nbroker: {topology: " + mode + "}")
		id := g.publish("order.created", "2")
		g.log.await(`"delivered".*` + id + `","attempt":2`)
		g.stop()
	}
	w.inspect("billing.retry.0.30")
	assert.Equal(t, "messages in the old tier", w.inspect("billing.retry.0").Messages, 1)
}

func TestMismatchDeletesNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(with("queue: {type: classic}")).stop()
	w.inject("", "billing", amqp091.Publishing{Body: []byte("keep me")})

	g := w.serve(orders)
	contains(t, g.broken("billing", `queue "billing" exists with x-`), "set queue.type: classic")
	id := g.publish("order.created", "{}")
	assert.Equal(t, "message", string(w.take("billing").Body), "keep me")
	assert.Equal(t, "refusal of a file that matches", g.save(with("queue: {type: classic}")), "")
	w.hook.awaitAll([]string{id})

	g = w.serve("messages: {order.created: {encryption: orders, exchange_type: fanout}, other: {encryption: orders}}\nbroker: {publish_attempts: 1}")
	g.unready(`exchange "order.created" exists with type = 'topic', but the routes file needs 'fanout'`)
	g.takesPublishes().post("order.created", "{}").refused(503, "broker_unavailable", "not in place")
	assert.Equal(t, "the status of another message", g.post("other", "{}").status, http.StatusAccepted)
}

func TestVerifyCreatesNothingAndWaits(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	apply := func() { w.start(orders).stop() }
	g := w.begin(orders + "broker: {topology: verify, publish_attempts: 1}")
	g.unready(`queue "billing" is missing`)
	g.post("order.created", "{}").refused(503, "broker_unavailable", "not published")

	apply()
	g.ready()
	w.deleteQueue("billing.dlq")
	id := g.publish("order.created", "{}")
	g.unready(`queue "billing.dlq" is missing`)

	apply()
	assert.Equal(t, "dead letter", w.deadLetter("billing", "HANDLER_RESULT_FAILURE", "HTTP_422", 1).MessageId, id)
	g.ready()
	assert.Equal(t, "calls", len(w.hook.all()), 1)
}

func TestDeletedTopologyIsRepaired(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*world){
		"tier":                 func(w *world) { w.deleteQueue("billing.retry.0") },
		"tier exchange":        func(w *world) { w.deleteExchange("billing.retry.1") },
		"dead-letter queue":    func(w *world) { w.deleteQueue("billing.dlq") },
		"dead-letter exchange": func(w *world) { w.deleteExchange("billing.dlx") },
		"main queue":           func(w *world) { w.deleteQueue("billing") },
		"exchange":             func(w *world) { w.deleteExchange("order.created") },
		"binding": func(w *world) {
			assert.NoError(w.t, w.channel().QueueUnbind("billing", "order.created", "order.created", nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.hook.answer(http.StatusInternalServerError)
			g := w.start(orders)
			breakIt(w)
			var a answer
			assert.Eventually(t, "a publish is accepted", func() bool {
				a = g.post("order.created", "{}")
				return a.status == http.StatusAccepted
			})
			g.log.await("dead-lettered")
			assert.Equal(t, "dead letter", w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4).MessageId, a.ID)
			assert.Equal(t, "calls", len(w.hook.all()), 4)
			assert.Equal(t, "consumers", w.inspect("billing").Consumers, 1)
		})
	}
}

func TestDamageThatShowsNowhereIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + `  audit: {messages: order.created, url: "${HOOK}/audit"}` + "\nbroker: {heartbeat: 1s}")
	w.deleteExchange("billing.retry.return")
	assert.NoError(t, w.channel().QueueUnbind("audit", "order.created", "order.created", nil))
	assert.Eventually(t, "audit gets a message", func() bool {
		g.publish("order.created", "{}")
		return w.hook.next().URL.Path == "/audit"
	})
	assert.Eventually(t, "the way back from the tiers exists", func() bool {
		ch := w.channel()
		defer ch.Close()
		return ch.ExchangeDeclarePassive("billing.retry.return", "fanout", true, false, false, false, nil) == nil
	})
}

func TestUnboundDeadLetterQueueMakesAVerifierUnready(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	w.start(orders).stop()
	g := w.start(orders + "broker: {topology: verify}")
	assert.NoError(t, w.channel().QueueUnbind("billing.dlq", "", "billing.dlx", nil))
	g.publish("order.created", "{}")
	g.broken("billing", `queue "billing.dlq" is missing or unbound`)
	assert.NoError(t, w.channel().QueueBind("billing.dlq", "", "billing.dlx", false, nil))
	w.deadLetter("billing", "HANDLER_RESULT_FAILURE", "HTTP_422", 1)
	g.ready()
}

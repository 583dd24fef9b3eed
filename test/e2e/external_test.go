package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

const (
	erp      = "erp:orders"
	ownQueue = "hopgate.gateway.orders"
)

// external returns the routes that drain erp, with more settings.
func external(settings string) string {
	return "subscriptions:\n  orders: {" + settings + `url: "${HOOK}", queue: {name: "erp:orders", external: true}}` + "\n"
}

// theirs declares a queue as another team would, with just these arguments.
func (w *world) theirs(queue string, args amqp091.Table) {
	w.t.Helper()
	_, err := w.channel().QueueDeclare(queue, true, false, false, false, args)
	assert.NoError(w.t, err)
}

func quorum() amqp091.Table { return amqp091.Table{"x-queue-type": "quorum"} }

// produce puts numbered messages into erp, with the number as both body and id.
func (w *world) produce(count int) (ids []string) {
	w.t.Helper()
	ch := w.channel()
	defer ch.Close()
	var confirms []*amqp091.DeferredConfirmation
	for n := range count {
		ids = append(ids, strconv.Itoa(n))
		confirm, err := ch.PublishWithDeferredConfirm("", erp, false, false, amqp091.Publishing{MessageId: strconv.Itoa(n), Body: []byte(strconv.Itoa(n)), DeliveryMode: amqp091.Persistent})
		assert.NoError(w.t, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		assert.Equal(w.t, "confirmed", confirm.Wait(), true)
	}
	return ids
}

// notOurs lists the queues and bindings whose names do not start with "hopgate.", with their arguments.
func (w *world) notOurs() []string {
	all := w.ctl("list_queues", "--vhost", w.vhost, "name", "durable", "arguments") + w.ctl("list_bindings", "--vhost", w.vhost)
	return slices.Sorted(slices.Values(slices.DeleteFunc(strings.Split(all, "\n"), func(line string) bool { return strings.Contains(line, "hopgate.gateway.") })))
}

// recover has the webhook answer 204 from now on, and returns a function that waits until it has accepted each id.
func (e *endpoint) recover() (await func(ids []string)) {
	var accepted sync.Map
	e.handle(func(w http.ResponseWriter, c call) {
		accepted.Store(c.id, true)
		w.WriteHeader(http.StatusNoContent)
	})
	return func(ids []string) {
		e.t.Helper()
		assert.Eventually(e.t, "each message is accepted", func() bool {
			return !slices.ContainsFunc(ids, func(id string) bool { _, ok := accepted.Load(id); return !ok })
		})
	}
}

func TestFiveLinesDrainAnyQueue(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]amqp091.Table{
		"classic":  {"x-queue-type": "classic"},
		"priority": {"x-queue-type": "classic", "x-max-priority": int64(10)},
		"quorum":   {"x-queue-type": "quorum", "x-message-ttl": int64(3_600_000), "x-max-length": int64(1000), "x-dead-letter-exchange": "erp.dead"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.theirs(erp, args)
			assert.NoError(t, w.channel().QueueBind(erp, "order.#", "amq.topic", false, nil))
			before := w.notOurs()
			admin := w.vars["GATEWAY_BROKER_URL"]
			w.vars["GATEWAY_BROKER_URL"], _ = w.grant("hopgate-reader")
			w.hook.answer(http.StatusInternalServerError)
			g := w.start(external(""))

			// A consumer of a lower priority gets only what the gateway has no room for, or leaves behind.
			second, err := w.channel().Consume(erp, "", true, false, false, false, amqp091.Table{"x-priority": int64(-1)})
			assert.NoError(t, err)
			w.inject("amq.topic", "order.eu", amqp091.Publishing{Type: "Order", ContentType: "text/xml", Body: []byte("<order/>")})
			first := w.hook.next()
			assert.Equal(t, "the call", fmt.Sprintln(first.body, first.Header["Content-Type"], first.Header["Hopgate-Type"], first.Header["Hopgate-Routing-Key"], first.Header["Hopgate-Message"]), "<order/> [text/xml] [Order] [order.eu] []\n")
			g.awaitDead("orders", 1)
			assert.Equal(t, "attempts", len(w.hook.all()), 4)

			await := w.hook.recover()
			w.run(0, g.routes, "dlq", "replay", "orders", "--all", "--broker", admin)
			await([]string{first.id})
			w.run(0, g.routes, "topology", "verify")
			exported, _ := w.run(0, g.routes, "topology", "export")
			assert.Equal(t, "the export names the external queue", strings.Contains(exported, erp), false)
			g.stop()
			w.inject("", erp, amqp091.Publishing{Body: []byte("after")})
			assert.Equal(t, "the first that the second consumer sees", string(assert.Receive(t, "a message", second).Body), "after")

			assert.Eventually(t, "its consumer has gone", func() bool { return w.inspect(ownQueue).Consumers == 0 })
			pruned, _ := w.run(0, w.writeRoutes(withoutBilling), "topology", "prune", "--from", g.routes)
			contains(t, pruned, "delete  "+ownQueue+":")
			assert.DeepEqual(t, "the definitions", w.notOurs(), before)
		})
	}
}

func TestExternalQueueUnderVerify(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, quorum())
	declarer, _ := w.grant("hopgate-reader")
	w.vars["GATEWAY_BROKER_URL"], _ = w.grant("hopgate-reader-verify")
	ids := w.produce(5)
	g := w.begin(external("") + "broker: {topology: verify}")
	contains(t, g.broken("orders", `queue "`+ownQueue+`" is missing`), "gateway topology apply")
	assert.Equal(t, "messages left alone meanwhile", w.inspect(erp).Messages, 5)
	w.run(0, g.routes, "topology", "apply", "--broker", declarer)
	w.hook.awaitAll(ids)
}

func TestLongOutageDoesNotUseUpTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, queue string }{
		"retries on the broker": {"", ""},
		"retries in process":    {"policy: in-process, ", ""},
		"ordered":               {"order_by: correlation_id, ", ", single_active: true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.maxHold = 400 * time.Millisecond
			w.theirs(erp, amqp091.Table{"x-queue-type": "quorum", "x-single-active-consumer": c.queue != ""})
			ids := w.produce(20)
			w.hook.answer(http.StatusServiceUnavailable)
			routes := strings.Replace(external(c.settings), "external: true", "external: true"+c.queue, 1)
			g := w.start(routes + "policies: {default: {tiers: [20ms]}}")
			// Each hold that ends in the own queue hands back no more than all of them.
			for holds := 1; holds <= 30; holds++ {
				assert.Eventually(t, "another hold has ended", func() bool { return g.subscription("orders").Counts["handed_back"] >= int64(holds*len(ids)) })
			}
			await := w.hook.recover()
			assert.Equal(t, "refusal of an edit that has it probe at once", g.save(routes+"policies: {default: {tiers: [30ms]}}"), "")
			await(ids)
		})
	}
}

// With a delivery limit of 0, a single message that is handed back is lost.
func TestPausesAndStopsHandNothingBack(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(0)})
	ids := w.produce(200)
	w.hook.hang()
	routes := external("concurrency: 2, prefetch: 8, ") + "server: {drain: 0s}\n"
	g := w.start(routes)
	for round := 1; round <= 3; round++ {
		assert.Eventually(t, "it holds a full prefetch of the external queue", func() bool { return w.inspect(erp).Messages <= len(ids)-8*round })
		g.pauseAndResume("orders")
	}
	g.stop()
	await := w.hook.recover()
	w.start(routes)
	await(ids)
}

func TestKillsCostOneDelivery(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(1)})
	ids := w.produce(10)
	w.hook.hang()
	for kills := range 4 {
		called := len(w.hook.all())
		g := w.serve(external(""))
		assert.Eventually(t, "each has been called, and no move is under way", func() bool {
			return len(w.hook.all()) >= called+len(ids) && (kills == 0 || w.unacknowledged(erp) == 0)
		})
		g.kill()
	}
	await := w.hook.recover()
	w.start(external(""))
	await(ids)
}

// unacknowledged asks a quorum queue itself, since the broker's statistics lag.
func (w *world) unacknowledged(queue string) int {
	text, err := node.Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<%q>>)),
		{ok, {_, N}, _} = ra:local_query(amqqueue:get_pid(Q), fun rabbit_fifo:query_messages_checked_out/1), N`, w.vhost, queue)
	assert.NoError(w.t, err)
	count, err := strconv.Atoi(text)
	assert.NoError(w.t, err)
	return count
}

func TestMessageThatBreaksTheConnectionStopsItsSubscriptionInTime(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(8)})
	w.inject("", erp, amqp091.Publishing{MessageId: "first", Body: []byte("poisonous")})
	ids := w.produce(30)
	lift := w.viaProxy().Ban("poisonous")
	g := w.begin(external(""))
	g.log.await("reading one message at a time")
	contains(t, g.broken("orders", "6 times in a row"), "POST /api/subscriptions/orders/resume")

	lift()
	assert.Equal(t, "resume", g.onAdmin().request(http.MethodPost, "/api/subscriptions/orders/resume", nil).status, http.StatusOK)
	w.hook.awaitAll(append(ids, "first"))
}

func TestExternalQueueKeepsItsOrderAcrossReplicas(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, amqp091.Table{"x-queue-type": "quorum", "x-single-active-consumer": true})
	routes := strings.Replace(external("concurrency: 1, prefetch: 10, policy: in-process, "), "external: true", "external: true, single_active: true", 1)
	var permits atomic.Int64
	permits.Store(50)
	w.hook.handle(func(_ http.ResponseWriter, c call) {
		if permits.Add(-1) < 0 {
			<-c.Context().Done()
		}
	})
	first := w.start(routes + "server: {drain: 0s}")
	w.start(routes)
	ids := w.produce(300)
	w.hook.awaitAll(ids[:51])
	assert.Equal(t, "most of the backlog stays in the external queue", w.inspect(erp).Messages >= 200, true)

	permits.Store(1000)
	first.stop()
	w.hook.awaitAll(ids[51:])
	var order []string
	for _, c := range w.hook.all() {
		if !slices.Contains(order, c.id) {
			order = append(order, c.id)
		}
	}
	assert.DeepEqual(t, "the order of first calls", order, ids)
}

func TestExternalQueueThatIsDownBreaksOnlyItsSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, quorum())
	routes := strings.Replace(orders, "messages:\n", "messages:\n  order: {encryption: orders, queue: 'erp:orders'}\n", 1)
	g := w.start(routes + strings.TrimPrefix(external("messages: order, "), "subscriptions:\n") + "broker: {heartbeat: 2s, publish_attempts: 1}")
	thaw := w.freeze("^erp")
	g.broken("orders", `queue "erp:orders" does not answer`)
	g.post("order", "{}").refused(503, "broker_unavailable", "not published")
	g.trickle().undisturbed(w.hook)
	thaw()
	w.hook.awaitAll([]string{g.ready().publish("order", "{}")})
}

func TestProbesOfAQueueThatIsDownDoNotUseUpItsDeliveryLimit(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(7)})
	ids := w.produce(1)
	thaw := w.freeze("^erp")
	g := w.begin(external(""))
	g.broken("orders", `queue "erp:orders" does not answer`)
	for _, probes := range []int{5, 9} {
		assert.Eventually(t, fmt.Sprint(probes, " probes wait in the queue's mailbox"), func() bool {
			enough, err := node.Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<%q>>)), {Name, _} = amqqueue:get_pid(Q),
				Mailbox = io_lib:format("~w", [process_info(whereis(Name), messages)]), length(string:split(Mailbox, "{checkout,", all)) > %d`, w.vhost, erp, probes)
			assert.NoError(t, err)
			return enough == "true"
		})
	}
	thaw()
	w.hook.awaitAll(ids)
}

func TestStopDoesNotWaitForAnExternalQueueThatIsDown(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, quorum())
	g := w.start(external("") + "server: {drain: 10m}")
	w.freeze("^erp")
	g.stop() // which would wait for an answer to the cancel, until the broker closed the connection
}

func TestOrderedMovesIgnorePriorityAndWaitForTheirQueue(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, amqp091.Table{"x-queue-type": "classic", "x-single-active-consumer": true})
	var ids []string
	for n := range 30 {
		ids = append(ids, strconv.Itoa(n))
		w.inject("", erp, amqp091.Publishing{MessageId: ids[n], CorrelationId: "key", Priority: uint8(n % 2 * 5)})
	}
	w.asUser("test", ".*", `(dlx|dlq|orders)$`, ".*")
	g := w.begin(strings.Replace(external("order_by: correlation_id, concurrency: 2, "), "true", "true, single_active: true", 1))
	g.broken("orders", "cannot place a message of its external queue")
	w.asUser("test", ".*", ".*", ".*")
	for _, id := range ids {
		assert.Equal(t, "the next call", w.hook.next().id, id)
	}
	assert.Equal(t, "hand-backs", g.subscription("orders").Counts["handed_back"], 0)
}

func TestReloadToAMissingExternalQueueIsRefused(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, nil)
	g := w.start(external(""))
	contains(t, g.save(strings.Replace(external(""), erp, "erp:ordres", 1)), `queue "erp:ordres" is missing`)
	w.hook.awaitAll(w.produce(1))
}

func TestExternalQueueInMemory(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.answer(http.StatusInternalServerError)
	g := w.start("messages: {order: {encryption: orders, external: true}}\n" + external("messages: order, "))
	id := g.publish("order", "{}")
	assert.Equal(t, "dead letter", w.deadLetter(ownQueue, "RETRIES_EXHAUSTED", "HTTP_500", 4).MessageId, id)
	assert.Equal(t, "external queue", g.subscription("orders").ExternalQueue, erp)
}

// The routes are those of the manual, and the topology is the one that Vulthil declares.
func TestAdoptingAQueueBehindExchangeToExchangeBindings(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const exchange = "Acme.Orders.OrderPlaced"
	ch := w.channel()
	w.theirs("Shipping", amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "Shipping.Error"})
	assert.NoError(t, errors.Join(
		ch.ExchangeDeclare(exchange, "fanout", true, false, false, false, nil), ch.ExchangeDeclare("Shipping", "fanout", true, false, false, false, nil),
		ch.ExchangeBind("Shipping", "", exchange, false, nil), ch.QueueBind("Shipping", "", "Shipping", false, nil),
	))
	before := w.notOurs()
	manual, err := os.ReadFile("../../docs/guides/existing-broker.md")
	assert.NoError(t, err)
	recipe := regexp.MustCompile("(?s)\nmessages:\n  order.placed:.*?\n```").FindString(string(manual))
	g := w.start(strings.NewReplacer("```", "", "https://shipping.internal", "${HOOK}").Replace(recipe))

	for _, messageType := range []string{`"urn:message:Acme.Orders:OrderPlaced"`, `["urn:message:Acme.Orders:RushOrder", "urn:message:Acme.Orders:OrderPlaced"]`} {
		w.inject(exchange, "", amqp091.Publishing{Body: []byte(`{"messageId": "m", "sentTime": "2026-01-02T03:04:05.678Z", "messageType": ` + messageType + `, "message": {"n":1}}`)})
		c := w.hook.next()
		assert.Equal(t, "the call", fmt.Sprintln(c.id, c.body, c.Header["Hopgate-Message"], c.Header["Hopgate-Published-At"]), "m {\"n\":1} [order.placed] [2026-01-02T03:04:05Z]\n")
	}
	w.hook.awaitAll([]string{g.publish("order.placed", "{}")})
	assert.DeepEqual(t, "the definitions", w.notOurs(), before)
}

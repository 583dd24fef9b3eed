package e2e

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/wire/frame"
	"github.com/hopgate/hopgate/test/assert"
)

// remedyCase is a mistake in the topology, and what its remedy tells an operator to do.
type remedyCase struct {
	setUp          func(*world)
	routes         string
	reason, remedy string
	// Following the remedy is an edit to the routes, something done on the broker, or both.
	edit [2]string
	act  func(w *world, routes string)
	// queue, if set, is where a message must arrive from afterwards. Otherwise it is posted.
	queue string
}

func queueExists(name string, args amqp091.Table) func(*world) {
	return func(w *world) { w.theirs(name, args) }
}

func exchangeExists(name, kind string) func(*world) {
	return func(w *world) {
		assert.NoError(w.t, w.channel().ExchangeDeclare(name, kind, true, false, false, false, nil))
	}
}

func madeBy(routes string) func(*world) { return func(w *world) { w.start(routes).stop() } }

func byOwner(create func(*world)) func(*world, string) { return func(w *world, _ string) { create(w) } }

func addToBilling(settings string) [2]string { return [2]string{"url:", settings + ", url:"} }

func withOrder(settings string) string {
	return strings.Replace(orders, "{encryption: orders}", "{encryption: orders, "+settings+"}", 1)
}

const verifying = "broker: {topology: verify}\n"

func applyTopology(w *world, routes string) { w.run(0, routes, "topology", "apply") }

var (
	classicTTL = amqp091.Table{"x-queue-type": "classic", "x-message-ttl": int64(60_000)}
	stream     = amqp091.Table{"x-queue-type": "stream"}
)

var queueRemedies = map[string]remedyCase{
	"a queue with a time-to-live": {
		setUp: queueExists("billing", classicTTL), routes: orders, queue: "billing",
		reason: `queue "billing" exists with`, remedy: "set queue.external: true", edit: addToBilling("queue: {external: true}"),
	},
	"a priority queue": {
		setUp: queueExists("billing", amqp091.Table{"x-queue-type": "classic", "x-max-priority": int64(5)}), routes: with("queue: {type: classic}"), queue: "billing",
		reason: `queue "billing" exists with`, remedy: "set queue.external: true", edit: [2]string{"type: classic", "type: classic, external: true"},
	},
	"a queue with no arguments, to be left alone": {
		setUp: queueExists("billing", nil), routes: orders,
		reason: `queue "billing" exists with`, remedy: "another queue.name", edit: addToBilling("queue: {name: other}"),
	},
	"someone's queue under verify": {
		setUp: queueExists("billing", classicTTL), routes: orders + verifying, queue: "billing",
		reason: `queue "billing.dlq" is missing`, remedy: `if queue "billing" is another program's, first set queue.external: true`, edit: addToBilling("queue: {external: true}"), act: applyTopology,
	},
	"nothing under verify": {routes: orders + verifying, reason: `queue "billing" is missing`, remedy: `run "gateway topology apply"`, act: applyTopology},
	"another type": {
		setUp: madeBy(with("queue: {type: classic}")), routes: orders,
		reason: `queue "billing" exists with`, remedy: "either keep the queue and set queue.type: classic, or", edit: addToBilling("queue: {type: classic}"),
	},
	"a single active consumer": {
		setUp: madeBy(with("order_by: body.id")), routes: orders,
		reason: "x-single-active-consumer", remedy: "either keep the queue and set queue.single_active: true, or", edit: addToBilling("queue: {single_active: true}"),
	},
	"no single active consumer": {
		setUp: madeBy(orders), routes: with("order_by: body.id"),
		reason: "x-single-active-consumer", remedy: "either keep the queue and remove order_by and queue.single_active, or", edit: [2]string{"order_by: body.id, ", ""},
	},
	"a new length limit": {
		setUp: madeBy(orders), routes: with("queue: {arguments: {x-max-length: 5}}"),
		reason: "x-max-length", remedy: "either keep the queue and remove queue.arguments, or", edit: [2]string{"arguments: {x-max-length: 5}", ""},
	},
	"another length limit": {
		setUp: madeBy(with("queue: {arguments: {x-max-length: 9}}")), routes: with("queue: {arguments: {x-max-length: 5}}"),
		reason: "x-max-length", remedy: "either keep the queue and set queue.arguments.x-max-length: 9, or", edit: [2]string{"x-max-length: 5", "x-max-length: 9"},
	},
	"someone's queue in place of the dead letters": {
		setUp: queueExists("billing.dlq", classicTTL), routes: orders,
		reason: `queue "billing.dlq" exists with`, remedy: "another queue.name", edit: addToBilling("queue: {name: other}"),
	},
	"someone's exchange in place of a tier's": {
		setUp: exchangeExists("billing.retry.0", "topic"), routes: orders,
		reason: `exchange "billing.retry.0" exists with`, remedy: "another queue.name", edit: addToBilling("queue: {name: other}"),
	},
	"a stream": {
		setUp: queueExists("billing", stream), routes: orders,
		reason: "'stream'", remedy: "another queue.name, since the gateway cannot read a stream", edit: addToBilling("queue: {name: other}"),
	},
	"a stream under verify": {
		setUp: func(w *world) { madeBy(orders)(w); w.deleteQueue("billing"); w.theirs("billing", stream) }, routes: orders + verifying,
		reason: `queue "billing" is a stream`, remedy: "the queue.name of a classic or a quorum queue", edit: addToBilling("queue: {name: other}"), act: applyTopology,
	},
}

var externalRemedies = map[string]remedyCase{
	"a missing external queue": {
		routes: external(""), queue: erp, reason: `queue "erp:orders" is missing`, remedy: "have its owner create it", act: byOwner(queueExists(erp, nil)),
	},
	"an external stream": {
		setUp: func(w *world) { w.theirs(erp, stream); w.theirs("other", nil) }, routes: external(""), queue: "other",
		reason: `queue "erp:orders" is a stream`, remedy: "the queue.name of a classic or a quorum queue", edit: [2]string{erp, "other"},
	},
	"an external queue that may not be read": {
		setUp: func(w *world) { w.theirs(erp, nil); w.asUser("test", "^hopgate", "^hopgate", "^hopgate") }, routes: external(""), queue: erp,
		reason: `queue "erp:orders"`, remedy: "the read permission on it", act: func(w *world, _ string) { w.asUser("test", "^hopgate", "^hopgate", "^hopgate|erp:orders") },
	},
	"an exclusive consumer": {
		setUp: func(w *world) {
			w.declare(erp, nil)
			_, err := w.channel().Consume(erp, "", false, true, false, false, nil)
			assert.NoError(w.t, err)
		},
		routes: external(""), queue: erp, reason: "exclusive use", remedy: "have that program share it", act: func(w *world, _ string) { w.conn.Close() },
	},
	"an exclusive queue": {
		setUp: func(w *world) {
			_, err := w.channel().QueueDeclare(erp, false, false, true, false, amqp091.Table{"x-queue-type": "classic"})
			assert.NoError(w.t, err)
			w.theirs("other", nil)
		},
		routes: external(""), queue: "other", reason: "exclusive use", remedy: "another queue.name", edit: [2]string{erp, "other"},
	},
	"own queues of another type": {
		setUp:  func(w *world) { w.theirs(erp, nil); madeBy(external(""))(w) },
		routes: strings.Replace(external(""), "true", "true, type: classic", 1), queue: erp,
		reason: `queue "` + ownQueue + `" exists with`, remedy: "either keep the queue and set queue.type: quorum, or", edit: [2]string{"classic", "quorum"},
	},
	"someone's queue in place of the own one": {
		setUp: func(w *world) { w.theirs(erp, nil); w.theirs(ownQueue, nil) }, routes: external(""), queue: erp,
		reason: `queue "` + ownQueue + `" exists with`, remedy: "give the subscription another name", edit: [2]string{"  orders:", "  other:"},
	},
}

var exchangeRemedies = map[string]remedyCase{
	"an exchange of another type": {
		setUp: exchangeExists("order.created", "direct"), routes: orders,
		reason: `exchange "order.created" exists with type = 'direct'`, remedy: "set external: true and its exchange_type on its messages",
		edit: [2]string{"{encryption: orders}", "{encryption: orders, external: true, exchange_type: direct}"},
	},
	"an exchange without the alternate": {
		setUp: madeBy(orders), routes: withOrder("alternate_exchange: unrouted"),
		reason: "alternate-exchange", remedy: "give them another exchange", edit: [2]string{"alternate_exchange", "exchange: other, alternate_exchange"},
	},
	"someone's queue in place of the alternate's": {
		setUp: queueExists("unrouted", classicTTL), routes: withOrder("alternate_exchange: unrouted"),
		reason: `queue "unrouted" exists with`, remedy: "give alternate_exchange another name", edit: [2]string{"unrouted", "other"},
	},
	"a fault exchange of another type": {
		setUp: exchangeExists("Fault.Exchange", "fanout"), routes: orders + "broker: {}\n",
		reason: `exchange "Fault.Exchange" exists with`, remedy: "give broker.fault_exchange another name", edit: [2]string{"broker: {}", "broker: {fault_exchange: faults}"},
	},
	"a missing external exchange": {
		routes: withOrder("external: true"), reason: `exchange "order.created" is missing`, remedy: "have its owner create it", act: byOwner(exchangeExists("order.created", "topic")),
	},
}

func TestEachRemedyWorksWhenItIsFollowed(t *testing.T) {
	t.Parallel()
	for _, cases := range []map[string]remedyCase{queueRemedies, externalRemedies, exchangeRemedies} {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c.follow(onRabbit(t))
			})
		}
	}
}

func TestArgumentThatOnlyNewerBrokersTake(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const argument = "x-queue-leader-locator: balanced"
	routes := with("queue: {type: classic, arguments: {" + argument + "}}")
	if !strings.HasPrefix(node.Version, "3.") {
		w.hook.awaitAll([]string{w.start(routes).publish("order.created", "{}")})
		return
	}
	remedyCase{routes: routes, reason: "x-queue-leader-locator", remedy: "remove that argument from queue.arguments", edit: [2]string{argument, ""}}.follow(w)
}

func (c remedyCase) follow(w *world) {
	if c.setUp != nil {
		c.setUp(w)
	}
	g := w.begin(c.routes)
	assert.Eventually(w.t, "one line has the reason and the remedy", func() bool {
		said := g.get("/readyz?all").Detail
		for _, sub := range g.report().Subscriptions {
			if sub.Broken != nil {
				said += "\n" + sub.Broken.Reason + "; " + sub.Broken.Remedy
			}
		}
		return slices.ContainsFunc(strings.Split(said, "\n"), func(line string) bool { return strings.Contains(line, c.reason) && strings.Contains(line, c.remedy) })
	})
	g.stop()

	routes := strings.Replace(c.routes, c.edit[0], c.edit[1], 1)
	if c.act != nil {
		c.act(w, w.writeRoutes(routes))
	}
	g = w.start(routes)
	if c.queue == "" {
		w.hook.awaitAll([]string{g.publish("order.created", "{}")})
		return
	}
	keyring := frame.Symmetric(map[string]frame.Key{"k1": w.key()}, "k1", "d2/orders")
	w.inject("", c.queue, amqp091.Publishing{MessageId: "theirs", Body: keyring.Encrypt([]byte("{}"))})
	w.hook.awaitAll([]string{"theirs"})
}

func (w *world) key() frame.Key {
	key, err := base64.StdEncoding.DecodeString(w.vars["KEY"])
	assert.NoError(w.t, err)
	return frame.Key(key)
}

func TestPruneLeavesOtherProgramsQueuesAlone(t *testing.T) {
	t.Parallel()
	d2 := amqp091.Table{"x-queue-type": "classic", "x-dead-letter-exchange": "billing.dlx", "x-dead-letter-routing-key": ""}
	for name, c := range map[string]struct {
		setUp      func(*world)
		old, today string
	}{
		"declare":             {queueExists("billing", classicTTL), orders, withoutBilling},
		"verify":              {queueExists("billing", quorum()), orders + verifying, withoutBilling},
		"D2's, under verify":  {queueExists("billing", d2), with("queue: {type: classic}") + verifying, withoutBilling},
		"a dropped binding":   {queueExists("billing", nil), orders, with("bind: other")},
		"now an external one": {madeBy(orders), orders, with("queue: {external: true}")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			c.setUp(w)
			exchangeExists("order.created", "topic")(w)
			assert.NoError(t, w.channel().QueueBind("billing", "order.created", "order.created", false, nil))
			before := w.notOurs()
			pruned, _ := w.run(0, w.writeRoutes(c.today), "topology", "prune", "--from", w.writeRoutes(c.old))
			assert.Equal(t, "it deletes or unbinds", strings.Contains(pruned, "delete ") || strings.Contains(pruned, "unbind"), false)
			assert.DeepEqual(t, "the definitions", w.notOurs(), before)
		})
	}
}

func TestReloadLeavesTheBindingsOfSomeonesQueue(t *testing.T) {
	t.Parallel()
	for reason, configure := range map[string]string{"exists with": ".*", "ACCESS_REFUSED": "^(order|Fault)"} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.theirs("billing", classicTTL)
			exchangeExists("order.created", "topic")(w)
			assert.NoError(t, w.channel().QueueBind("billing", "order.created", "order.created", false, nil))
			before := w.notOurs()
			w.asUser("test", configure, ".*", ".*")
			g := w.begin(orders)
			g.broken("billing", reason)
			g.apply(with("bind: other"))
			assert.DeepEqual(t, "the definitions", w.notOurs(), before)
		})
	}
}

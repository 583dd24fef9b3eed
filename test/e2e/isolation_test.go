package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
)

// neighbours has a subscription to harm, and billing beside it, which must not notice.
const neighbours = `
messages:
  order.created: {encryption: orders}
  refund: {encryption: orders}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing"}
  victim: {messages: refund, url: "${HOOK}/victim"}
`

func (g *gateway) subscription(name string) status.Subscription {
	g.t.Helper()
	for _, sub := range g.report().Subscriptions {
		if sub.Name == name {
			return sub
		}
	}
	g.t.Fatalf("there is no subscription %s", name)
	return status.Subscription{}
}

// broken waits until a subscription is broken for a reason, and returns the remedy.
func (g *gateway) broken(name, reason string) (remedy string) {
	g.t.Helper()
	assert.Eventually(g.t, name+" is broken with "+reason, func() bool {
		sub := g.subscription(name)
		if sub.State == status.Broken {
			remedy = sub.Broken.Remedy
		}
		return sub.State == status.Broken && strings.Contains(sub.Broken.Reason, reason)
	})
	g.unready("subscription " + name + " is broken")
	assert.Equal(g.t, "hopgate_broken", g.metric(`hopgate_broken{subscription="`+name+`"}`), "1")
	g.takesPublishes()
	return remedy
}

// undisturbed ends a load, each of whose posts must have been accepted and delivered just once.
func (l *load) undisturbed(hook *endpoint) {
	l.g.t.Helper()
	l.await(20, http.StatusAccepted)
	l.settle(hook)
	calls := 0
	for _, c := range hook.all() {
		if c.URL.Path == "/billing" {
			calls++
		}
	}
	assert.Equal(l.g.t, "the neighbour's calls", calls, len(l.accepted))
	assert.Equal(l.g.t, "a connection was lost", strings.Contains(l.g.log.String(), "no connection to the broker"), false)
}

func (w *world) setPolicy(pattern, definition string) {
	w.eval(`ok = rabbit_policy:parse_set(<<%q>>, <<"theirs">>, <<%q>>, <<%q>>, 100, <<"queues">>, <<"guest">>)`, w.vhost, pattern, definition)
}

// asUser has the world's gateways log in as a user of their own, with these permissions.
func (w *world) asUser(password, configure, write, read string) {
	type object = map[string]any
	definitions, err := json.Marshal(object{
		"users":       []object{{"name": w.vhost, "password": password, "tags": []string{}}},
		"permissions": []object{{"user": w.vhost, "vhost": w.vhost, "configure": configure, "write": write, "read": read}},
	})
	assert.NoError(w.t, err)
	assert.NoError(w.t, node.Import(definitions))
	w.vars["GATEWAY_BROKER_URL"] = strings.Replace(node.URL(), "guest:guest", w.vhost+":"+password, 1) + w.vhost
}

// onQueues evaluates Erlang for each of the world's queues whose name matches, as Q, with its process as P.
func (w *world) onQueues(pattern, expression string) {
	w.eval(`[%s || Q <- rabbit_amqqueue:list(<<%q>>), P <- [amqqueue:get_pid(Q)], re:run(element(4, amqqueue:get_name(Q)), %q) =/= nomatch]`, expression, w.vhost, pattern)
}

// freeze makes queues stop answering, as quorum queues without a majority do.
func (w *world) freeze(pattern string) (thaw func()) {
	w.onQueues(pattern, "sys:suspend(P)")
	thaw = sync.OnceFunc(func() { w.onQueues(pattern, "sys:resume(P)") })
	w.t.Cleanup(thaw)
	return thaw
}

func TestFullDeadLetterQueueBreaksOnlyItsSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if c.URL.Path == "/victim" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	w.setPolicy(`^victim\.dlq$`, `{"max-length": 2, "overflow": "reject-publish"}`)
	g := w.start(neighbours)
	traffic := g.trickle()
	const refunds = 8
	for range refunds {
		id := g.publish("refund", "{}")
		g.log.await(`(dead-lettered|cannot place).*` + id)
	}
	remedy := g.broken("victim", `"victim.dlq" is full`)
	w.vars["GATEWAY_ADMIN_LISTEN"] = strings.TrimPrefix(g.admin, "http://")
	out, _ := w.run(0, g.routes, "status")
	contains(t, out, "victim is broken", remedy, "not fully working")
	traffic.undisturbed(w.hook)

	contains(t, remedy, `"gateway dlq purge victim --all"`)
	assert.Eventually(t, "purging has made room for all", func() bool {
		w.run(0, g.routes, "dlq", "purge", "victim", "--all", "--yes")
		return g.metric(`hopgate_deliveries_total{outcome="dead_lettered",subscription="victim"}`) == fmt.Sprint(refunds)
	})
	g.ready()
}

func TestQueueWithOtherArgumentsBreaksOnlyItsSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.declare("victim", amqp091.Table{"x-message-ttl": 1})
	g := w.begin(neighbours + "broker: {publish_attempts: 1}")
	contains(t, g.broken("victim", `queue "victim" exists with`), "queue.external: true")
	traffic := g.trickle()
	g.post("refund", "{}").refused(503, "broker_unavailable", "not in place")
	assert.Equal(t, "refusal of a reload beside it", g.save(neighbours+"broker: {publish_attempts: 1}\n# edited"), "")

	w.deleteQueue("victim")
	id := g.ready().publish("refund", "{}")
	g.log.await(`"delivered".*` + id)
	traffic.undisturbed(w.hook)
}

func TestMissingPermissionBreaksOnlyItsSubscription(t *testing.T) {
	t.Parallel()
	const allButVictim = `^(?!victim$)`
	for lacking, permissions := range map[string][3]string{
		"configure": {allButVictim, ".*", ".*"},
		"read":      {".*", ".*", allButVictim},
	} {
		t.Run(lacking, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.asUser("secret", permissions[0], permissions[1], permissions[2])
			g := w.begin(neighbours)
			contains(t, g.broken("victim", `queue "victim"`), "give the broker's user", lacking)
			traffic := g.trickle()

			w.ctl("set_permissions", "-p", w.vhost, w.vhost, ".*", ".*", ".*")
			id := g.ready().publish("refund", "{}")
			g.log.await(`"delivered".*` + id)
			traffic.undisturbed(w.hook)
		})
	}
}

func TestQueueThatIsDownBreaksOnlyItsSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(neighbours).stop()
	thaw := w.freeze("^victim$")
	g := w.begin(neighbours + oneAttempt)
	g.unready("subscription victim") // and so billing's check, which would be named first, has ended
	g.running("billing")
	traffic := g.trickle()
	contains(t, g.broken("victim", `queue "victim" does not answer`), "start the nodes")
	g.post("refund", "{}").refused(503, "broker_unavailable", "not in place")

	thaw()
	id := g.ready().publish("refund", "{}")
	g.log.await(`"delivered".*` + id)
	traffic.undisturbed(w.hook)
}

func TestLargeBatchForAQueueThatIsDownHoldsUpNoOtherPublish(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(neighbours + "broker: {publish_attempts: 1}")
	traffic := g.trickle()
	w.freeze("^victim$")
	for _, result := range g.batch(http.StatusMultiStatus, "refund", strings.Repeat("{}\n", 1000)) {
		assert.Equal(t, "a refund has failed", result.Error.Code != "", true)
	}
	g.publish("order.created", "{}")
	traffic.await(20, http.StatusAccepted)
	traffic.settle(w.hook)
}

func TestUnconfirmedMessageHoldsUpNoOtherOnItsChannel(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(`
broker: {publish_attempts: 1}
messages:
  order: {encryption: orders, routing_key: "order.{body.region}"}
subscriptions:
  billing: {messages: order, bind: order.eu, url: "${HOOK}/billing"}
  victim: {messages: order, bind: order.us, url: "${HOOK}/victim"}
`)
	g.publish("order", `{"region": "us"}`) // a channel's first message for a queue waits for that queue
	w.freeze("^victim$")
	results := g.batch(http.StatusMultiStatus, "order", `{"region": "us"}`+strings.Repeat("\n"+`{"region": "eu"}`, 300))
	for i, result := range results {
		assert.Equal(t, fmt.Sprint("event ", i, " was routed"), result.Routed, i > 0)
	}
}

func TestNodeWhoseQueuesAreAllSilentMakesTheGatewayUnready(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders)
	thaw := w.freeze(".")
	assert.Eventually(t, "it takes no publishes", func() bool { return strings.Contains(g.get("/readyz").Detail, "answers for no quorum queue") })
	thaw()
	w.hook.awaitAll([]string{g.ready().publish("order.created", "{}")})
}

func TestUnreadableHeaderHarmsOnlyItsMessage(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(strings.Replace(neighbours, "refund: {encryption: orders}", "refund: {encryption: plaintext, encryption_reason: test}", 1))
	traffic := g.trickle()
	nested := amqp091.Table{}
	for range 40 {
		nested = amqp091.Table{"in": nested}
	}
	for id, header := range map[string]any{"deep": nested, "long": make([]any, 9000)} {
		w.inject("refund", "refund", amqp091.Publishing{MessageId: id, Body: []byte("{}"), Headers: amqp091.Table{"bad": header, "good": "kept"}})
	}
	g.awaitDead("victim", 2)
	out, _ := w.run(0, g.routes, "dlq", "show", "victim", "--id", "deep")
	contains(t, out, "UNREADABLE_HEADERS", "kept")
	w.run(0, g.routes, "dlq", "replay", "victim", "--all")
	g.log.await(`"delivered".*"deep"`)
	g.log.await(`"delivered".*"long"`)
	traffic.undisturbed(w.hook)
}

func TestConsumerThatItsQueueHasForgottenIsReplaced(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(neighbours)
	w.onQueues("^victim$", "[ra:process_command(P, {down, element(1, C), normal}) || C <- rabbit_amqqueue:consumers(Q)]")
	traffic := g.trickle()
	id := g.publish("refund", "{}")
	g.log.await(`(?s)has a backlog, and sends it nothing.*"delivered","subscription":"victim","id":"` + id)
	traffic.undisturbed(w.hook)
}

func TestPublishingOutlivesTheConsumingConnection(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + "service: survivor\nbroker: {publish_attempts: 1}")
	traffic := g.trickle()
	for line := range strings.Lines(w.ctl("list_connections", "pid", "client_properties")) {
		if strings.Contains(line, `"survivor consume"`) {
			w.ctl("close_connection", strings.Fields(line)[0], "test")
		}
	}
	g.log.await(`(?s)no connection to the broker.*connected to the broker`)
	traffic.await(20, http.StatusAccepted)
	traffic.settle(w.hook)
}

func TestQueueThatIsMadeAgainIsBoundAgain(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + `  audit: {messages: order.created, url: "${HOOK}/audit"}`)
	w.deleteQueue("audit")
	g.log.await(`repaired the topology.*audit`)
	assert.Equal(t, "repairs", g.metric("hopgate_topology_repairs_total"), "1")
	id := g.ready().publish("order.created", "{}")
	g.log.await(`"delivered","subscription":"audit","id":"` + id)
}

func TestWhatWentMissingWithoutAConnectionCountsAsARepair(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	g := w.start(retainedOrders + newcomer + `  cache: {messages: order.created, url: "${HOOK}", queue: {pattern: broadcast}}`)
	proxy.Refuse(true)
	proxy.Cut()
	w.deleteQueue("audit")
	w.deleteQueue("billing.dlq")
	w.deleteQueue(retainedStream)
	w.deleteExchange("order.created")
	proxy.Refuse(false)
	for _, damage := range []string{`queue ."audit."`, `queue ."billing.dlq."`, `queue ."` + retainedStream + `."`, `exchange ."order.created."`} {
		g.log.await(`repaired the topology.*` + damage + ` was missing`)
	}
	assert.Equal(t, "repairs, which leave out the broadcast queue", g.ready().metric("hopgate_topology_repairs_total"), "4")
}

func TestQueueThatCannotBeMadeAgainHoldsItsMessagesBack(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders + `  audit: {messages: order.created, url: "${HOOK}/audit"}` + "\nbroker: {heartbeat: 2s, publish_attempts: 1}")
	g.onAdmin().request(http.MethodPost, "/api/subscriptions/audit/pause", nil) // so that no consumer is cancelled
	assert.Eventually(t, "audit has no consumer", func() bool { return w.inspect("audit").Consumers == 0 })
	w.ctl("set_vhost_limits", "-p", w.vhost, `{"max-queues": 1}`)
	w.deleteQueue("audit")
	g.log.await(`queues are not in place.*audit`)
	g.post("order.created", "{}").refused(503, "broker_unavailable", "not in place")
}

func TestDeadLetterQueueThatNeverConfirmsCostsNoConnection(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(neighbours)
	thaw := w.freeze(`^victim\.dlq$`)
	for n := range 3 { // each waits for a confirm, and the gateway gets no other meanwhile
		w.inject("", "victim", amqp091.Publishing{MessageId: fmt.Sprint("plain", n)})
		g.log.await(fmt.Sprint(`cannot place.*plain`, n))
	}
	thaw()
	g.log.await(`dead-lettered.*plain2`)
	assert.Equal(t, "a connection was lost", strings.Contains(g.log.String(), "no connection to the broker"), false)
}

func TestWaitingReplicaOfAnOrderedSubscriptionIsStandby(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := with("order_by: body.key")
	active, waiting := w.start(routes), w.start(routes)
	states := func() string {
		return fmt.Sprint(active.subscription("billing").State, " ", waiting.subscription("billing").State)
	}
	assert.Equal(t, "states", states(), "running standby")
	active.stop()
	w.hook.awaitAll([]string{waiting.publish("order.created", "{}")})
	assert.Equal(t, "state after taking over", waiting.subscription("billing").State, status.Running)
}

func TestDroppedTypeHoldsUpNoOrderedMessage(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := func(messages string) string {
		return `
messages: {order.created: {encryption: orders}, dropped: {encryption: orders}}
subscriptions: {billing: {messages: ` + messages + `, url: "${HOOK}", order_by: body.key, prefetch: 16}}`
	}
	w.start(routes(`"*"`)).stop()
	g := w.start(routes("order.created"))
	var ids []string
	for range 30 {
		g.publish("dropped", `{"key":1}`)
		ids = append(ids, g.publish("order.created", `{"key":1}`))
	}
	for _, id := range ids {
		assert.Equal(t, "call", w.hook.next().id, id)
	}
}

func TestRotatedBrokerPasswordReloadsBesideARevokedToken(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := func(password, token string) string {
		w.asUser(password, ".*", ".*", ".*")
		url := w.vars["GATEWAY_BROKER_URL"]
		delete(w.vars, "GATEWAY_BROKER_URL")
		return orders + fmt.Sprintf("broker: {url: %q}\nclients: {shop: {token: %s, publish: '*'}}", url, token)
	}
	g := w.start(routes("first", "one"))
	assert.Equal(t, "refusal", g.save(routes("second", "two")), "")
	g.post("order.created", "{}", "Authorization", "Bearer one").refused(401, "unauthorized", "no client")

	w.ctl("close_all_connections", "-p", w.vhost, "test")
	g.log.await("no connection to the broker")
	w.hook.awaitAll([]string{g.ready().publish("order.created", "{}", "Authorization", "Bearer two")})
}

func TestRefusedReloadLeavesTheBrokerURLAsItWas(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	url := w.vars["GATEWAY_BROKER_URL"]
	delete(w.vars, "GATEWAY_BROKER_URL")
	g := w.start(orders + fmt.Sprintf("broker: {url: %q}", url))
	w.declare("taken", amqp091.Table{"x-message-ttl": 1})
	for _, other := range []string{url + "-absent", strings.Replace(url, "guest@", "wrong@", 1)} {
		refusal := g.save(orders + `  taken: {messages: order.created, url: "${HOOK}"}` + fmt.Sprintf("\nbroker: {url: %q}", other))
		contains(t, refusal, `queue "taken" exists with`)
		assert.Equal(t, "a look, which dials", g.onAdmin().get("/api/subscriptions/billing/dead-letters").status, http.StatusOK)
	}
}

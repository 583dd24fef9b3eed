package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/change"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

const teamFile = "subscriptions:\n  billing: {messages: order.created, url: '${HOOK}/billing'}\n"

func TestAddingAndRemovingATeamsFileReloads(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.write("teams/shop.yaml", withoutBilling)
	g := w.start("include: teams/*.yaml")
	var path string
	assert.Equal(t, "refusal", g.reloading(func() { path = w.write("teams/billing.yaml", teamFile) }), "")
	w.hook.awaitAll([]string{g.publish("order.created", "{}")})

	var copied string
	contains(t, g.reloading(func() { copied = w.write("teams/copy.yaml", teamFile) }), "copy.yaml:2:3", "billing.yaml:2:3")
	assert.Equal(t, "refusal", g.reloading(func() { assert.NoError(t, os.Remove(copied)) }), "")
	assert.Equal(t, "refusal", g.reloading(func() { assert.NoError(t, os.Remove(path)) }), "")
	assert.Equal(t, "subscriptions", len(g.report().Subscriptions), 0)
}

func TestFromNeedsACopyOfTheOlderTree(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const main = "include: teams/*.yaml\ndedup: {store: 'file:dedup.db'}\n" + withoutBilling
	w.write("teams/billing.yaml", teamFile)
	today := w.writeRoutes(main)
	for _, command := range [][]string{{"plan"}, {"topology", "prune"}} {
		_, refusal := w.run(1, today, append(command, "--from", w.writeRoutes(main))...)
		contains(t, refusal, "one of today's files", "a copy of the whole older tree")
	}
	w.write("old/teams/billing.yaml", teamFile)
	planned, _ := w.run(0, today, "plan", "--from", w.write("old/routes.yaml", withPreamble(main)))
	contains(t, planned, "Nothing changes")
}

func (w *world) plan(exit int, old, today string, args ...string) (report change.Report) {
	w.t.Helper()
	out, _ := w.run(exit, w.writeRoutes(today), append([]string{"plan", "--json", "--from", w.writeRoutes(old)}, args...)...)
	assert.NoError(w.t, json.Unmarshal([]byte(out), &report))
	return report
}

func TestPlanAsksTheBrokerAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs("billing", classicTTL)
	names := func() string { // sorted, since the broker lists them in no fixed order
		return strings.Join(slices.Sorted(strings.Lines(w.ctl("list_queues", "--vhost", w.vhost, "name")+w.ctl("list_exchanges", "--vhost", w.vhost, "name"))), "")
	}
	before := names()
	today := orders + strings.TrimPrefix(external(""), "subscriptions:\n") + `  fresh: {messages: order.created, url: "${HOOK}"}`
	w.plan(0, withoutBilling, today, "--offline")
	w.plan(0, withoutBilling, today, "--broker", "amqp://"+testkit.Loopback(testkit.FreePort()))
	refused := w.plan(1, withoutBilling, today).Refused
	assert.Equal(t, "refusals", len(refused), 2)
	contains(t, fmt.Sprint(refused), `queue "billing" exists with`, `queue "erp:orders" is missing`)
	const unbound = "messages: {order.created: {encryption: orders, external: true}}\n"
	contains(t, fmt.Sprint(w.plan(1, unbound, unbound+strings.Replace(teamFile, "billing:", "fresh:", 1)).Refused), `exchange "order.created" is missing`)
	assert.Equal(t, "on the broker", names(), before)
}

func TestPlansMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	const drainer = `  billing-old: {messages: order.created, url: "${HOOK}/old", queue: {name: billing}, bind: []}`
	for name, c := range map[string]struct{ wanted, during, after, pause string }{
		"order_by": {"order_by: body.n", "order_by: body.n, queue: {name: billing.2}, paused: true", "order_by: body.n, queue: {name: billing.2}", "set paused: true"},
		"type":     {"queue: {type: classic}", "queue: {type: classic, name: billing.2}", "queue: {type: classic, name: billing.2}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.hook.handle(func(w http.ResponseWriter, c call) {
				if c.attempt() == "1" && strings.HasSuffix(c.id, "00") {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			g := w.start(orders)
			refused := w.plan(1, orders, with(c.wanted)).Refused
			assert.Equal(t, "refusals", len(refused), 1)
			contains(t, refused[0].Steps[0], `set queue.name: "billing.2"`, c.pause, `billing-old, as billing is in the older file, but with queue.name: "billing" and bind: []`)
			contains(t, refused[0].Steps[1], "remove billing-old")

			traffic := g.trickle()
			traffic.await(20, http.StatusAccepted)
			during, after := with(c.during)+drainer, with(c.after)
			contains(t, fmt.Sprint(w.plan(0, orders, during).Unbound), `queue "billing" from exchange "order.created"`)
			g.apply(during)
			traffic.await(20, http.StatusAccepted)
			assert.Eventually(t, "the old queue has drained", func() bool {
				old := g.subscription("billing-old")
				return old.State == status.Running && old.Depth != nil && old.Depth.Backlog+old.Held+old.Depth.InRetry+old.Depth.Dead == 0 && old.Depth.Consumers == 1
			})
			g.apply(after)
			traffic.await(20, http.StatusAccepted)
			traffic.settle(w.hook)

			assert.Eventually(t, "its consumer has gone", func() bool { return w.inspect("billing").Consumers == 0 })
			pruned, _ := w.run(0, g.routes, "topology", "prune", "--from", w.writeRoutes(during))
			contains(t, pruned, "delete  billing:", "delete  billing.dlq:")
		})
	}
}

func TestPlansMigrationOfAnExternalQueuesOwnQueues(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.theirs(erp, nil)
	wanted := strings.Replace(external(""), "true", "true, type: classic", 1)
	g := w.start(external("paused: true, "))
	w.inject("", ownQueue, amqp091.Publishing{MessageId: "moved"})
	contains(t, w.plan(1, external(""), wanted).Refused[0].Steps[0], "Rename subscription orders to orders-2", `queue: {name: "hopgate.gateway.orders", type: quorum, single_active: true} and bind: []`)
	g.apply(strings.Replace(wanted, "  orders:", "  orders-2:", 1) + `  orders-old: {url: "${HOOK}", queue: {name: "hopgate.gateway.orders", type: quorum, single_active: true}, bind: []}`)
	w.hook.awaitAll(append(w.produce(1), "moved"))
}

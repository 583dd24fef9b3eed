package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
)

// fleetShows waits until the fleet's report is as wanted.
func (g *gateway) fleetShows(what string, holds func(status.Report, status.Subscription) bool) (report status.Report) {
	g.t.Helper()
	assert.Eventually(g.t, what, func() bool {
		report = status.Report{}
		assert.NoError(g.t, json.Unmarshal(g.onAdmin().get("/api/status?scope=fleet").body, &report))
		return holds(report, report.Subscriptions[0])
	})
	return report
}

func (g *gateway) hearsFrom(replicas int) {
	g.t.Helper()
	g.fleetShows(fmt.Sprint(replicas, " replicas are heard"), func(r status.Report, _ status.Subscription) bool { return len(r.Replicas) == replicas })
}

func TestAStandbyShowsTheFleetsState(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := with("order_by: correlation_id") + "policies: {in-process: {tiers: [2m]}}"
	active := w.start(routes)
	standby := w.start("# another version\n" + routes)
	standby.publish("order.created", "{}")
	active.publish("order.created", "{}")
	standby.fleetShows("both are delivered", func(r status.Report, sub status.Subscription) bool {
		return r.Messages[0].Counts["routed"] == 2 && sub.Counts["delivered"] == 2 && sub.Rates["delivered"] > 0
	})
	w.hook.answer(http.StatusInternalServerError)
	active.publish("order.created", "{}")
	report := standby.fleetShows("it is stuck", func(r status.Report, sub status.Subscription) bool {
		return sub.State == status.Failing && sub.States[r.Replica] == status.Standby
	})
	assert.Equal(t, "held", report.Subscriptions[0].Held, 1)
	assert.Equal(t, "the replicas run the same routes", report.Replicas[0].Routes == report.Replicas[1].Routes, false)

	for _, flags := range [][]string{{"--admin", strings.TrimPrefix(standby.admin, "http://")}, {}} { // without, it asks the broker
		out, _ := w.run(0, active.routes, append([]string{"status"}, flags...)...)
		contains(t, out, "failing", "HTTP_500", "is standby", report.Replicas[0].Name, report.Replicas[1].Routes)
	}
	active.stop()
	standby.hearsFrom(1)
}

func TestAPauseHoldsForTheWholeFleet(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	first, second := w.start(orders), w.start(orders)
	first.hearsFrom(2)
	second.hearsFrom(2)
	out, _ := w.run(0, first.routes, "pause", "billing")
	for _, g := range []*gateway{first, second} {
		contains(t, out, g.report().Replica+" has obeyed")
		assert.Equal(t, "the state", g.subscription("billing").State, status.Paused)
	}
	contains(t, string(first.operate("resume", "").body), `"paused":true`, `"fleet"`)
	assert.Eventually(t, "no replica consumes", func() bool { return w.inspect("billing").Consumers == 0 })
	ids := first.fill(20, numbered)
	first.stop()
	second.stop()

	// The pause goes by the queue, so another name does not end it.
	later := w.start(strings.Replace(orders, "billing: {", "invoicing: {queue: {name: billing}, ", 1))
	assert.DeepEqual(t, "what holds it", later.subscription("invoicing").PausedBy, []status.PausedBy{status.ByFleet})
	assert.Equal(t, "calls", len(w.hook.all()), 0)
	assert.Equal(t, "redeliveries", later.subscription("invoicing").Counts[status.Redeliveries], 0)

	answer := later.onAdmin().request(http.MethodPost, "/api/subscriptions/invoicing/resume?scope=fleet", nil)
	contains(t, string(answer.body), `"paused":false`)
	w.hook.awaitAll(ids)
}

func TestAFleetResumeEndsAnOperatorsPauseButNotTheFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(with("paused: true"))
		contains(t, string(g.operate("resume?scope=fleet", "").body), `"paused":true,"paused_by":["file"]`)
		g.apply(orders)
		g.operate("pause", "")
		g.operate("resume?scope=fleet", "")
		w.hook.awaitAll(g.fill(1, numbered))
		g.operate("pause?scope=all", "").refused(http.StatusBadRequest, "invalid_query", "replica or fleet")
	})
}

func TestAPauseOutlivesTheDeletionOfItsStream(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	first := w.start(orders)
	w.run(0, first.routes, "pause", "billing")
	w.deleteQueue("hopgate.gateway.pauses")
	first.log.await("stored a pause again")
	assert.Equal(t, "the state of a later replica", w.start(orders).subscription("billing").State, status.Paused)
}

func TestPausesThatCannotBeReadDoNotStopDelivery(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(orders).stop()
	w.freeze(`\.pauses$`)
	g := w.start(orders)
	w.hook.awaitAll(g.fill(1, numbered))
}

func TestWithoutTheFleetsStreamsAReplicaWorksAlone(t *testing.T) {
	t.Parallel()
	const released = `^(order\.created|Fault\.Exchange|amq\.default|billing(\.dlq|\.dlx|\.retry\.(return|[0-9.]+))?)$`
	for _, mode := range []string{"declare", "verify"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			w.asUser("test", released, released, released)
			routes := orders + "broker: {topology: " + mode + "}"
			for _, command := range []string{"apply", "verify"} {
				_, errs := w.run(0, w.writeRoutes(routes), "topology", command)
				contains(t, errs, "work alone")
			}
			g := w.start(routes)
			w.hook.awaitAll(g.fill(1, numbered))
			contains(t, g.report().Alone, "hopgate.gateway.pauses")
			g.hearsFrom(1)
			_, errs := w.run(1, g.routes, "pause", "billing")
			contains(t, errs, "nothing was stored")
			g.operate("pause?scope=fleet", "").refused(http.StatusServiceUnavailable, "broker_unavailable", "nothing was stored")
			contains(t, string(g.operate("pause", "").body), `"paused":true`)
			assert.Equal(t, "times that it has said so", strings.Count(g.log.String(), "works alone"), 1)

			w.asUser("test", ".*", ".*", ".*")
			w.run(0, g.routes, "topology", "apply")
			g.log.await("in touch with its fleet")
		})
	}
}

func TestStatusFlagsAMissingQueueAndABacklogsAge(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := w.writeRoutes(orders)
	w.run(0, routes, "topology", "apply")
	g := w.start(with("paused: true") + "broker: {topology: verify}")
	g.publish("order.created", "{}")
	assert.Eventually(t, "the backlog ages", func() bool {
		return !slices.Contains([]string{"0", "absent"}, g.metric(`hopgate_backlog_age_seconds{subscription="billing"}`))
	})
	w.deleteQueue("billing.dlq")
	g.fleetShows("it is flagged", func(_ status.Report, sub status.Subscription) bool {
		return sub.Trouble != nil && strings.Contains(sub.Trouble.Reason, "cannot be counted")
	})
}

func TestTheLastLineSaysWhatWasFinishedAndHandedBack(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		release := w.hook.hang()
		g := w.start(with("concurrency: 2"))
		g.fill(5, numbered)
		assert.Eventually(t, "all are held", func() bool { sub := g.subscription("billing"); return sub.Held == 5 && sub.InFlight == 2 })
		assert.Equal(t, "whole publishes", g.metric(`hopgate_publish_duration_seconds_count{message="order.created"}`), "1")
		g.signal(syscall.SIGTERM)
		g.log.await("draining")
		release()
		assert.NoError(t, g.wait())
		counts := g.log.await(`"stopped","publishes_finished":0,"deliveries_finished":(\d),"handed_back":(\d)`)
		assert.Equal(t, "finished", counts[1], fmt.Sprint(len(w.hook.all())))
		assert.Equal(t, "handed back", counts[2], fmt.Sprint(5-len(w.hook.all())))
	})
}

func TestTheFleetAndTheHistoryFollowAReloadToAnotherBroker(t *testing.T) {
	t.Parallel()
	w, other := onRabbit(t), onRabbit(t)
	delete(w.vars, "GATEWAY_BROKER_URL")
	on := func(w *world) string { return orders + withHistory + "broker: {url: '" + node.URL() + w.vhost + "'}" }
	g := w.start(on(w))
	g.apply(on(other))
	g.trace("id=any") // the first new connection takes the others along
	assert.Eventually(t, "it has left the first broker", func() bool { return w.inspect("billing").Consumers == 0 })
	g.ready().traces("id="+g.publish("order.created", "{}"), "routed delivered")
	w.run(0, g.routes, "pause", "billing")
	assert.Eventually(t, "it obeys", func() bool { return g.subscription("billing").State == status.Paused })
}

func TestPausesAreObeyedWithoutTheStreamOfHeartbeats(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.run(0, w.writeRoutes(orders), "topology", "apply")
	w.deleteQueue("hopgate.gateway.fleet")
	g := w.start(orders + "broker: {topology: verify}")
	_, errs := w.run(1, g.routes, "pause", "billing")
	contains(t, errs, "is stored, but the replicas cannot be heard")
	g.log.await("paused; its queue")
}

func TestAPauseFailsIfAReplicaDoesNotAnswer(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.serve(orders).ready()
	assert.Eventually(t, "it has been heard", func() bool {
		out, _ := w.run(0, g.routes, "status")
		return strings.Contains(out, "REPLICA")
	})
	g.signal(syscall.SIGSTOP)
	out, _ := w.run(1, g.routes, "pause", "billing")
	contains(t, out, "has not answered")
	g.signal(syscall.SIGCONT)
	g.log.await("paused; its queue")
}

func TestAnOldResumeDoesNotEndANewerPauseOfOneReplica(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.run(0, w.writeRoutes(orders), "resume", "billing")
	const released = `^(order\.created|Fault\.Exchange|billing.*)$`
	w.asUser("test", released, released, released)
	g := w.start(orders)
	g.operate("pause", "")
	w.asUser("test", ".*", ".*", ".*")
	g.log.await("in touch with its fleet")
	assert.Equal(t, "the state", g.subscription("billing").State, status.Paused)
}

func TestReplicaWithoutAPublishingConnectionStillFollowsPauses(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const routes = orders + "\nservice: late"
	first := w.start(routes)
	first.operate("pause?scope=fleet", "")
	id := first.publish("order.created", "{}")
	first.stop()

	w.viaProxy().Ban("late publish")
	g := w.begin(routes)
	assert.Eventually(t, "billing is paused", func() bool { return g.subscription("billing").State == status.Paused })
	g.operate("resume?scope=fleet", "")
	w.hook.awaitAll([]string{id})
}

func TestMessagesGetTheirConnectionsBeforeTheFleet(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.ctl("set_vhost_limits", "-p", w.vhost, `{"max-connections": 3}`)
	g := w.start(orders + withHistory)
	w.hook.awaitAll(g.fill(1, numbered))
	g.log.await("works alone.*allows no more connections")

	w.ctl("set_vhost_limits", "-p", w.vhost, `{"max-connections": 16}`)
	g.log.await("in touch with its fleet")
}

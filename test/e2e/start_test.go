package e2e

import (
	"strings"
	"testing"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
)

// oneAttempt shows each moment in which a message is held back, which further attempts would hide.
const oneAttempt = "broker: {publish_attempts: 1}\n"

func TestStartWaitsForTheChecksBehindALatePublishingConnection(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	lift := w.viaProxy().Ban("late publish")
	g := w.begin(neighbours + oneAttempt + "service: late")
	g.running("billing", "victim")
	w.freeze("^victim$") // so that its second check takes a while
	lift()

	g.takesPublishes()
	assert.Equal(t, "victim's state once the gateway is ready", g.subscription("victim").State, status.Broken)
	g.publish("order.created", "{}")
}

func TestStartWaitsForTheCheckOfAPausedSubscription(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(neighbours).stop()
	w.freeze("^victim$")
	g := w.begin(strings.Replace(neighbours, "victim: {", "victim: {paused: true, ", 1) + oneAttempt)

	g.takesPublishes()
	assert.Equal(t, "victim's check has ended once the gateway is ready", g.subscription("victim").Broken != nil, true)
	g.publish("order.created", "{}")
}

func TestOutboxMakesOnlyPlainReadinessHoldWithoutAPublishingConnection(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	lift := w.viaProxy().Ban("late publish")
	g := w.begin(spooling + "\nservice: late")
	g.running("billing")
	g.takesPublishes().unready("no connection")

	lift()
	g.ready().publish("order.created", "{}")
}

func (g *gateway) running(subscriptions ...string) {
	g.t.Helper()
	for _, name := range subscriptions {
		assert.Eventually(g.t, name+" runs", func() bool { return g.subscription(name).State == status.Running })
	}
}

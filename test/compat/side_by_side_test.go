//go:build compat

package compat

import (
	"net/http"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

// These tests are a rolling upgrade: both versions publish to one queue, and both consume it.

var bothVersions = map[version]bool{released: true, today: true}

func (v version) other() version {
	if v == released {
		return today
	}
	return released
}

func sideBySide(t *testing.T, routes string) (*world, map[version]*gateway) {
	w := newWorld(t, routes+`
subscriptions:
  billing: {messages: "*", url: "${HOOK}/billing"}
policies:
  default: {tiers: [20ms], jitter: 0.5, max_attempts: 10000}
`)
	gateways := map[version]*gateway{released: w.serve(released), today: w.serve(today)}
	assert.Eventually(t, "both consume", func() bool { return w.inspect("billing").Consumers == 2 })
	return w, gateways
}

func TestSideBySideEachDeliversWhatTheOtherPublishes(t *testing.T) {
	t.Parallel()
	w, gateways := sideBySide(t, "")
	for publisher, g := range gateways {
		for _, message := range everyEncoding {
			callers := map[version]bool{}
			for _, e := range g.publish(10, message) { // the broker deals them to its consumers in turn
				history := w.hook.delivered("billing", e)
				assert.Equal(t, "number of calls", len(history), 1)
				callers[history[0].by] = true
			}
			assert.DeepEqual(t, "who delivered "+message+" from "+string(publisher), callers, bothVersions)
		}
	}
}

func TestSideBySideEachCarriesOnWithTheOthersRetries(t *testing.T) {
	t.Parallel()
	w, gateways := sideBySide(t, "")
	// A message fails until it has gone from one version to the other, and back.
	w.hook.answerWith(func(history []call) int {
		handovers := 0
		for i := 1; i < len(history); i++ {
			if history[i].by != history[i-1].by {
				handovers++
			}
		}
		if handovers < 2 {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	for _, g := range gateways {
		for _, message := range everyEncoding {
			e := g.publish(1, message)[0] // alone in the queue, it goes to each consumer in turn
			for i, c := range w.hook.delivered("billing", e) {
				assert.Equal(t, "attempt in a call by "+string(c.by), c.attempt, i+1)
			}
		}
	}
}

func TestSideBySideEachReplaysTheOthersDeadLetters(t *testing.T) {
	t.Parallel()
	w, gateways := sideBySide(t, "")
	w.hook.answer(http.StatusUnprocessableEntity)
	events := append(gateways[released].publish(2, "order.created"), gateways[today].publish(2, "order.created")...)
	w.awaitDepth("billing.dlq", len(events))

	w.hook.answer(http.StatusOK)
	makers := map[version]bool{}
	for i, e := range events {
		maker := w.hook.await("billing", e, func(call) bool { return true })[0].by
		makers[maker] = true
		left := len(events) - i
		w.awaitDepth("billing.dlq", left) // the broker takes a moment to put back what was read
		want := deadLetter{ID: e.id, Type: e.message, Cause: "HANDLER_RESULT_FAILURE", Code: "HTTP_422", Attempts: 1, Body: e.body}
		assert.Equal(t, "dead letter from "+string(maker), w.deadLetter(maker.other(), e.id), want)
		w.awaitDepth("billing.dlq", left)
		assert.Equal(t, "dead letters replayed", w.replay(maker.other(), "--id", e.id), 1)
		assert.Equal(t, "number of calls", len(w.hook.delivered("billing", e)), 2)
	}
	assert.DeepEqual(t, "who made dead letters", makers, bothVersions)
}

func TestSideBySideEachKnowsTheOthersIdempotencyKeys(t *testing.T) {
	t.Parallel()
	_, gateways := sideBySide(t, `dedup: {store: "`+startRedis(t)+`"}`)
	for v, g := range gateways {
		e, key, other := newEvent("order.created", 1), "key-of-"+string(v), gateways[v.other()]
		first := g.post(e, key)
		assert.Equal(t, "the answer to a repeat", other.post(e, key), answer{Status: http.StatusAccepted, ID: first.ID, Routed: true})
		assert.Equal(t, "repeats seen by "+string(other.version), other.metric(`hopgate_publishes_total{message="order.created",outcome="repeated"}`), 1)
	}
}

func TestSideBySideTheReleasedVersionGoesOnThroughAPause(t *testing.T) {
	t.Parallel()
	w, gateways := sideBySide(t, "")
	var outcome struct{ Paused bool }
	w.run(today, &outcome, "pause", "billing")
	assert.Equal(t, "paused", outcome.Paused, true)
	assert.Eventually(t, "one consumes", func() bool { return w.inspect("billing").Consumers == 1 })
	for _, e := range gateways[today].publish(4, "order.created") {
		assert.Equal(t, "who delivered", w.hook.delivered("billing", e)[0].by, released)
	}
	w.run(today, &outcome, "resume", "billing")
	assert.Eventually(t, "both consume", func() bool { return w.inspect("billing").Consumers == 2 })
}

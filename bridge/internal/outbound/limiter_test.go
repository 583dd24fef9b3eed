package outbound

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/policies"
	"github.com/hopgate/hopgate/test/assert"
)

func timeToAcquire(t *testing.T, l *endpointLimiter) time.Duration {
	began := time.Now()
	assert.Equal(t, "may call", l.acquire(t.Context(), caller{}).mayCall(), true)
	return time.Since(began)
}

func TestLateFailureFromBeforeAnEditDoesNotDelayTheProbe(t *testing.T) {
	before := routesWithHook(t, `url: "http://old.invalid"`).Subscriptions["hook"]
	after := routesWithHook(t, `url: "http://new.invalid"`).Subscriptions["hook"]
	synctest.Test(t, func(t *testing.T) {
		l := newEndpointLimiter(event.Broadcast())
		fail := func(id string) {
			down := policies.Outcome{Status: 503, RetryAfter: time.Hour}
			l.observe(t.Context(), observation{id: id, settings: before, outcome: down}, time.Now())
		}
		l.configure(before)
		for id := "m"; l.outageSince().IsZero(); id += "m" {
			fail(id)
		}
		l.configure(after)
		fail("late")
		assert.Equal(t, "wait for the probe", timeToAcquire(t, l), 0)
	})
}

func TestStoppedWaitersDoNotUseUpAnEditedRate(t *testing.T) {
	before := routesWithHook(t, `url: "http://hook.invalid", rate: 1/m`).Subscriptions["hook"]
	after := routesWithHook(t, `url: "http://hook.invalid", rate: 2/m`).Subscriptions["hook"]
	synctest.Test(t, func(t *testing.T) {
		l := newEndpointLimiter(event.Broadcast())
		l.configure(before)
		timeToAcquire(t, l)
		l.release()
		intake, stop := context.WithCancel(t.Context())
		stopped := make(chan admission)
		go func() { stopped <- l.acquire(intake, caller{}) }()
		synctest.Wait()

		stop()
		l.configure(after)
		assert.Equal(t, "the stopped waiter's answer", <-stopped, cancelled)
		assert.Equal(t, "wait for the first call", timeToAcquire(t, l), 0)
	})
}

func TestAnOutageThatEndsWithoutAProbeLeavesTheOldConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := scenario{backlog: "a1 b1 c1", policy: "tiers: [1s], pause: {after: 2}", latency: time.Millisecond, answer: func(c hookCall) policies.Outcome {
			if c.name == "a1" {
				time.Sleep(100 * time.Millisecond) // it was under way when the outage began
			} else if c.at == 0 {
				return policies.Outcome{Status: 503}
			}
			return policies.Outcome{Status: 200}
		}}.play(t)
		if next := r.calls[3]; !next.fresh || next.at >= time.Second || r.calls[4].fresh {
			t.Errorf("the calls were %+v", r.calls)
		}
	})
}

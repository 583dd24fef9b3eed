package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

// fill publishes so many numbered orders, and returns their ids.
func (g *gateway) fill(count int, body func(n int) string) (ids []string) {
	for first := 0; first < count; first += 500 {
		var batch strings.Builder
		for n := first; n < min(first+500, count); n++ {
			fmt.Fprintln(&batch, body(n))
		}
		for _, result := range g.batch(http.StatusAccepted, "order.created", batch.String()) {
			ids = append(ids, result.ID)
		}
	}
	return ids
}

func numbered(n int) string { return fmt.Sprint(n) }

// with adds settings to the subscription in orders.
func with(settings string) string { return strings.Replace(orders, "url:", settings+", url:", 1) }

func TestBacklogWaitsOutAnOutageInItsQueue(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	paused := w.start(with("paused: true"))
	ids := paused.fill(10_000, numbered)
	assert.Equal(t, "consumers while paused", w.inspect("billing").Consumers, 0)
	paused.stop()

	w.hook.answer(http.StatusServiceUnavailable)
	g := w.serve(orders)
	g.log.await("the endpoint is down")
	// The whole retry schedule takes 100 ms, and only a probe comes after so long a silence.
	var probes []call
	for last := w.hook.next(); len(probes) < 2; {
		c := w.hook.next()
		if c.at.Sub(last.at) > 900*time.Millisecond {
			probes = append(probes, c)
		}
		last = c
	}
	assert.Equal(t, "calls are at most 9 failures, 16 under way and 2 probes", len(w.hook.all()) <= 9+16+2, true)
	assert.Equal(t, "the probes are one message", probes[0].id == probes[1].id, false)

	w.hook.answer(http.StatusNoContent)
	w.hook.awaitAll(ids)
	assert.Equal(t, "dead letters", w.inspect("billing.dlq").Messages, 0)
	spent := 0
	for _, c := range w.hook.all() {
		if c.attempt() != "1" {
			spent++
		}
	}
	assert.Equal(t, "at most 9 messages spent an attempt", spent <= 9+2, true)
}

func TestBadMessagesPauseNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.body != `"good"` {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		g := w.start(orders)
		g.fill(30, numbered)
		w.hook.awaitAll([]string{g.publish("order.created", `"good"`)})
		for range 30 {
			w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
		}
		assert.Equal(t, "paused", strings.Contains(g.log.String(), "the endpoint is down"), false)
	})
}

func TestSubscriptionComesBackFromTheConsumerTimeout(t *testing.T) {
	w := onRabbit(t)
	limit := func(timeout, tick int) {
		w.eval("application:set_env(rabbit, consumer_timeout, %d), application:set_env(rabbit, channel_tick_interval, %d)", timeout, tick)
	}
	limit(1000, 200)
	defer limit(1_800_000, 60_000)
	release := w.hook.hang()
	g := w.start(with("order_by: correlation_id"))
	first, second := g.publish("order.created", "1", "X-Correlation-Id", "a"), g.publish("order.created", "2", "X-Correlation-Id", "a")
	for range 2 {
		c := w.hook.next()
		assert.Equal(t, "call", c.id+" "+c.attempt(), first+" 1")
	}
	g.log.await("consumer lost.*timed out")
	release()
	w.hook.awaitAll([]string{second})

	w.deleteQueue("billing")
	assert.Eventually(t, "a publish is accepted", func() bool { return g.post("order.created", "3").status == http.StatusAccepted })
	assert.Eventually(t, "the new queue delivers", func() bool { return w.hook.next().body == "3" })
}

func TestRateSpacesCalls(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(with("rate: 20/s"))
	began := time.Now()
	w.hook.awaitAll(g.fill(11, numbered))
	assert.Equal(t, "eleven calls took half a second or more", time.Since(began) >= 500*time.Millisecond, true)
}

func TestSmallPrefetchStillPauses(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.answer(http.StatusServiceUnavailable)
	g := w.start(with("concurrency: 2, policy: in-process"))
	g.fill(100, numbered)
	g.log.await("the endpoint is down")
	assert.Equal(t, "dead letters", strings.Contains(g.log.String(), "dead-lettered"), false)
}

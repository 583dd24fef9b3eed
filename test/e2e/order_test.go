package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

// referee answers calls at random, and holds each key's first deliveries to their order.
type referee struct {
	t       *testing.T
	mu      sync.Mutex
	chance  *rand.Rand
	next    map[int]int // for each key, the first message that has not been taken
	taken   int
	waiting map[int]bool // keys whose last call failed
	overlap bool
}

func (r *referee) answer(w http.ResponseWriter, c call) {
	var key, n int
	if _, err := fmt.Sscanf(c.body, `{"key":%d,"n":%d}`, &key, &n); err != nil {
		r.t.Error(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.waiting, key)
	r.overlap = r.overlap || len(r.waiting) > 0
	switch {
	case n > r.next[key]:
		r.t.Errorf("key %d got message %d before %d", key, n, r.next[key])
	case r.chance.IntN(10) == 0:
		r.waiting[key] = true
		w.WriteHeader(http.StatusInternalServerError)
	case n == r.next[key]:
		r.next[key]++
		r.taken++
	}
}

func (r *referee) await(taken int) {
	r.t.Helper()
	assert.Eventually(r.t, fmt.Sprint(taken, " are taken"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.taken >= taken
	})
}

func TestOrderSurvivesFailuresAndTakeovers(t *testing.T) {
	t.Parallel()
	for _, queueType := range []string{"quorum", "classic"} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			const keys, each = 100, 20
			w := onRabbit(t)
			r := &referee{t: t, chance: rand.New(rand.NewPCG(1, 2)), next: map[int]int{}, waiting: map[int]bool{}}
			w.hook.handle(r.answer)
			routes := with("order_by: body.key, prefetch: 300, queue: {type: "+queueType+"}") + "policies: {in-process: {tiers: [30ms], max_attempts: 50}}"
			first, second, third := w.serve(routes).ready(), w.serve(routes).ready(), w.serve(routes).ready()
			var filling sync.WaitGroup
			defer filling.Wait()
			publisher := w.start("messages: {order.created: {encryption: orders}}")
			filling.Go(func() {
				publisher.fill(keys*each, func(i int) string { return fmt.Sprintf(`{"key":%d,"n":%d}`, i%keys, i/keys) })
			})

			r.await(keys * each / 10)
			first.stop()
			second.log.await("will retry")
			second.kill()
			r.await(keys * each)
			third.stop()
			assert.Equal(t, "other keys went on while one was failing", r.overlap, true)
			assert.Equal(t, "dead letters", w.inspect("billing.dlq").Messages, 0)
		})
	}
}

// While the queue is frozen, its commands pile up in order. So the gateway's probe is
// next in line when the active consumer leaves, as it may be when a node fails.
func TestProbeThatTakesOverKeepsTheOrder(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	routes := with("order_by: body.key, prefetch: 20")
	w.start(routes).stop()
	active := w.channel()
	assert.NoError(t, active.Qos(20, 0, false))
	held, err := active.Consume("billing", "", false, false, false, false, nil)
	assert.NoError(t, err)
	g := w.start("messages: {order.created: {encryption: orders}}")
	var ids []string
	for range 5 {
		ids = append(ids, g.publish("order.created", `{"key":1}`))
		assert.Receive(t, "a delivery", held)
	}

	thaw := w.freeze("^billing$")
	w.begin(routes)
	assert.Eventually(t, "a probe waits in the queue's mailbox", func() bool {
		mailbox, err := node.Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<"billing">>)),
			process_info(whereis(element(1, amqqueue:get_pid(Q))), messages)`, w.vhost)
		return err == nil && strings.Contains(mailbox, "checkout")
	})
	assert.NoError(t, active.Close())
	thaw()
	for _, id := range ids {
		assert.Equal(t, "call", w.hook.next().id, id)
	}
}

func TestDeadLetterReleasesItsKey(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.body == `{"key":"a","bad":true}` {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		g := w.start(with("order_by: body.key") + "policies: {in-process: {tiers: [10ms], max_attempts: 3}}")
		bad, good := g.publish("order.created", `{"key":"a","bad":true}`), g.publish("order.created", `{"key":"a"}`)
		for _, want := range []string{bad + "1", bad + "2", bad + "3", good + "1"} {
			c := w.hook.next()
			assert.Equal(t, "call", c.id+c.attempt(), want)
		}
		w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 3)
	})
}

func TestWaitingKeyHoldsUpNoOtherAndKeepsItsAttempts(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	w.hook.handle(func(w http.ResponseWriter, c call) {
		if c.body == `{"key":"a"}` && c.attempt() == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	g := w.start(with("order_by: body.key, concurrency: 1") + "policies: {in-process: {tiers: [3s], jitter: 0}}")
	waiting := g.publish("order.created", `{"key":"a"}`)
	g.log.await("will retry")
	w.hook.awaitAll([]string{g.publish("order.created", `{"key":"b"}`), g.publish("order.created", `{"unordered":true}`)})
	proxy.Cut()
	g.log.await(`"delivered".*` + waiting + `","attempt":2`)
	assert.Equal(t, "calls", w.hook.callsFor(waiting, "/billing"), 2)
}

func TestOneOrderedKeyWaitsOutAnOutage(t *testing.T) {
	onBoth(t, func(_ *testing.T, w *world) {
		w.hook.answer(http.StatusBadGateway)
		g := w.start(with("order_by: body.key") + "policies: {in-process: {tiers: [10ms], max_attempts: 2}}")
		id := g.publish("order.created", `{"key":"a"}`)
		g.log.await("the endpoint is down")
		w.hook.answer(http.StatusNoContent)
		g.log.await(`"delivered".*` + id + `","attempt":2`)
	})
}

func TestBroadcastReachesEveryReplica(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.withRedis()
	proxy := w.viaProxy()
	routes := with("queue: {pattern: broadcast}, idempotency: true") + `dedup: {store: "${STORE}"}`
	a, b := w.start(routes), w.start(routes)
	id := a.publish("order.created", "1")
	a.log.await(`"delivered".*` + id)
	b.log.await(`"delivered".*` + id)

	proxy.Cut()
	for _, g := range []*gateway{a, b} {
		g.log.await(`(?s)connected to the broker.*connected to the broker`)
		g.ready()
	}
	w.hook.answer(http.StatusUnprocessableEntity)
	a.publish("order.created", "2")
	for range 2 {
		w.deadLetter("billing", "HANDLER_RESULT_FAILURE", "HTTP_422", 1)
	}

	a.stop()
	b.stop()
	publisher := w.start("messages: {order.created: {encryption: orders}}")
	assert.Eventually(t, "the queues have gone", func() bool { return !publisher.post("order.created", "3").Routed })
}

func TestOneCallAtATimeKeepsTheQueuesOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.body == "0" && c.attempt() == "1" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		g := w.start(with("concurrency: 1, policy: in-process, queue: {single_active: true}") + "policies: {in-process: {tiers: [10ms]}}")
		ids := g.fill(50, numbered)
		for _, id := range append(ids[:1:1], ids...) {
			assert.Equal(t, "call", w.hook.next().id, id)
		}
	})
}

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

// policies returns the name of the policy that applies to each queue.
func (w *world) policies() map[string]string {
	byQueue := map[string]string{}
	for line := range strings.Lines(w.ctl("list_queues", "--vhost", w.vhost, "name", "policy")) {
		queue, policy, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		byQueue[queue] = policy
	}
	return byQueue
}

func (w *world) shield(routes string) {
	policies, _ := w.run(0, w.writeRoutes(routes), "topology", "export", "--policies")
	assert.NoError(w.t, node.Import([]byte(policies)))
}

func TestShieldsCoverExactlyOurQueues(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const first = orders + `  a.b: {messages: order.created, url: "${HOOK}", queue: {type: classic}}
  cache: {messages: order.created, url: "${HOOK}", queue: {pattern: broadcast}}`
	second := strings.ReplaceAll(orders, "billing", "audit")
	w.setPolicy(".*", `{"max-length": 1}`)
	w.shield(first)
	w.shield(second)
	w.start(first).stop()
	w.start(first + "\npolicies: {default: {tiers: [1h]}}")
	w.start(second)
	for _, foreign := range []string{"billing2", "my.billing", "billing.dlq.old", "billing.retry.x", "billing.0123abcd", "axb", "cache"} {
		w.declare(foreign, nil)
	}

	counts := map[string]int{}
	for queue, policy := range w.policies() {
		if queue != "hopgate.gateway.fleet" && queue != "hopgate.gateway.pauses" { // streams, which hold no messages
			counts[strings.TrimPrefix(policy, "hopgate.gateway.")]++
		}
	}
	// Besides a main queue and a dead-letter queue, the first file has two tiers, and one named for its delay.
	assert.DeepEqual(t, "queues by policy", counts, map[string]int{"shield.billing": 5, "shield.a.b": 5, "shield-broadcast.cache": 2, "shield.audit": 4, "theirs": 7})
	out, _ := w.run(0, w.writeRoutes(second), "topology", "verify")
	assert.Contains(t, "the output", out, "cannot see bindings or policies")
}

func TestShieldedQueuesOutliveAnOperatorsPolicy(t *testing.T) {
	t.Parallel()
	const limits = `{"max-length": 2, "max-length-bytes": 100, "message-ttl": 100, "overflow": "drop-head"%s}`
	for queueType, more := range map[string]string{"quorum": `, "delivery-limit": 1`, "classic": ""} {
		for _, order := range []string{"before", "after"} {
			t.Run(queueType+" shielded "+order+" it exists", func(t *testing.T) {
				t.Parallel()
				w := onRabbit(t)
				routes := with("queue: {type: "+queueType+"}") + "policies: {default: {tiers: [3s], max_attempts: 2, jitter: 0, pause: {after: 0}}}"
				if order == "before" {
					w.setPolicy(".*", fmt.Sprintf(limits, more+`, "expires": 1500`))
				} else { // the queues would expire before the shield came
					w.setPolicy(".*", fmt.Sprintf(limits, more))
					w.start(routes).stop()
				}
				w.shield(routes)
				w.hook.answer(http.StatusInternalServerError)
				g := w.start(routes)
				g.fill(20, numbered)
				g.awaitDead("billing", 20)
				calls := w.hook.all()
				assert.Equal(t, "the tier kept its delay", calls[20].at.Sub(calls[0].at).Seconds() > 2.5, true)
				for range 4 {
					w.takeAndReturn("billing.dlq", 20)
				}
			})
		}
	}
}

// takeAndReturn waits for a queue's messages, and hands them back, which counts towards a delivery limit.
func (w *world) takeAndReturn(queue string, count int) {
	w.t.Helper()
	ch := w.channel()
	defer ch.Close()
	deliveries, err := ch.Consume(queue, "", false, false, false, false, amqp091.Table{})
	assert.NoError(w.t, err)
	for i := range count {
		assert.Receive(w.t, fmt.Sprint("message ", i, " of ", queue), deliveries)
	}
}

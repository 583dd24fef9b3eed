package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

// slow makes a quorum queue stop answering until someone consumes from it. RabbitMQ
// meanwhile says that it has no messages and no consumers.
func (w *world) slow(pattern string) {
	w.onQueues(pattern, `begin sys:suspend(P), spawn(fun Wait() ->
		case re:run(io_lib:format("~w", [process_info(whereis(element(1, P)), messages)]), "checkout") of
			nomatch -> timer:sleep(10), Wait();
			_ -> sys:resume(P)
		end end) end`)
}

// withoutBilling lacks the subscription that orders has.
const withoutBilling = "messages: {order.created: {encryption: orders}}\n"

func TestPruneDoesNotTakeASlowQueueForEmpty(t *testing.T) {
	t.Parallel()
	for _, messages := range []int{1, 3} {
		t.Run(fmt.Sprint(messages), func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			old := w.writeRoutes(orders)
			w.run(0, old, "topology", "apply")
			for range messages {
				w.inject("", "billing", amqp091.Publishing{})
			}
			w.slow("^billing$")

			done, _ := w.run(0, w.writeRoutes(withoutBilling), "topology", "prune", "--from", old)
			contains(t, done, fmt.Sprintf("keep    billing: it is in use (messages: %d,", messages))
			assert.Eventually(t, "all are still there", func() bool { return w.inspect("billing").Messages == messages })
		})
	}
}

func TestPruneSparesASlowQueueWhoseActiveConsumerHoldsItsMessage(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	old := w.writeRoutes(with("order_by: body.key"))
	w.run(0, old, "topology", "apply")
	w.inject("", "billing", amqp091.Publishing{})
	deliveries, err := w.channel().Consume("billing", "", false, false, false, false, nil)
	assert.NoError(t, err)
	assert.Receive(t, "the message", deliveries)
	w.slow("^billing$")

	done, _ := w.run(0, w.writeRoutes(withoutBilling), "topology", "prune", "--from", old)
	contains(t, done, "keep    billing: it is in use")
}

func TestPruneStopsAtAQueueThatIsDown(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	old := w.writeRoutes(orders)
	w.run(0, old, "topology", "apply")
	w.inject("", "billing", amqp091.Publishing{})
	thaw := w.freeze("^billing$")
	current := w.writeRoutes(withoutBilling + "broker: {dial_timeout: 5s}")

	_, errs := w.run(1, current, "topology", "prune", "--from", old, "--dry-run")
	contains(t, strings.Join(strings.Fields(errs), " "), `queue "billing" does not answer`, "start the nodes")
	thaw()
	done, _ := w.run(0, current, "topology", "prune", "--from", old)
	contains(t, done, "keep    billing: it is in use")
}

func TestLookingDoesNotTakeASlowQueueForEmpty(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.withDeadLetters(5)
	g.stop()
	w.slow("^billing.dlq$")
	assert.Equal(t, "letters", len(w.letters(g.routes)), 5)
}

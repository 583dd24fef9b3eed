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

// waver makes a quorum queue too slow with its next two counts, and with the first and the
// third after each cancel of a consumer.
func (w *world) waver(pattern string) {
	w.onQueues(pattern, `sys:install(P, {fun(Delays, {in, Event, _}, _) ->
			Says = fun(Word) -> re:run(io_lib:format("~w", [Event]), Word) =/= nomatch end,
			case {Says(",cancel,"), Says("query_stat"), Delays} of
				{true, _, _} -> [300, 0, 300];
				{_, true, [Delay | Rest]} -> timer:sleep(Delay), Rest;
				_ -> Delays
			end;
		(Delays, _, _) -> Delays end, [300, 300]})`)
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
			contains(t, done, fmt.Sprintf("keep    billing: it is in use (messages: %d, consumers: 0)", messages))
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
	w.waver("^billing$")

	done, _ := w.run(0, w.writeRoutes(withoutBilling), "topology", "prune", "--from", old)
	contains(t, done, "keep    billing: it is in use")
}

func TestPruneKeepsTheOrderOfASlowQueue(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	old := w.writeRoutes(with("order_by: body.key"))
	w.run(0, old, "topology", "apply")
	ids := []string{"1", "2", "3"}
	for _, id := range ids {
		w.inject("", "billing", amqp091.Publishing{MessageId: id})
	}
	peek := func() (order []string) {
		ch := w.channel()
		deliveries, err := ch.Consume("billing", "", false, false, false, false, nil)
		assert.NoError(t, err)
		for range ids {
			order = append(order, assert.Receive(t, "a message", deliveries).MessageId)
		}
		assert.NoError(t, ch.Close())
		assert.Eventually(t, "all are back", func() bool { return w.inspect("billing").Messages == len(ids) })
		return order
	}
	peek() // as a replica that stops hands them back
	w.slow("^billing$")

	w.run(0, w.writeRoutes(withoutBilling), "topology", "prune", "--from", old)
	assert.DeepEqual(t, "the order", peek(), ids)
}

// A tier does not count the retries that are due and wait for the main queue.
func TestPruneKeepsDroppedTiersWhileTheMainQueueIsDown(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	old := w.writeRoutes(orders)
	w.run(0, old, "topology", "apply")
	thaw := w.freeze("^billing$")
	current := w.writeRoutes(with("policy: no-retry") + "broker: {dial_timeout: 5s}")

	done, errs := w.run(1, current, "topology", "prune", "--from", old)
	contains(t, strings.Join(strings.Fields(errs), " "), `queue "billing" does not answer`)
	assert.Equal(t, "what was done", done, "")
	thaw()
	done, _ = w.run(0, current, "topology", "prune", "--from", old)
	contains(t, done, "delete  billing.retry.0")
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

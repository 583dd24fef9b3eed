package amqp

import (
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// countTimeout is how long RabbitMQ waits for a quorum queue's counts. After that, or at once if
// the queue's leader is away, it answers that the queue has no messages and no consumers.
const countTimeout = 250 * time.Millisecond

// count is inspect for a caller that relies on a zero. It tests zeros with a consumer of its own:
// once the broker has counted that one, the queue has a leader, and only a late answer can be false.
func (d *declarer) count(queue string, prefetch int) (amqp091.Queue, error) {
	state, err := d.inspect(queue)
	if err != nil || isInUse(state) {
		return state, err
	}
	apart := &declarer{conn: d.conn, timeout: d.timeout}
	defer apart.close() // which hands back what its consumer has taken
	err = apart.on(queueNamed(queue), needsRead, func(ch *amqp091.Channel) error {
		taken, err := consumeLast(ch, queue, prefetch)
		if err != nil {
			return err
		}
		if _, err := countBesideConsumer(ch, queue); err != nil {
			return err
		}
		if err := ch.Cancel(lastConsumer, false); err != nil {
			return err
		}
		state, err = countInTime(ch, queue)
		ready := state.Messages
		for range taken {
			state.Messages++
		}
		if state.Messages > ready { // a cancelled consumer is counted while it holds messages
			state.Consumers = max(0, state.Consumers-1)
		}
		return err
	})
	return state, err
}

func isInUse(state amqp091.Queue) bool { return state.Messages > 0 || state.Consumers > 0 }

// countBesideConsumer counts a queue that the channel consumes from, until the answer includes
// a consumer. The caller's time limit ends it, by closing the connection.
func countBesideConsumer(ch *amqp091.Channel, queue string) (amqp091.Queue, error) {
	for ; ; time.Sleep(50 * time.Millisecond) {
		state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil || state.Consumers > 0 {
			return state, err
		}
	}
}

// countInTime counts a queue until the answer is not zeros, or has come too soon to be the
// broker's time-out. The caller's time limit ends it too.
func countInTime(ch *amqp091.Channel, queue string) (amqp091.Queue, error) {
	for {
		began := time.Now()
		if err := ch.Qos(1, 0, false); err != nil { // to learn how slow the network is
			return amqp091.Queue{}, err
		}
		roundTrip, asked := time.Since(began), time.Now()
		state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil || isInUse(state) || time.Since(asked) < max(countTimeout, roundTrip+countTimeout/2) {
			return state, err
		}
	}
}

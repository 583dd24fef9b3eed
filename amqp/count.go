package amqp

import (
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// count is inspect for a caller that relies on a zero. RabbitMQ reports no messages and no
// consumers for a quorum queue whose leader is away, or takes over 250 ms to answer. So
// zeros are checked again beside a consumer of our own, which a true answer must include.
func (d *declarer) count(queue string) (amqp091.Queue, error) {
	state, err := d.inspect(queue)
	if err != nil || state.Messages > 0 || state.Consumers > 0 {
		return state, err
	}
	apart := &declarer{conn: d.conn, timeout: d.timeout}
	defer apart.close() // which hands back what its consumer has taken
	err = apart.on(queueNamed(queue), needsRead, func(ch *amqp091.Channel) error {
		taken, err := consumeLast(ch, queue, 1)
		if err != nil {
			return err
		}
		beside, err := countBesideConsumer(ch, queue)
		if err != nil {
			return err
		}
		if err := ch.Cancel(lastConsumer, false); err != nil {
			return err
		}
		// Of single active consumers only the active one is counted, and that may not have been ours.
		if state, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil); err != nil {
			return err
		}
		state.Messages, state.Consumers = max(state.Messages, beside.Messages), max(state.Consumers, beside.Consumers-1)
		for range taken {
			state.Messages++
		}
		return nil
	})
	return state, err
}

// countBesideConsumer counts a queue that the channel consumes from, until the answer is a
// true one. The caller's time limit ends it, by closing the connection.
func countBesideConsumer(ch *amqp091.Channel, queue string) (amqp091.Queue, error) {
	for ; ; time.Sleep(50 * time.Millisecond) {
		state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil || state.Consumers > 0 {
			return state, err
		}
	}
}

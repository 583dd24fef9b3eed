package main

import (
	"errors"
	"iter"
	"os"

	"github.com/rabbitmq/amqp091-go"
)

// bare is the ceiling: confirmed publishes straight to a quorum queue, and single acks.
func (b *bench) bare(queue string) (in, out result, err error) {
	conn, err := amqp091.Dial(b.node.URL())
	if err != nil {
		return in, out, err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return in, out, err
	}
	_, err = ch.QueueDeclare(queue, true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
	if err := errors.Join(err, ch.Confirm(false), ch.Qos(4*inFlight, 0, false)); err != nil {
		return in, out, err
	}
	if in, err = measure(os.Getpid(), b.messages, func() error { return b.barePublish(ch, queue) }); err != nil {
		return in, out, err
	}
	out, err = measure(os.Getpid(), b.messages, func() error { return b.bareConsume(ch, queue) })
	return in, out, err
}

func (b *bench) barePublish(ch *amqp091.Channel, queue string) error {
	return share(b.messages, inFlight, func(turns iter.Seq[int]) error {
		for range turns {
			confirm, err := ch.PublishWithDeferredConfirm("", queue, true, false, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: b.body})
			if err != nil {
				return err
			}
			if !confirm.Wait() {
				return errors.New("the broker refused a message")
			}
		}
		return nil
	})
}

func (b *bench) bareConsume(ch *amqp091.Channel, queue string) error {
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	for i := 0; i < b.messages && err == nil; i++ {
		err = (<-deliveries).Ack(false)
	}
	return err
}

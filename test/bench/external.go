package main

import (
	"errors"

	"github.com/rabbitmq/amqp091-go"
)

// fromExternalQueue is the baseline, but for who declares the queue. The subscription lists the
// same message, or it would skip the decryption and the checks, and seem the faster for it.
func fromExternalQueue(t *trial) error {
	if err := t.declareExternal(); err != nil {
		return err
	}
	return throughput(gateway{queue: "external: true"})(t)
}

// declareExternal does the part of the queue's owner, who sets nothing but its type.
func (t *trial) declareExternal() error {
	conn, err := amqp091.Dial(t.node.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	queue, err := ch.QueueDeclare(t.queue+"-0", true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
	if err != nil {
		return err
	}
	return errors.Join(ch.ExchangeDeclare(t.queue, "topic", true, false, false, false, nil), ch.QueueBind(queue.Name, "order0", t.queue, false, nil))
}

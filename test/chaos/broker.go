package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// visit does some work as a plain client of the first node, which it does not wait for for ever.
func (w *world) visit(work func(*amqp091.Channel) error) error {
	return w.visitFor(30*time.Second, work)
}

func (w *world) visitFor(limit time.Duration, work func(*amqp091.Channel) error) error {
	conn, err := amqp091.Dial(w.cluster[0].URL())
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) } // the work has its own error
	defer hangUp()
	defer time.AfterFunc(limit, hangUp).Stop()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return work(ch)
}

// declareExternal does the part of the external queue's owner. On RabbitMQ 4 that queue has the
// default delivery limit of 20, and deletes a message that passes it.
func declareExternal(ch *amqp091.Channel) error {
	const exchange = "invoices"
	if err := ch.ExchangeDeclare(exchange, "topic", true, false, false, false, nil); err != nil {
		return err
	}
	if _, err := ch.QueueDeclare(external, true, false, false, false, amqp091.Table{"x-queue-type": "quorum"}); err != nil {
		return err
	}
	return ch.QueueBind(external, "#", exchange, false, nil)
}

// outlastNewQueues waits until the deleted queues are back, and every queue is on disk. A node
// that is killed within a second of creating a quorum queue loses its copy, confirmed or not.
func (w *world) outlastNewQueues() error {
	defer time.Sleep(3 * time.Second) // a reload may be about to add a tier
	if err := w.applyTopology(); err != nil {
		return err
	}
	return await(time.Minute, func() error { return w.visit(checkRepaired) })
}

// checkRepaired fails while something that a fault deletes is missing.
func checkRepaired(ch *amqp091.Channel) error {
	_, tierErr := ch.QueueDeclarePassive("billing.retry.0", true, false, false, false, nil)
	_, deadErr := ch.QueueDeclarePassive("billing.dlq", true, false, false, false, nil)
	return cmp.Or(tierErr, deadErr, ch.ExchangeDeclarePassive("billing.dlx", "fanout", true, false, false, false, nil))
}

// checkConsumers fails unless each queue has one for each replica. The broker does not count a standby.
func (w *world) checkConsumers(ch *amqp091.Channel) error {
	for _, queue := range consumed {
		state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil {
			return err
		}
		want := len(w.replicas)
		if slices.Contains(ordered, queue) || queue == ownQueue {
			want = 1
		}
		if state.Consumers != want {
			return fmt.Errorf("queue %s has %d consumers, and not %d", queue, state.Consumers, want)
		}
	}
	return nil
}

// settle calms the receiver, and waits until all that has been accepted so far is accounted for.
// It does not wait for delayed messages to fall due.
func (w *world) settle() error {
	w.receiver.set(calm)
	time.Sleep(500 * time.Millisecond) // for the publishers of messages that have just failed to get their answers
	sent, _ := w.ledger.size()
	limit := patience
	if w.sabotage != "" {
		limit = 15 * time.Second
	}
	return await(limit, func() error {
		if err := w.visit(w.collectDeadLetters); err != nil {
			return err
		}
		return w.ledger.outstanding(0, sent)
	})
}

// drain leaves no message anywhere. Whatever is then unaccounted for is for the audit to report.
func (w *world) drain() error {
	unsettled := errors.Join(w.settle(), w.settleDelayed())
	idleErr := await(ladderPatience, w.everyReplica((*replica).idle))
	err := errors.Join(w.visit(w.collectDeadLetters), w.visitFor(patience, w.readRetained))
	if idleErr != nil {
		return errors.Join(idleErr, unsettled, err)
	}
	return err
}

// settleDelayed goes by the ledger, since status misses a message that is between two of the ladder's queues.
func (w *world) settleDelayed() error {
	limit := ladderPatience
	if w.sabotage != "" {
		limit = longestDelay + 15*time.Second
	}
	return await(limit, func() error {
		if err := w.visit(w.collectDeadLetters); err != nil {
			return err
		}
		return w.ledger.stillDelayed()
	})
}

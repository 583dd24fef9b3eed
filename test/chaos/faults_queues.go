package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// deleting empties the queues first: what an operator deletes is outside the promise.
func deleting(remove func(*amqp091.Channel) error) injection {
	return func(w *world, random *rand.Rand) (func() error, error) {
		err := w.settle()
		if err == nil {
			err = w.visit(remove)
		}
		w.receiver.set(flaky)
		w.postDoomed(random)
		return w.applyTopology, err
	}
}

func theQueue(name string) func(*amqp091.Channel) error {
	return func(ch *amqp091.Channel) error {
		_, err := ch.QueueDelete(name, false, false, false)
		return err
	}
}

func theExchange(name string) func(*amqp091.Channel) error {
	return func(ch *amqp091.Channel) error { return ch.ExchangeDelete(name, false, false) }
}

// postDoomed gives the subscriptions of orders some dead letters, without waiting for chance.
func (w *world) postDoomed(random *rand.Rand) { w.post(pick(random, w.replicas), "order", doomed, 5) }

// fillQueue ends by raising the limit. Removing it would stall the tiers of RabbitMQ 3.10.
func fillQueue(w *world, random *rand.Rand) (func() error, error) {
	queue := pick(random, slices.Concat(victims, []string{`billing\.(retry\.0|dlq)`}))
	limit := func(length string) error {
		return w.cluster[0].SetPolicy("full", "^"+queue+"$", `{"max-length":`+length+`,"overflow":"reject-publish"}`)
	}
	return func() error { return limit("1000000000") }, limit("1")
}

// limitedQueue is none of the victims, since a queue heeds only one policy.
const limitedQueue = "once"

// limitDeliveries lists dead letters more often than a policy lets the broker hand them out.
// The audit misses any that this deletes.
func limitDeliveries(w *world, random *rand.Rand) (func() error, error) {
	w.limited = true
	if err := w.cluster[0].SetPolicy("limit", "^"+limitedQueue+`(\.|$)`, `{"delivery-limit":2}`); err != nil {
		return nil, err
	}
	w.postDoomed(random)
	err := await(patience, func() error { return w.visit(checkHasDeadLetters) })
	for listings := 0; err == nil && listings < 4; listings++ {
		err = w.operate("dlq", "list", limitedQueue)
	}
	return func() error { return w.cluster[0].ClearPolicy("limit") }, err
}

func checkHasDeadLetters(ch *amqp091.Channel) error {
	state, err := ch.QueueDeclarePassive(limitedQueue+".dlq", true, false, false, false, nil)
	if err == nil && state.Messages == 0 {
		return fmt.Errorf("%s is empty", state.Name)
	}
	return err
}

const nestedHeader = "nested"

// publishUnreadable sends a header that is nested deeper than the AMQP client reads.
func publishUnreadable(w *world, random *rand.Rand) (func() error, error) {
	queue := pick(random, victims)
	n := w.ledger.open(unreadable+queue, 0, 1)
	message := amqp091.Publishing{Body: []byte(bodyOf(n, 0)), CorrelationId: fmt.Sprint(n), DeliveryMode: amqp091.Persistent}
	for range 40 {
		message.Headers = amqp091.Table{nestedHeader: message.Headers}
	}
	return itself, w.visit(func(ch *amqp091.Channel) error {
		if err := ch.Confirm(false); err != nil {
			return err
		}
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, message)
		if err != nil || !confirm.Wait() {
			return errors.Join(fmt.Errorf("%s did not take the unreadable message", queue), err)
		}
		w.ledger.answered(n, accepted)
		w.unreadableSent = append(w.unreadableSent, n)
		return nil
	})
}

// checkUnreadableGone keeps such a message out of later rounds, in which the released gateway may run.
func (w *world) checkUnreadableGone(ch *amqp091.Channel) error {
	for _, n := range w.unreadableSent {
		if err := errors.Join(w.collectDeadLetters(ch), w.ledger.outstanding(n, n+1)); err != nil {
			return fmt.Errorf("an unreadable message: %w", err)
		}
	}
	w.unreadableSent = nil
	return nil
}

// maxUnnoticed is how soon status must name a queue that has no majority.
const maxUnnoticed = 30 * time.Second

// loseMajority lasts until both replicas have noticed, so the bystander lives through their reaction.
func loseMajority(w *world, random *rand.Rand) (func() error, error) {
	queue := pick(random, victims)
	end, err := w.stopMembers(queue, random)
	if err != nil {
		return end, err
	}
	began := time.Now()
	w.breach(await(maxUnnoticed, w.everyReplica(func(r *replica) error { return r.showsBroken(queue) })))
	w.record("status named a queue without a majority", time.Since(began))
	return end, nil
}

// restartWithoutMajority expects a gateway to start, and to serve the bystander, beside such a queue.
func restartWithoutMajority(w *world, random *rand.Rand) (func() error, error) {
	end, err := w.stopMembers(pick(random, victims), random)
	if err != nil {
		return end, err
	}
	r := pick(random, w.replicas)
	if err := errors.Join(r.terminate(), r.start()); err != nil {
		return end, err
	}
	since := w.markNewMessages()
	w.breach(await(maxOutage, w.everyReplica(func(r *replica) error {
		return errors.Join(r.ready(), w.servesBystander(since, r))
	})))
	w.record("serving after a start beside a queue without a majority", time.Since(since.at))
	return end, nil
}

// stopMembers leaves one copy of a quorum queue running, which may be its leader.
func (w *world) stopMembers(queue string, random *rand.Rand) (end func() error, err error) {
	order := random.Perm(len(w.cluster))
	a, b := w.cluster[order[0]], w.cluster[order[1]]
	end = func() error { return errors.Join(a.StartMember(queue), b.StartMember(queue)) }
	return end, errors.Join(a.StopMember(queue), b.StopMember(queue))
}

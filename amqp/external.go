package amqp

import (
	"strings"
	"sync"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

func (d *declarer) findExternalExchange(name string) error {
	err := d.findExchange(name)
	if !isNotFound(err) {
		return err
	}
	if d.onMissing != nil {
		d.onMissing(exchangeNamed(name))
	}
	return missing(exchangeNamed(name), err, "have its owner create it, or correct its messages' exchange")
}

func (d *declarer) inspectExternal(queue string) (amqp091.Queue, error) {
	state, err := d.inspect(queue)
	if isNotFound(err) {
		err = missing(queueNamed(queue), err, "have its owner create it or start its node, or correct queue.name")
	}
	return state, err
}

// typeOf finds out whether a queue can be read, and its type, without taking a message. It asks
// for a consumer with two arguments of which each type refuses one, and the refusal names the type.
func (d *declarer) typeOf(queue string) (topology.QueueType, error) {
	err := d.on(queueNamed(queue), needsRead, func(ch *amqp091.Channel) error {
		if err := ch.Qos(1, 0, false); err != nil {
			return err
		}
		if _, err := ch.Consume(queue, "", false, false, false, false, amqp091.Table{"x-priority": int64(-1000), "x-stream-offset": "next"}); err != nil {
			return err
		}
		return ch.Close()
	})
	switch reason := refusalIn(err).Reason; {
	case strings.Contains(reason, "of queue type rabbit_classic_queue"):
		return topology.Classic, nil
	case err == nil || strings.Contains(reason, "invalid arg 'x-stream-offset'"): // the broker cuts off the type after a long name
		return topology.Quorum, nil
	}
	return "", err
}

// checkReadable returns why a subscription could not read its external queue, or nil.
func (s *session) checkReadable(queue string) error {
	return s.check(func(d *declarer) error {
		if _, err := d.inspectExternal(queue); err != nil {
			return err
		}
		_, err := d.typeOf(queue)
		return err
	})
}

// externalQueue is what is known of a subscription's external queue. Only a new consumer looks at it.
type externalQueue struct {
	mu     sync.Mutex
	kind   topology.QueueType // asked once, since each refusal is a line in the broker's log
	silent bool               // at the last look
}

// prepare makes sure that the queue answers before c consumes from it, which would otherwise
// close the connection of all.
func (e *externalQueue) prepare(c *consumer, singleActive bool) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	look := func(d *declarer) error {
		state, err := d.inspectExternal(c.queue)
		if err == nil && e.kind == "" {
			e.kind, err = d.typeOf(c.queue)
		}
		c.quorum, c.hadBacklog = e.kind == topology.Quorum, state.Messages > 0
		if err != nil || !c.quorum || isInUse(state) { // only a queue with a leader gives a count
			return err
		}
		prefetch := 1
		if singleActive { // see probePrefetch
			prefetch = c.prefetch
		}
		d.timeout = probeTimeout
		return d.probe(c.queue, prefetch)
	}
	if s := c.session; e.silent { // so as not to break the shared connection again
		err = s.checkAlone(s.ctx, s.node, look)
	} else {
		err = s.check(look)
	}
	e.silent = isInconclusive(err)
	if isNotFound(err) {
		e.kind = ""
	}
	return err
}

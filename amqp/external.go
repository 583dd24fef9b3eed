package amqp

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/backoff"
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
	case strings.Contains(reason, "of queue type rabbit_quorum_queue"):
		return topology.Quorum, nil
	case err == nil || strings.Contains(reason, "invalid arg 'x-stream-offset'"): // also if a long name has cut off the type
		return topology.Classic, nil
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

// lookAtExternal makes sure that a subscription's external queue answers, and records whether
// it is silent. Unless it is to insist, it does not probe a backlog.
func (s *session) lookAtExternal(k *keeper, insist bool) (kind topology.QueueType, backlog int, err error) {
	u, queue := s.broker.upkeep, k.topology.External.Queue
	before := u.findingsOf(k).external
	kind = before.kind
	look := func(d *declarer) error {
		state, err := d.inspectExternal(queue)
		if err == nil && kind == "" {
			kind, err = d.typeOf(queue)
		}
		d.timeout = probeTimeout
		if err == nil && kind == topology.Quorum && !insist && !isInUse(state) { // a slow queue's zeros may hide a backlog
			err = d.on(queueNamed(queue), needsAny, func(ch *amqp091.Channel) (err error) {
				state, err = countInTime(ch, queue)
				return err
			})
		}
		backlog = state.Messages
		if err != nil || kind != topology.Quorum || backlog > 0 && !insist {
			return err
		}
		return d.probe(queue, u.probePrefetch(k.topology.Queue))
	}
	err = s.recheck(before.silence, look)
	switch {
	case s.ctx.Err() != nil || errors.Is(err, errCannotCheck): // which says nothing of the queue
	case isInconclusive(err):
		u.noteExternal(k, externalFindings{kind, err})
	case isNotFound(err):
		u.noteExternal(k, externalFindings{})
	default:
		u.noteExternal(k, externalFindings{kind: kind})
	}
	return kind, backlog, err
}

// externalFindings is what is known of a subscription's external queue.
type externalFindings struct {
	kind    topology.QueueType // asked only once, since each asking is a line in the broker's log
	silence error              // why it is taken to be down
}

func (u *upkeep) noteExternal(k *keeper, now externalFindings) {
	if before := u.findingsOf(k).external; before.kind == now.kind && before.silence == nil && now.silence == nil {
		return
	}
	u.change(func() {
		switch {
		case now.silence != nil && k.external.silence == nil:
			u.log.Error("a subscription's queue is down; trying again", "subscription", k.name, "error", now.silence)
			backoff.Wake(k.wake)
		case now.silence == nil && k.external.silence != nil:
			u.log.Info("a subscription's queue answers again", "subscription", k.name)
		}
		k.external = now
	})
}

// keepExternal probes an external queue that is silent, or that sends nothing to a consumer
// with room. The probe leaves any message to that consumer.
func (s *session) keepExternal(k *keeper) {
	unfed := slices.ContainsFunc(s.openConsumers(), func(c *consumer) bool {
		return c.queue == k.topology.External.Queue && c.quorum && c.hasRoom() && min(time.Since(c.began), c.sinceDelivery()) > time.Second
	})
	if unfed || s.broker.upkeep.findingsOf(k).external.silence != nil {
		_, _, _ = s.lookAtExternal(k, true) // it records a silence, and Consume reports anything else
	}
}

// isSilent reports whether the consumer's queue is an external one that is down.
func (c *consumer) isSilent() bool {
	u := c.session.broker.upkeep
	k := u.keeperOf(c.keeper.topology.Queue) // a reload may have replaced the consumer's own
	return c.external && u.findingsOf(cmp.Or(k, c.keeper)).external.silence != nil
}

// probeIsDown looks at the consumer's queue in those ways that can take no message from it.
func (c *consumer) probeIsDown() bool {
	if silent := c.isSilent(); silent || !c.quorum || c.sinceDelivery() < time.Second {
		return silent
	}
	s := c.session
	err := s.checkShared(func(d *declarer) error {
		d.timeout = probeTimeout
		var state amqp091.Queue
		err := d.on(queueNamed(c.queue), needsAny, func(ch *amqp091.Channel) (err error) {
			state, err = countBesideConsumer(ch, c.queue)
			return err
		})
		if err != nil || state.Messages > 0 || c.acks.outstanding() >= c.prefetch {
			return err
		}
		return d.probe(c.queue, 1)
	})
	return errors.Is(err, errNoAnswer)
}

package amqp

import (
	"errors"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/backoff"
)

// probeTimeout is how long a queue may take to answer a probe.
const probeTimeout = 3 * time.Second

var errBacklog = errors.New("the queue has a backlog, which a probe would disturb")

// probe finds out whether a queue works through the declarer's node, by consuming from it
// for a moment. A quorum queue needs a majority for that, which no declare does.
func (d *declarer) probe(queue string, prefetch int) error {
	return d.on(queueNamed(queue), needsRead, func(ch *amqp091.Channel) error {
		if _, err := consumeLast(ch, queue, prefetch); err != nil {
			return err
		}
		return ch.Close()
	})
}

const lastConsumer = "probe"

// consumeLast starts a consumer whose low priority leaves messages to any other with room.
// So it takes some only from a backlog, or from a consumer that leaves just then.
//
// A queue that is down starts all such consumers when it returns, and then finds them gone, one
// after another. A later one has a higher priority, so that a message passes over most of them,
// and does not spend a delivery on each.
func consumeLast(ch *amqp091.Channel, queue string, prefetch int) (<-chan amqp091.Delivery, error) {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	priority := time.Now().Unix() - 1<<32
	return ch.Consume(queue, lastConsumer, false, false, false, false, amqp091.Table{"x-priority": priority})
}

// probeOf returns a check that probes a queue. Unless it is to insist, it fails with errBacklog
// if the queue has one.
func (s *session) probeOf(queue string, insist bool) func(*declarer) error {
	prefetch := s.broker.upkeep.probePrefetch(queue)
	return func(d *declarer) error {
		d.timeout = probeTimeout
		state, err := d.inspect(queue)
		if err != nil {
			return err
		}
		if state.Messages > 0 && !insist {
			return errBacklog
		}
		return d.probe(queue, prefetch)
	}
}

const needsRead = "the read permission on it"

// probeMain probes a subscription's main queue, and records whether it is silent. Unless it
// is to insist, it leaves a queue with a backlog alone.
func (s *session) probeMain(k *keeper, insist bool) (err error) {
	u := s.broker.upkeep
	probe := func(d *declarer) error {
		if k.retention != nil {
			return d.probeStream(k.retention.Stream, insist)
		}
		if err := s.probeOf(k.topology.Queue, insist)(d); !errors.Is(err, errBacklog) {
			return err
		}
		return nil
	}
	silence := u.findingsOf(k).silence
	err = s.recheck(silence, probe)
	switch {
	case s.ctx.Err() != nil || errors.Is(err, errCannotCheck): // which says nothing of the queue
	case isInconclusive(err):
		u.noteSilence(k, err)
	case silence != nil && insist:
		u.log.Info("a "+k.kind()+"'s queue answers again", k.kind(), k.name)
		u.change(func() {
			k.silence = nil
			if isNotFound(err) { // its messages stay held until it has been made again
				k.doubt()
			}
		})
	}
	return err
}

// noteSilence holds back the messages of a subscription whose queue is down. They would get no
// confirm, and each new try would give the other subscriptions another copy.
func (u *upkeep) noteSilence(k *keeper, why error) {
	u.change(func() {
		if k.silence == nil {
			u.log.Error("a "+k.kind()+"'s queue is down; trying again", k.kind(), k.name, "error", why)
			backoff.Wake(k.wake)
		}
		k.silence = why
	})
}

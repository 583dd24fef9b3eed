package amqp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
)

// consumer has a channel to itself.
type consumer struct {
	session              *session
	keeper               *keeper
	queue                string // its name on the broker
	quorum, exclusive    bool
	prefetch             int
	external, hadBacklog bool // the latter is known only of an external queue

	channel    *amqp091.Channel
	deliveries <-chan amqp091.Delivery
	closed     <-chan *amqp091.Error
	acks       *acks
	acked      atomic.Bool
	standby    atomic.Bool

	ended context.Context // its cause says why the session has ended this consumer
	end   context.CancelCauseFunc

	discarding sync.Once
	discarder  sync.WaitGroup

	began       time.Time
	deliveredAt atomic.Int64 // the last delivery's time since began, or 0
	waiting     atomic.Bool  // in Next
	busyAt      time.Time    // when watchConsumers last found it without room
}

var errQueueDeleted = errors.New("its queue has been deleted")

func (s *session) openConsumers() []*consumer {
	s.consumersMu.Lock()
	defer s.consumersMu.Unlock()
	return slices.Collect(maps.Keys(s.consumers))
}

func (c *consumer) Next(ctx context.Context) (broker.Delivery, error) {
	c.waiting.Store(true)
	defer c.waiting.Store(false)
	select {
	case <-ctx.Done():
		return broker.Delivery{}, ctx.Err()
	case <-c.ended.Done():
		return broker.Delivery{}, context.Cause(c.ended)
	case delivery, ok := <-c.deliveries:
		switch {
		case ok:
			c.acks.track(delivery.DeliveryTag)
			c.noteDelivery()
			return delivered(&delivery), nil
		case c.channel.IsClosed():
			return broker.Delivery{}, c.loss(<-c.closed)
		case !c.external: // whoever makes the queue again may not bind it
			c.session.broker.upkeep.noteDamage(c.keeper.topology.Queue, fmt.Sprintf("queue %q was deleted", c.queue))
		}
		c.end(errQueueDeleted)
		return broker.Delivery{}, errQueueDeleted
	}
}

// loss returns the error for a channel that has closed.
func (c *consumer) loss(reason *amqp091.Error) error {
	if reason == nil { // the gateway has closed it
		return amqp091.ErrClosed
	}
	// A message that breaks the connection never arrives.
	return asDropped(reason, c.acks.outstanding() > 0 || c.hadBacklog && c.deliveredAt.Load() == 0 && !c.Standby())
}

// asDropped marks a failure for which the broker gave no reason, if messages were at stake.
func asDropped(err error, atStake bool) error {
	if reason, ok := errors.AsType[*amqp091.Error](err); ok && !reason.Server && atStake {
		return fmt.Errorf("%w: %w", broker.ErrDropped, err)
	}
	return err
}

// noteDelivery records a delivery as a sign that the consumer, its queue and its node work.
func (c *consumer) noteDelivery() {
	if c.deliveredAt.Swap(int64(time.Since(c.began))) == 0 {
		c.standby.Store(false)
		c.keeper.starved.Store(0)
	}
	if c.quorum {
		c.session.deliveries.Add(1)
	}
}

func (c *consumer) sinceDelivery() time.Duration {
	if at := c.deliveredAt.Load(); at != 0 {
		return time.Since(c.began) - time.Duration(at)
	}
	return math.MaxInt64
}

func (c *consumer) hasRoom() bool { return c.waiting.Load() && c.acks.outstanding() < c.prefetch }

// noteIfBusy starts anew the while that isIdle asks for, if the consumer has no room.
func (c *consumer) noteIfBusy() {
	if !c.hasRoom() {
		c.busyAt = time.Now()
	}
}

// isIdle reports whether the consumer has had room, and no delivery, for a while. That while
// doubles with each replacement that has not helped, since a large message may just be slow.
func (c *consumer) isIdle() bool {
	patience := backoff.Doubling{First: starvationInterval, Max: 2 * time.Minute}
	return min(time.Since(c.busyAt), c.sinceDelivery()) >= patience.Delay(int(c.keeper.starved.Load()))
}

func (c *consumer) Standby() bool { return c.standby.Load() }

func delivered(d *amqp091.Delivery) broker.Delivery {
	return broker.Delivery{Message: fromAMQP(d), Tag: d.DeliveryTag, Redelivered: d.Redelivered}
}

func (c *consumer) Ack(tag uint64) error {
	if c.channel.IsClosed() {
		return amqp091.ErrClosed
	}
	c.acked.Store(true)
	c.acks.add(tag)
	return nil
}

// ackGrace is the pause between the last ack and closing the channel. A quorum queue can
// lose acks that are followed at once by a close.
const ackGrace = 250 * time.Millisecond

func (c *consumer) Discard() {
	c.discarding.Do(func() {
		c.discarder.Go(func() {
			for range c.deliveries { // they stay unacknowledged, and no ack is sent for a later one
			}
		})
	})
}

func (c *consumer) Cancel() iter.Seq[broker.Delivery] {
	return func(yield func(broker.Delivery) bool) {
		if down := c.probeIsDown(); down { // the call would hang, and then close the connection of all
			return
		}
		if err := c.channel.Cancel(c.tag(), false); err != nil {
			return // the channel has closed, and so has handed them back
		}
		for delivery := range c.deliveries {
			c.acks.track(delivery.DeliveryTag)
			if more := yield(delivered(&delivery)); !more {
				return
			}
		}
	}
}

// Close does not cancel first: that would promote a standby consumer while this
// one still holds earlier messages.
func (c *consumer) Close() {
	c.Discard()
	c.acks.stop()
	if c.acked.Load() && !c.channel.IsClosed() {
		time.Sleep(ackGrace)
	}
	c.channel.Close()
	c.discarder.Wait()
	c.end(nil)

	s := c.session
	s.consumersMu.Lock()
	defer s.consumersMu.Unlock()
	delete(s.consumers, c)
	backoff.Wake(s.closing)
}

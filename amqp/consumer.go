package amqp

import (
	"cmp"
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
	"github.com/hopgate/hopgate/internal/broker/topology"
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

// Consume implements [broker.Broker].
func (b *Broker) Consume(queue topology.Queue, prefetch int) (broker.Consumer, error) {
	s, err := b.session.get()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, err)
	}
	k := b.upkeep.keeperOf(cmp.Or(queue.MovesTo, queue.Name))
	if k == nil || queue.IsExternal() && (k.topology.External == nil || k.topology.External.Queue != queue.Name) {
		return nil, fmt.Errorf("%w: the routes have no queue %q", broker.ErrUnavailable, queue.Name)
	}
	// Nothing is taken from an external queue unless there is a place to put it.
	if found := b.upkeep.findingsOf(k); !found.checked || !found.usable || found.silence != nil || queue.IsExternal() && found.problem() != nil {
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, found.problem())
	}
	c, err := s.consume(k, queue, prefetch)
	switch {
	case err == nil:
		return c, nil
	case isNotFound(err) && !queue.IsExternal():
		b.upkeep.damaged(queue.Name, fmt.Sprintf("queue %q was missing", queue.Name))
	case refusalIn(err).Code != 0 || errors.Is(err, amqp091.ErrChannelMax):
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, err)
}

func (s *session) consume(k *keeper, queue topology.Queue, prefetch int) (*consumer, error) {
	c := &consumer{
		session: s, keeper: k, queue: s.nameOf(queue), quorum: queue.Type == topology.Quorum, exclusive: queue.Exclusive,
		external: queue.IsExternal(), prefetch: prefetch, began: time.Now(), busyAt: time.Now(),
	}
	if err := c.checkQueue(); err != nil && !errors.Is(err, errCannotCheck) {
		return nil, err
	}
	c.standby.Store(queue.SingleActive && s.hasOtherConsumer(c.queue))

	// The broker closes the connection some time after a call that hangs, so the other consumers move first.
	watchdog := time.AfterFunc(s.broker.config.DialTimeout, func() {
		err := explain(queueNamed(c.queue), needsRead, errNoAnswer)
		if c.external {
			s.broker.upkeep.noteExternal(k, externalFindings{silence: err})
		} else {
			s.broker.upkeep.silent(k, err)
		}
		s.end(gracefully(err))
	})
	err := c.open(s.consuming)
	watchdog.Stop()
	if err != nil {
		return nil, explain(queueNamed(c.queue), needsRead, err)
	}

	c.acks = newAcks(c.channel.Ack, prefetch)
	c.ended, c.end = context.WithCancelCause(context.Background())
	s.consumersMu.Lock()
	defer s.consumersMu.Unlock()
	s.consumers[c] = true
	if cause := context.Cause(s.ctx); cause != nil {
		c.end(cause)
	}
	return c, nil
}

// checkQueue finds out whether a quorum queue is down, since consuming from it would then close the connection of all.
func (c *consumer) checkQueue() error {
	switch {
	case c.external:
		kind, backlog, err := c.session.lookAtExternal(c.keeper, false)
		c.quorum, c.hadBacklog = kind == topology.Quorum, backlog > 0
		return err
	case c.quorum:
		return c.session.probeMain(c.keeper, false)
	}
	return nil
}

// hasOtherConsumer waits a moment first, because a consumer that has just closed is still counted.
func (s *session) hasOtherConsumer(queue string) (has bool) {
	_ = backoff.Sleep(s.ctx, 100*time.Millisecond)
	_ = s.checkShared(func(d *declarer) error { // this only decides what status says
		state, err := d.inspect(queue)
		has = state.Consumers > 0
		return err
	})
	return has
}

func (c *consumer) open(conn *connection) (err error) {
	if c.channel, err = conn.Channel(); err != nil {
		return err
	}
	c.closed = c.channel.NotifyClose(make(chan *amqp091.Error, 1))
	if err = c.channel.Qos(c.prefetch, 0, false); err == nil {
		// The priority is the default one. A stream refuses it, and would otherwise skip messages.
		c.deliveries, err = c.channel.Consume(c.queue, c.tag(), false, false, false, false, amqp091.Table{"x-priority": int64(0)})
		err = asDropped(err, c.hadBacklog && !c.Standby()) // the first deliveries come with the answer
	}
	if err != nil {
		c.channel.Close()
	}
	return err
}

// tag tells a queue's owner whose consumer this is.
func (c *consumer) tag() string { return "hopgate." + c.session.broker.service }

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
			c.count()
			return delivered(&delivery), nil
		case c.channel.IsClosed():
			return broker.Delivery{}, c.loss(<-c.closed)
		case !c.external: // whoever makes the queue again may not bind it
			c.session.broker.upkeep.damaged(c.keeper.topology.Queue, fmt.Sprintf("queue %q was deleted", c.queue))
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

// count records a delivery as a sign that the consumer, its queue and its node work.
func (c *consumer) count() {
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

// isIdle reports whether the consumer has had room, and no delivery, for a while. That while
// doubles with each replacement that has not helped, since a large message may just be slow.
func (c *consumer) isIdle() bool {
	if !c.hasRoom() {
		c.busyAt = time.Now()
	}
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
		if down := c.isDown(); down { // the call would hang, and then close the connection of all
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
	tell(s.closing)
}

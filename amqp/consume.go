package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
)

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
		b.upkeep.noteDamage(queue.Name, fmt.Sprintf("queue %q was missing", queue.Name))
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
		err := s.consuming.explain(queueNamed(c.queue), needsRead, errNoAnswer)
		if c.external {
			s.broker.upkeep.noteExternal(k, externalFindings{silence: err})
		} else {
			s.broker.upkeep.noteSilence(k, err)
		}
		s.end(gracefully(err))
	})
	err := c.open(s.consuming)
	watchdog.Stop()
	if err != nil {
		return nil, s.consuming.explain(queueNamed(c.queue), needsRead, err)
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
func (s *session) hasOtherConsumer(queue string) bool {
	_ = backoff.Sleep(s.ctx, 100*time.Millisecond)
	return s.countsOf(queue).Consumers > 0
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

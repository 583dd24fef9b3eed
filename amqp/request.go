package amqp

import (
	"context"
	"errors"
	"sync"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// directReplyTo is the broker's pseudo-queue. It leads to the channel that
// published the request, which must be consuming from it by then.
const directReplyTo = "amq.rabbitmq.reply-to"

// Request implements [broker.Broker].
func (b *Broker) Request(ctx context.Context, m *wire.Message) (wire.Message, error) {
	p, routing, err := b.publisher()
	if err == nil {
		err = p.admit(routing, m)
	}
	if err != nil {
		return wire.Message{}, err
	}
	batch := []*wire.Message{m}
	c, err := p.acquire(channelKey{exchange: m.Exchange, kind: m.Type, requests: true}, batch)
	if err != nil {
		return wire.Message{}, err
	}
	reply := make(chan wire.Message, 1)
	c.waiters.Store(m.CorrelationID, reply)
	defer c.waiters.Delete(m.CorrelationID)

	m.ReplyTo = directReplyTo
	refused, done := make(chan error, 1), make(chan struct{})
	defer close(done)
	// Await the confirm even if the caller has left: a channel that misses one is retired.
	started := p.background(func(ctx context.Context) {
		sent := c.send(ctx, batch)
		retire := p.awaitConfirms(ctx, c, sent)
		if err := sent.errs[0]; err != nil && !errors.Is(err, broker.ErrUnconfirmed) {
			refused <- err
		}
		select {
		case <-done:
		case <-c.waiters.repliesClosed:
		}
		p.release(c, batch, retire)
	})
	if !started {
		return wire.Message{}, broker.ErrUnavailable
	}

	select {
	case answer := <-reply:
		return answer, nil
	case err := <-refused:
		return wire.Message{}, err
	case <-c.waiters.repliesClosed:
		return wire.Message{}, broker.ErrReplyLost
	case <-ctx.Done():
		return wire.Message{}, broker.ErrNoReply
	}
}

// waiters maps the id of each open request on one channel to the Go channel for its reply.
type waiters struct {
	sync.Map
	repliesClosed chan struct{} // closed when no more replies can come
}

// dispatch passes each reply to its waiter until replies closes. A reply without one is dropped.
func (w *waiters) dispatch(replies <-chan amqp091.Delivery) {
	defer close(w.repliesClosed)
	for delivery := range replies {
		if waiter, ok := w.LoadAndDelete(delivery.CorrelationId); ok {
			waiter.(chan wire.Message) <- fromAMQP(&delivery)
		}
	}
}

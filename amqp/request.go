package amqp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/wire"
)

// directReplyTo is the broker's pseudo-queue. It leads to the channel that
// published the request, which must be consuming from it by then.
const directReplyTo = "amq.rabbitmq.reply-to"

// Request implements [bridge.Broker].
func (b *Broker) Request(ctx context.Context, m *wire.Message) (wire.Message, error) {
	p, exchange, err := b.poolFor(m.Exchange)
	if err != nil {
		return wire.Message{}, err
	}
	c, err := p.acquire(purpose{exchange: exchange, requests: true}, 1)
	if err != nil {
		return wire.Message{}, err
	}
	reply := make(chan wire.Message, 1)
	c.waiters.Store(m.CorrelationID, reply)
	defer c.waiters.Delete(m.CorrelationID)

	m.ReplyTo = directReplyTo
	// The confirm is awaited even if the caller has left, so that the channel stays in use.
	confirming, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.config.ConfirmTimeout)
	defer cancel()
	if deadline, ok := ctx.Deadline(); ok {
		confirming, cancel = context.WithDeadline(confirming, deadline)
		defer cancel()
	}
	f := c.send(confirming, []*wire.Message{m})
	defer p.release(c, 1, c.land(confirming, f))
	if err := f.verdicts[0]; err != nil && !errors.Is(err, bridge.ErrUnconfirmed) {
		return wire.Message{}, err
	}

	select {
	case answer := <-reply:
		return answer, nil
	case <-c.waiters.deaf:
		return wire.Message{}, bridge.ErrReplyLost
	case <-ctx.Done():
		return wire.Message{}, fmt.Errorf("%w: %w", bridge.ErrNoReply, ctx.Err())
	}
}

// waiters are the requests on one channel, by request id.
type waiters struct {
	sync.Map
	deaf chan struct{} // closed when no more replies can come
}

// serve hands out replies until their channel closes. One that nobody waits for is dropped.
func (w *waiters) serve(replies <-chan amqp091.Delivery) {
	defer close(w.deaf)
	for delivery := range replies {
		if waiter, ok := w.LoadAndDelete(delivery.CorrelationId); ok {
			waiter.(chan wire.Message) <- fromAMQP(&delivery)
		}
	}
}

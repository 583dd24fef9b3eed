package amqp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// channelKey says which publishes may share a channel. A refusal fails every publish on a
// channel, and a queue that is down can stall it, so each kind of message has its own.
type channelKey struct {
	exchange string
	kind     string
	requests bool // it carries requests, whose replies come back on the same channel
}

func keyFor(exchange string, batch []*wire.Message) channelKey {
	if m := batch[0]; m.IsCopy() && (exchange == "" || m.RoutingKey == "") { // of any kind, but all for one queue
		return channelKey{exchange: exchange, kind: m.RoutingKey}
	}
	return channelKey{exchange: exchange, kind: batch[0].Type}
}

// channel is a confirm channel on which many callers publish at once.
type channel struct {
	channelKey
	waiters   waiters
	credit    credit
	createdAt time.Time

	opened  chan struct{} // closed once amqp or openErr is set
	amqp    *amqp091.Channel
	openErr error
	// maxPayload is the room for a message's properties and headers.
	maxPayload int

	// Guarded by the pool's mutex.
	inFlight int
	lastUsed time.Time
	removed  bool
	unused   chan struct{} // closed when the last caller has left a removed channel
	gone     chan struct{} // closed when its number is free again

	everConfirmed atomic.Bool

	mu       sync.Mutex
	returns  chan amqp091.Return
	returned []amqp091.Return // taken from returns, and not yet claimed
	closed   chan *amqp091.Error
	refusal  amqp091.Error // with which the broker closed the channel, once taken from closed
}

func newChannel(key channelKey) *channel {
	return &channel{
		channelKey: key, createdAt: time.Now(), waiters: waiters{repliesClosed: make(chan struct{})},
		opened: make(chan struct{}), unused: make(chan struct{}), gone: make(chan struct{}),
	}
}

// open opens the AMQP channel. For requests, it adds the reader of replies to goroutines.
func (c *channel) open(conn *connection, goroutines *sync.WaitGroup) (closed <-chan *amqp091.Error, err error) {
	defer close(c.opened)
	c.maxPayload = conn.maxPayload()
	c.amqp, c.openErr = conn.Channel()
	if c.openErr != nil {
		return nil, c.openErr
	}
	// The client drops a return if this buffer is full, and the publish would then look routed.
	// Each write empties it first, and the credit leaves no more than this many unconfirmed.
	c.returns = c.amqp.NotifyReturn(make(chan amqp091.Return, sureCredit))
	closed, c.closed = c.amqp.NotifyClose(make(chan *amqp091.Error, 1)), c.amqp.NotifyClose(make(chan *amqp091.Error, 1))
	c.openErr = c.amqp.Confirm(false)
	if c.openErr == nil && c.requests {
		var replies <-chan amqp091.Delivery
		replies, c.openErr = c.amqp.Consume(directReplyTo, "", true, false, false, false, nil)
		if c.openErr == nil {
			goroutines.Go(func() { c.waiters.dispatch(replies) })
		}
	}
	return closed, c.openErr
}

// sentBatch is a batch that has been written, with the outcome of each message so far.
type sentBatch struct {
	at       time.Time
	batch    []*wire.Message
	errs     []error
	confirms []*amqp091.DeferredConfirmation // nil for a message that failed to send
}

// send writes a batch in order. It waits for confirms only when the channel is out of credit.
func (c *channel) send(ctx context.Context, batch []*wire.Message) sentBatch {
	if err := c.awaitOpen(ctx); err != nil {
		return sentBatch{errs: repeatError(batch, fmt.Errorf("%w: %w", broker.ErrUnavailable, err))}
	}
	sent := sentBatch{time.Now(), batch, make([]error, len(batch)), make([]*amqp091.DeferredConfirmation, len(batch))}
	for i, m := range batch {
		if m.IsCopy() {
			m = m.Within(c.maxPayload - failureRoom/2) // the broker adds x-death to a retry
		}
		err := c.credit.spend(ctx, func() *amqp091.DeferredConfirmation {
			sent.confirms[i], sent.errs[i] = c.write(m)
			return sent.confirms[i]
		})
		if err != nil {
			copy(sent.errs[i:], repeatError(batch[i:], fmt.Errorf("%w: earlier messages are still unconfirmed: %w", broker.ErrUnavailable, err)))
			break
		}
	}
	return sent
}

// write uses a deferred confirm, because NotifyPublish reports an early nack as an ack when
// a later multiple-ack spans it.
func (c *channel) write(m *wire.Message) (*amqp091.DeferredConfirmation, error) {
	if c.amqp.IsClosed() {
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, amqp091.ErrClosed)
	}
	c.takeReturns()
	confirm, err := c.amqp.PublishWithDeferredConfirm(c.exchange, m.RoutingKey, !m.Optional, false, toAMQP(m))
	switch {
	case err == nil:
		return confirm, nil
	case c.refused().Code != 0: // the broker reads nothing after a refusal
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, err)
	default: // some of it may have gone out
		return nil, fmt.Errorf("%w: %w", broker.ErrUnconfirmed, err)
	}
}

// awaitConfirms fills in sent.errs, and reports whether the channel must be retired. That is
// so if ctx ended before a confirm came, since nobody is left to collect that publish's
// return. It is also so after a rejection, if the channel is over a second old: RabbitMQ
// 3.10 goes on rejecting on a channel after the queue's limit is removed.
func (c *channel) awaitConfirms(ctx context.Context, sent sentBatch) (retire bool) {
	for i, confirm := range sent.confirms {
		if confirm == nil {
			continue
		}
		select {
		case <-confirm.Done():
		case <-ctx.Done():
		}
		select {
		case <-confirm.Done(): // a confirm that has arrived counts, even if ctx has ended
			sent.errs[i] = c.confirmError(sent.batch[i], confirm)
		default:
			sent.errs[i] = fmt.Errorf("%w: %w", broker.ErrUnconfirmed, ctx.Err())
			retire = true
		}
	}
	return retire || slices.Contains(sent.errs, broker.ErrRejected) && time.Since(c.createdAt) > time.Second
}

func (c *channel) awaitOpen(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.opened:
	}
	if c.openErr == nil && c.amqp.IsClosed() {
		return amqp091.ErrClosed
	}
	return cmp.Or(c.openErr, ctx.Err())
}

func (c *channel) confirmError(m *wire.Message, confirm *amqp091.DeferredConfirmation) error {
	returned := c.claimReturn(m)
	switch {
	case confirm.Acked() && !c.everConfirmed.Load():
		c.everConfirmed.Store(true)
	case !confirm.Acked() && !returned && c.amqp.IsClosed(): // the client nacks every pending publish, stored or not
		isLast := confirm.DeliveryTag+1 == c.amqp.GetNextPublishSeqNo()
		return closedError(m, c.refused(), isLast || !c.everConfirmed.Load())
	}
	switch {
	case returned:
		return broker.ErrUnroutable
	case confirm.Acked():
		return nil
	default:
		return broker.ErrRejected
	}
}

var overLimit = regexp.MustCompile(`message size \d+ is larger than (?:configured )?max size (\d+)`)

// closedError says what became of a message whose channel closed before its confirm. It is
// unknown, unless the broker's refusal is about this very message. A lost permission is so
// only if the message cannot have passed just before it was lost.
func closedError(m *wire.Message, refusal amqp091.Error, cannotHavePassed bool) error {
	if match := overLimit.FindStringSubmatch(refusal.Reason); match != nil {
		if limit, _ := strconv.Atoi(match[1]); len(m.Body) > limit {
			return &broker.TooLargeError{Part: "body", Setting: "max_message_size", Limit: limit}
		}
	}
	aboutAnother := strings.Contains(refusal.Reason, "to topic '") && !strings.Contains(refusal.Reason, "to topic '"+m.RoutingKey+"'")
	if refusal.Code == amqp091.AccessRefused && cannotHavePassed && !aboutAnother {
		return broker.ErrForbidden
	}
	return fmt.Errorf("%w before the channel closed", broker.ErrUnconfirmed)
}

// refused returns the refusal with which the broker has closed the channel, if it has.
func (c *channel) refused() amqp091.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case err, open := <-c.closed:
		if open {
			c.refusal = refusalIn(err)
		}
	default:
	}
	return c.refusal
}

// takeReturns empties the client's buffer. A separate goroutine for it could lag behind a confirm.
func (c *channel) takeReturns() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.returns) > 0 {
		c.returned = append(c.returned, <-c.returns)
	}
}

// claimReturn reports whether the broker returned m, and forgets that return. A return
// arrives before its confirm, so it is here by now.
func (c *channel) claimReturn(m *wire.Message) bool {
	c.takeReturns()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Ids need not be unique, so the routing key and the body must match too.
	i := slices.IndexFunc(c.returned, func(r amqp091.Return) bool {
		return r.MessageId == m.ID && r.RoutingKey == m.RoutingKey && bytes.Equal(r.Body, m.Body)
	})
	if i >= 0 {
		c.returned = slices.Delete(c.returned, i, i+1)
	}
	return i >= 0
}

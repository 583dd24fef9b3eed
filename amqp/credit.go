package amqp

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rabbitmq/amqp091-go"
)

// RabbitMQ gives a channel no new credit while a quorum queue has softLimit of its messages
// unconfirmed. When the credit runs out, it stops reading the whole connection. So one queue
// that is down would stop all publishing, if a channel sent more than it is sure to have credit for.
const (
	softLimit  = 32  // the default of quorum_commands_soft_limit
	sureCredit = 200 // the least that the default credit_flow_default_credit leaves a channel
)

// credit keeps a channel's writes within its credit at the broker.
type credit struct {
	mu    sync.Mutex
	spent []*amqp091.DeferredConfirmation // oldest first
}

// spend calls write once the channel has credit for it.
func (c *credit) spend(ctx context.Context, write func() *amqp091.DeferredConfirmation) error {
	for {
		awaited := c.trySpend(write)
		if awaited == nil {
			return nil
		}
		select {
		case <-awaited:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// trySpend either calls write, or returns a confirm that must come first.
func (c *credit) trySpend(write func() *amqp091.DeferredConfirmation) (awaited <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if awaited = c.blocker(); awaited == nil { // the broker has renewed the credit
		c.spent = slices.DeleteFunc(c.spent, isAnswered)
	}
	if len(c.spent) == sureCredit {
		return awaited
	}
	if confirm := write(); confirm != nil {
		c.spent = append(c.spent, confirm)
	}
	return nil
}

// blocker returns nil unless softLimit messages are unconfirmed. It then returns the newest
// one's confirm, since an old one is the likeliest to be for a queue that is down.
func (c *credit) blocker() (newest <-chan struct{}) {
	unconfirmed := 0
	for _, confirm := range slices.Backward(c.spent) {
		if !isAnswered(confirm) {
			newest, unconfirmed = cmp.Or(newest, confirm.Done()), unconfirmed+1
		}
		if unconfirmed == softLimit {
			return newest
		}
	}
	return nil
}

func isAnswered(confirm *amqp091.DeferredConfirmation) bool {
	select {
	case <-confirm.Done():
		return true
	default:
		return false
	}
}

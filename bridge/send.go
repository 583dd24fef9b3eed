package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/wire"
)

var publishBackoff = backoff.Doubling{First: 200 * time.Millisecond, Max: 5 * time.Second}

// send publishes a batch, and again whatever another attempt may help. It
// returns the last word on each message.
func (b *Bridge) send(ctx context.Context, publish func(context.Context, ...*wire.Message) []error, batch []*wire.Message) []error {
	verdicts := publish(ctx, batch...)
	var again []int
	for i, verdict := range verdicts {
		if isTransient(verdict) {
			again = append(again, i)
		}
	}
	for waits := 0; len(again) > 0 && waits+1 < b.routes.Broker.PublishAttempts; waits++ {
		if !backoff.Sleep(ctx.Done(), publishBackoff.Delay(waits)) {
			break
		}
		sent, messages := again, make([]*wire.Message, len(again))
		for n, i := range sent {
			messages[n] = batch[i]
		}
		again = nil
		for n, verdict := range publish(ctx, messages...) {
			verdicts[sent[n]] = combine(verdicts[sent[n]], verdict)
			if isTransient(verdict) {
				again = append(again, sent[n])
			}
		}
	}
	return verdicts
}

// isTransient leaves out a rejection: the queues that did take the message
// would get another copy with each attempt.
func isTransient(verdict error) bool {
	return errors.Is(verdict, ErrUnavailable) || errors.Is(verdict, ErrUnconfirmed) || errors.Is(verdict, ErrOverloaded)
}

// combine keeps the doubt of an unconfirmed attempt until a later one succeeds.
func combine(earlier, latest error) error {
	if latest != nil && errors.Is(earlier, ErrUnconfirmed) {
		return earlier
	}
	return latest
}

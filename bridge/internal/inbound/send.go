package inbound

import (
	"context"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// sender hands messages to the broker.
type sender struct {
	broker      broker.Broker
	maxAttempts int
	emit        event.Listener
}

var publishBackoff = backoff.Doubling{First: 200 * time.Millisecond, Max: 5 * time.Second}

// sendOnce returns an error for each message of the batch, nil where it succeeded.
func (s *sender) sendOnce(ctx context.Context, message *model.Message, batch []*wire.Message) []error {
	attempt := event.PublishAttempt{Message: message.Name, Count: len(batch)}
	if !message.Confirm {
		s.emit(ctx, attempt)
		return s.broker.Fire(ctx, batch...)
	}
	began := time.Now()
	errs := s.broker.Publish(ctx, batch...)
	if !errors.Is(errs[0], broker.ErrUnavailable) && !errors.Is(errs[0], broker.ErrBlocked) {
		attempt.Took = time.Since(began)
	}
	s.emit(ctx, attempt)
	return errs
}

// sendWithRetries sends a batch, and then again those of its messages that
// another attempt may help. It returns each message's final error.
func (s *sender) sendWithRetries(ctx context.Context, message *model.Message, batch []*wire.Message) []error {
	errs := s.sendOnce(ctx, message, batch)
	var pending []int // indexes into batch
	for i, err := range errs {
		if isTransient(err) {
			pending = append(pending, i)
		}
	}
	for attempts := 1; len(pending) > 0 && attempts < s.maxAttempts; attempts++ {
		if err := backoff.Sleep(ctx, publishBackoff.Delay(attempts-1)); err != nil {
			break
		}
		sent, messages := pending, make([]*wire.Message, len(pending))
		for n, i := range sent {
			messages[n] = batch[i]
		}
		pending = nil
		for n, err := range s.sendOnce(ctx, message, messages) {
			errs[sent[n]] = combine(errs[sent[n]], err)
			if isTransient(err) {
				pending = append(pending, sent[n])
			}
		}
	}
	return errs
}

// isTransient reports whether another attempt may help. A rejection does not count:
// the queues that did take the message would get another copy with each attempt.
func isTransient(err error) bool {
	return errors.Is(err, broker.ErrUnavailable) || errors.Is(err, broker.ErrUnconfirmed) || errors.Is(err, broker.ErrOverloaded)
}

// combine returns the error of two attempts together. An unconfirmed attempt may
// have arrived, so a later failure must not claim that nothing was published.
func combine(earlier, latest error) error {
	if latest != nil && errors.Is(earlier, broker.ErrUnconfirmed) {
		return earlier
	}
	return latest
}

// isUnbound reports whether m came back because someone has removed a binding that
// the routes ask for. The message is nil if a reload has dropped it.
func isUnbound(message *model.Message, m *wire.Message, err error) bool {
	return errors.Is(err, broker.ErrUnroutable) && message != nil && message.IsBound(m)
}

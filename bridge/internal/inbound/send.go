package inbound

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// sender hands messages to the broker.
type sender struct {
	broker      broker.Broker
	ladder      topology.Ladder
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
	errs := s.publish(ctx, batch)
	if !errors.Is(errs[0], broker.ErrUnavailable) && !errors.Is(errs[0], broker.ErrBlocked) {
		attempt.Took = time.Since(began)
	}
	s.emit(ctx, attempt)
	return errs
}

// publish is [broker.Broker.Publish], but sends the delayed messages of the batch into the ladder.
func (s *sender) publish(ctx context.Context, batch []*wire.Message) []error {
	if !slices.ContainsFunc(batch, (*wire.Message).IsDelayed) {
		return s.broker.Publish(ctx, batch...)
	}
	addressed, now := slices.Clone(batch), time.Now()
	for i, m := range batch {
		if m.IsDelayed() {
			addressed[i] = intoLadder(s.ladder, m, now)
		}
	}
	errs := publishMixed(ctx, s.broker, addressed)
	for i, m := range batch {
		if m.IsDelayed() {
			errs[i] = fromLadder(s.ladder, errs[i])
		}
	}
	return errs
}

// publishMixed is [broker.Broker.Publish] for a batch with several exchanges. It keeps the order within each.
func publishMixed(ctx context.Context, b broker.Broker, batch []*wire.Message) []error {
	groups, indexes := map[string][]*wire.Message{}, map[string][]int{}
	for i, m := range batch {
		groups[m.Exchange], indexes[m.Exchange] = append(groups[m.Exchange], m), append(indexes[m.Exchange], i)
	}
	errs := make([]error, len(batch))
	for exchange, group := range groups {
		for n, err := range b.Publish(ctx, group...) {
			errs[indexes[exchange][n]] = err
		}
	}
	return errs
}

// sendWithRetries returns each message's final error.
func (s *sender) sendWithRetries(ctx context.Context, message *model.Message, batch []*wire.Message) []error {
	send := func(batch []*wire.Message) []error { return s.sendOnce(ctx, message, batch) }
	return withRetries(ctx, batch, s.maxAttempts, send, isTransient)
}

// withRetries sends a batch, and then again those of its messages that another attempt may help.
func withRetries(ctx context.Context, batch []*wire.Message, maxAttempts int, send func([]*wire.Message) []error, mayHelp func(error) bool) []error {
	errs := send(batch)
	var pending []int // indexes into batch
	for i, err := range errs {
		if mayHelp(err) {
			pending = append(pending, i)
		}
	}
	for attempts := 1; len(pending) > 0 && attempts < maxAttempts; attempts++ {
		if err := backoff.Sleep(ctx, publishBackoff.Delay(attempts-1)); err != nil {
			break
		}
		sent, messages := pending, make([]*wire.Message, len(pending))
		for n, i := range sent {
			messages[n] = batch[i]
		}
		pending = nil
		for n, err := range send(messages) {
			errs[sent[n]] = combine(errs[sent[n]], err)
			if mayHelp(err) {
				pending = append(pending, sent[n])
			}
		}
	}
	return errs
}

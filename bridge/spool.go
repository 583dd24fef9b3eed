package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/outbox"
	"github.com/hopgate/hopgate/internal/wire"
)

// The verdicts that an outbox adds to the broker's.
var (
	errSpooled      = errors.New("the message is in the outbox")
	errOutboxBroken = errors.New("the outbox cannot be written")
)

// sendOrSpool tries the broker once, unless earlier messages wait in the outbox,
// and puts there whatever the broker cannot take.
func (b *Bridge) sendOrSpool(ctx context.Context, message *config.Message, batch []*wire.Message) []error {
	var verdicts []error
	if b.relay.isBehind(ctx, message.Name) {
		verdicts = slices.Repeat([]error{ErrUnavailable}, len(batch))
	} else {
		verdicts = b.attemptOf(message)(ctx, batch...)
	}
	var spooled []*wire.Message
	for i, verdict := range verdicts {
		if errors.Is(verdict, ErrUnroutable) && isForOutbox(message, batch[i], verdict) {
			b.broker.Repair()
		}
		if isForOutbox(message, batch[i], verdict) {
			spooled = append(spooled, batch[i])
		}
	}
	if spooled == nil {
		return verdicts
	}

	outcome := b.relay.outbox.Append(string(message.Name), spooled)
	switch {
	case outcome == nil:
		outcome = errSpooled
		b.relay.wake()
	case !errors.Is(outcome, outbox.ErrFull):
		outcome = fmt.Errorf("%w: %w", errOutboxBroken, outcome)
	}
	for i, verdict := range verdicts {
		mayHaveArrived := errors.Is(verdict, ErrUnconfirmed) || errors.Is(verdict, ErrRejected)
		if isForOutbox(message, batch[i], verdict) && (errors.Is(outcome, errSpooled) || !mayHaveArrived) {
			verdicts[i] = outcome
		}
	}
	return verdicts
}

// isForOutbox leaves out a return that waiting would not mend.
func isForOutbox(message *config.Message, m *wire.Message, verdict error) bool {
	return verdict != nil && (!errors.Is(verdict, ErrUnroutable) || message.IsBound(m.Exchange, m.RoutingKey))
}

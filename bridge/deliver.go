package bridge

import (
	"context"
	"math/rand/v2"

	"go.opentelemetry.io/otel/propagation"

	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// handle takes one delivery from its queue to its end.
func (s *shift) handle(ctx context.Context, delivery *Delivery) {
	ensureID(&delivery.Message)
	ctx, span := s.startReceive(ctx, &delivery.Message)
	defer span.End()
	verdict := s.attempt(ctx, &delivery.Message)
	if verdict.code != "" {
		failSpan(span, verdict.code)
	}
	s.settle(ctx, delivery, verdict)
}

// attempt decides what becomes of a message. It settles nothing.
func (s *shift) attempt(ctx context.Context, m *wire.Message) verdict {
	spent := m.Attempts()
	if spent >= s.Policy.MaxAttempts {
		return deadLetter(wire.RetriesExhausted, string(wire.RetriesExhausted), spent)
	}
	in, fault := s.open(m)
	if fault != nil {
		return deadLetter(fault.cause, fault.code, spent)
	}
	return s.once(ctx, in, s.deliver)
}

func (s *shift) deliver(ctx context.Context, in *opened) verdict {
	attempt := in.Attempts() + 1
	outcome, called := s.call(ctx, in, attempt)
	if !called {
		return handBack
	}
	return conclude(s.Policy.Decide(outcome, attempt, rand.Float64()), outcome, attempt)
}

// call waits for its turn and calls the webhook. It reports false if the gateway
// itself stood in the way, which must not cost the message an attempt.
func (s *shift) call(ctx context.Context, in *opened, attempt int) (policies.Outcome, bool) {
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	case <-s.ending:
	}
	if isClosed(s.ending) {
		return policies.Outcome{}, false
	}
	header := webhookHeader(in, attempt)
	w3c.Inject(ctx, propagation.HeaderCarrier(header))
	outcome := s.webhook.Call(ctx, in.webhookID(), header, in.Body)
	return outcome, outcome.Failure == "" || ctx.Err() == nil
}

package bridge

import (
	"context"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/filter"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// handle takes one delivery to its end. Only then may the next one with its key begin.
func (s *shift) handle(ctx context.Context, j *job) {
	defer time.AfterFunc(maxHold, s.end).Stop()
	ctx, span := s.startReceive(ctx, &j.Message)
	defer span.End()
	verdict := handBack
	if j.turn != nil {
		defer j.turn.leave()
	}
	if j.turn == nil || j.turn.wait(s.intake.Done()) {
		verdict = s.decide(ctx, j)
	}
	if verdict.code != "" {
		failSpan(span, verdict.code)
	}
	s.settle(ctx, j, verdict)
}

// decide says what becomes of a message. It settles nothing.
func (s *shift) decide(ctx context.Context, j *job) verdict {
	switch {
	case s.Reply && j.ReplyTo != "":
		return s.answer(ctx, j)
	case j.attempts >= s.Policy.MaxAttempts:
		return deadLetter(wire.RetriesExhausted, string(wire.RetriesExhausted))
	case j.fault != nil:
		return deadLetter(j.fault.cause, j.fault.code)
	}
	if refusal, wanted := s.filter(j.in); !wanted {
		return refusal
	}
	return s.once(ctx, j, s.deliver)
}

func (s *subscription) filter(in *opened) (refusal verdict, wanted bool) {
	if s.Filter == nil {
		return verdict{}, true
	}
	_, routingKey := in.Origin()
	wanted, ok := s.Filter.Evaluate(filter.Input{Message: string(in.message.Name), RoutingKey: routingKey, Header: webhookHeader(in), Body: in.Body})
	if !ok {
		return deadLetter(wire.HandlerException, "FILTER"), false
	}
	return skip("filtered"), wanted
}

// deliver calls the webhook until the policy has a verdict for the broker. Where
// the gateway itself stands in the way, the message goes back at no cost.
func (s *shift) deliver(ctx context.Context, j *job) verdict {
	for backoff.Sleep(s.intake.Done(), time.Until(j.notBefore)) && s.gate.enter(s.intake) {
		response := s.call(ctx, j, s.forwardLimit())
		if response.Failure != "" && ctx.Err() != nil {
			s.gate.leave()
			break
		}
		decision := s.Policy.Decide(response.Outcome, j.attempts+1, rand.Float64())
		excused := s.gate.weigh(s.evidence(j, response.Outcome, decision), time.Now())
		s.gate.leave()
		if excused {
			continue
		}
		j.attempts++
		switch {
		case decision.Action == policies.Ack:
			return s.forward(ctx, j, response)
		case decision.Action == policies.Retry && s.Policy.Retry == policies.InProcess:
			j.notBefore = time.Now().Add(decision.Wait)
			s.logRetry(j, conclude(decision, response.Outcome))
		default:
			return conclude(decision, response.Outcome)
		}
	}
	return handBack
}

// call keeps so much of a 2xx response's body.
func (s *shift) call(ctx context.Context, j *job, keep config.Size) webhook.Response {
	header := webhookHeader(j.in)
	w3c.Inject(ctx, propagation.HeaderCarrier(header))
	return s.webhook.Call(ctx, webhook.Request{ID: j.in.webhookID(), Attempt: j.attempts + 1, Header: header, Body: j.in.Body, Keep: keep})
}

// evidence also notes when the message first failed.
func (s *shift) evidence(j *job, outcome policies.Outcome, decision policies.Decision) evidence {
	e := evidence{id: j.ID, outcome: outcome, succeeded: decision.Action == policies.Ack}
	if !e.succeeded && j.firstFailed.IsZero() {
		j.firstFailed = time.Now()
	}
	if s.OrderBy != nil && decision.Action == policies.DeadLetter {
		e.lastChanceSince = j.firstFailed
	}
	return e
}

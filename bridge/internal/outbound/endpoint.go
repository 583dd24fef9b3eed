package outbound

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/policies"
)

// endpoint calls a subscription's webhook.
type endpoint struct {
	parts   *Parts
	client  webhookClient
	limiter *endpointLimiter
	calls   *atomic.Int64 // under way
	// forwardTo returns the message that a response becomes under the latest routes, or nil.
	forwardTo func() *model.Message
	// isFull reports whether the prefetch is used up.
	isFull func() bool
}

type webhookClient interface {
	Call(context.Context, webhook.Request) webhook.Response
	Close()
}

// call makes attempts until the webhook takes the message, or the policy sends it to
// a tier or to the dead letters. Only retries in process, and outages, take several.
func (e *endpoint) call(ctx context.Context, d *delivery) result {
	for {
		if err := backoff.Sleep(d.intake, time.Until(d.notBefore)); err != nil {
			return handBack
		}
		admission := e.limiter.acquire(d.intake, d.asCaller())
		if admission == postponed {
			return postpone
		}
		if !admission.mayCall() {
			return handBack
		}
		response, decision, counts := e.attempt(ctx, d, admission == admittedAsProbe)
		if !counts {
			continue
		}

		d.attempts++
		if decision.Action == policies.Ack {
			d.response = response
			return proceed
		}
		res := resultOfFailure(decision, response.Outcome)
		if res.outcome != event.Retried || d.settings.Policy.Retry != policies.InProcess {
			return res
		}
		d.notBefore = time.Now().Add(res.wait)
		e.parts.Emit(ctx, d.event(res))
	}
}

// attempt makes a call that the limiter has admitted, and asks the policy what follows. A call
// does not count against the message if the gateway cut it short, or if an outage excuses it.
func (e *endpoint) attempt(ctx context.Context, d *delivery, isProbe bool) (response webhook.Response, decision policies.Decision, counts bool) {
	defer e.limiter.release()
	d.forwardTo = e.forwardTo()
	request := buildRequest(ctx, e.parts.Service, d)
	request.Fresh = isProbe
	if d.forwardTo != nil {
		request.MaxResponse = d.forwardTo.MaxSize
	}
	began := time.Now()
	response = e.send(ctx, d, request)
	if response.Failure != "" && ctx.Err() != nil {
		return response, decision, false
	}

	decision = d.settings.Policy.Decide(response.Outcome, d.attempts+1, rand.Float64())
	call := observation{id: d.ID, settings: d.settings, began: began, outcome: response.Outcome, succeeded: decision.Action == policies.Ack}
	if !call.succeeded {
		d.lastFailed = time.Now()
		d.firstFailed = cmp.Or(d.firstFailed, d.lastFailed)
		call.blocksOthers = isProbe && e.isFull()
	}
	if d.settings.Ordered() && decision.Action == policies.DeadLetter {
		call.lastChanceSince = d.firstFailed
	}
	excused := e.limiter.observe(ctx, call, time.Now())
	if excused {
		e.parts.Emit(ctx, event.FailureInOutage{Subscription: d.settings.Name, Code: response.Code()})
	}
	return response, decision, !excused
}

// send makes a call for which the limiter has been acquired.
func (e *endpoint) send(ctx context.Context, d *delivery, request webhook.Request) webhook.Response {
	e.calls.Add(1)
	defer e.calls.Add(-1)
	began := time.Now()
	response := e.client.Call(ctx, request)
	e.parts.Emit(ctx, event.Call{Subscription: d.settings.Name, Took: time.Since(began)})
	return response
}

package outbound

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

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
	// stale says that the connections have met an outage. A late success can end that without a probe,
	// and some of them may lead to a server that has been replaced.
	stale atomic.Bool
	// forwardTo returns the message that a response becomes under the latest routes, or nil.
	forwardTo func() *model.Message
	// isFull reports whether the prefetch is used up.
	isFull func() bool
}

type webhookClient interface {
	Call(context.Context, webhook.Request) webhook.Response
	Close()
}

// call makes attempts until each member of the group is finished: the webhook has taken it,
// or the policy sends it to a tier or to the dead letters. Only retries in process, and outages,
// take several. A batch that is to be halved is returned unfinished.
func (e *endpoint) call(ctx context.Context, g group) (refused group) {
	for g = g.withoutTooOld(); len(g) > 0; g = g.withoutTooOld() {
		admission := e.await(g)
		switch {
		case admission == timedOut:
			continue
		case admission == postponed:
			return g.finish(func(*delivery) result { return postpone })
		case !admission.mayCall():
			return g.finish(func(*delivery) result { return handBack })
		}
		response, action, counts := e.attempt(ctx, g, admission == admittedAsProbe)
		switch {
		case len(g) > 1 && splits(g[0].settings.Policy.Pause, response.Outcome, counts && action == policies.DeadLetter, e.limiter.outageSince()):
			return g
		case counts:
			g = g.finish(func(d *delivery) result { return e.conclude(ctx, d, response, action) })
		}
	}
	return nil
}

// await waits until the group may be called, but not past the max_age of a member.
func (e *endpoint) await(g group) (answer admission) {
	ctx := g[0].intake
	if expiry := g.expiry(); !expiry.IsZero() {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadline(ctx, expiry)
		defer stop()
	}
	err := g.awaitTurn(ctx)
	if err == nil {
		answer = e.limiter.acquire(ctx, g.asCaller())
	}
	if answer == cancelled && ctx.Err() != nil && g[0].intake.Err() == nil {
		return timedOut
	}
	return answer
}

// attempt makes a call that the limiter has admitted, and asks the policy what follows for the
// member with the fewest attempts left. A call does not count against the members if the gateway
// cut it short, or if an outage excuses it.
func (e *endpoint) attempt(ctx context.Context, g group, isProbe bool) (response webhook.Response, action policies.Action, counts bool) {
	defer e.limiter.release()
	first := g[0]
	first.forwardTo = e.forwardTo()
	request := buildRequest(ctx, e.parts.Service, g)
	wasStale := e.stale.Swap(false)
	request.Fresh = isProbe || wasStale
	if first.forwardTo != nil {
		request.MaxResponse = first.forwardTo.MaxSize
	}
	began := time.Now()
	response = e.send(ctx, g, request)
	if response.Failure != "" && ctx.Err() != nil {
		return response, action, false
	}

	action = first.settings.Policy.Decide(response.Outcome, request.Attempt, 0).Action
	call := observation{id: first.ID, settings: first.settings, began: began, outcome: response.Outcome, detail: response.Detail, succeeded: action == policies.Ack}
	if !call.succeeded {
		g.noteFailure(time.Now())
		call.blocksOthers = isProbe && e.isFull()
	}
	if first.settings.Ordered() && action == policies.DeadLetter {
		call.lastChanceSince = first.firstFailed
	}
	excused := e.limiter.observe(ctx, call, time.Now())
	if excused {
		e.stale.Store(true)
		for _, d := range g {
			d.excusedCode = response.Code()
			e.parts.Emit(ctx, d.event(result{outcome: event.Excused, code: response.Code(), detail: response.Detail}))
		}
	}
	return response, action, !excused
}

// splitAfter is how long an outage leaves batches whole. The endpoint may be up, and fail only for
// one event in each batch that is held. Only a probe without that event can show this.
const splitAfter = 5 * time.Minute

// splits reports whether a batch is to be halved after a call. downSince is zero outside an outage.
func splits(pause policies.Pause, o policies.Outcome, wouldDeadLetter bool, downSince time.Time) bool {
	switch {
	case o.Status == http.StatusUnauthorized, o.Status == http.StatusForbidden, o.Failure == webhook.NoToken, o.Failure == webhook.ProxyFailed:
		return false // no other content would be let in
	case pause.Covers(o) && !downSince.IsZero():
		downFor := time.Since(downSince)
		beganAfterCall := wouldDeadLetter && downFor < pause.Max // or else it would have excused the call
		return beganAfterCall || downFor >= splitAfter
	default:
		return wouldDeadLetter
	}
}

// conclude counts an attempt against one member, and says what follows for it.
func (e *endpoint) conclude(ctx context.Context, d *delivery, response webhook.Response, action policies.Action) result {
	d.attempts++
	if action == policies.Ack {
		d.response = response
		return proceed
	}
	policy := d.settings.Policy
	res := resultOfFailure(policy.Decide(response.Outcome, d.attempts, rand.Float64()), response.Outcome).because(response.Detail)
	if res.outcome != event.Retried || policy.Retry != policies.InProcess {
		return res
	}
	d.notBefore = time.Now().Add(res.wait)
	e.parts.Emit(ctx, d.event(res))
	return tryAgain
}

// send makes a call for which the limiter has been acquired, and tells each member the answer.
func (e *endpoint) send(ctx context.Context, g group, request webhook.Request) webhook.Response {
	e.calls.Add(1)
	defer e.calls.Add(-1)
	began := time.Now()
	response := e.client.Call(ctx, request)
	answer := event.Answer{Status: response.Status, Took: time.Since(began), Kept: g.keep(response.FailureBody)}
	for _, d := range g {
		d.answer = answer
	}
	e.parts.Emit(ctx, event.Call{Subscription: g[0].settings.Name, Took: answer.Took})
	return response
}

package outbound

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
	"github.com/hopgate/hopgate/policies"
)

// responder answers the requests of a subscription with reply: true.
type responder struct {
	parts    *Parts
	endpoint *endpoint
	render   step
}

// answerRequest tries a request once, and replies with whatever came of it. Somebody
// is waiting, so nothing is retried or dead-lettered, and a failure starts no outage.
// Any other message proceeds.
func (r *responder) answerRequest(ctx context.Context, d *delivery) result {
	if !d.settings.Reply || d.ReplyTo == "" {
		return proceed
	}
	if d.decodeErr != nil {
		return r.refuse(ctx, d, http.StatusBadRequest, deadLetter(d.decodeErr.cause, d.decodeErr.code))
	}
	switch res := runSteps(ctx, d, applyFilter, capAge, r.render); res {
	case delivered: // it has passed each step
	case handBack:
		return res
	case filtered:
		return r.refuse(ctx, d, http.StatusUnprocessableEntity, filterFailed)
	default:
		return r.refuse(ctx, d, http.StatusUnprocessableEntity, res)
	}

	deadline := cmp.Or(d.Deadline(), d.decoded.envelope.Expiration(), time.Now().Add(2*model.MaxHold))
	response, called := r.callBefore(ctx, d, deadline)
	switch {
	case !time.Now().Before(deadline):
		return expired
	case !called && d.isTooOld():
		return r.refuse(ctx, d, http.StatusUnprocessableEntity, tooOld)
	case !called:
		return handBack
	case !succeeded(response):
		return r.refuse(ctx, d, statusOf(response.Outcome), deadLetter(causeOf(response.Outcome), response.Code()).because(response.Detail))
	case !fitsReply(d.decoded.message, response.Body):
		return r.refuse(ctx, d, http.StatusBadGateway, deadLetter(wire.HandlerException, "REPLY"))
	}

	reply := r.newReply(d, response.Status, response.Body)
	if contentType := response.Header.Get("Content-Type"); wire.CheckShort(contentType) == nil {
		reply.Headers.Set(wire.HeaderContentType, contentType)
	}
	r.send(ctx, d, reply)
	return delivered
}

// callBefore makes no call if the deadline or max_age passes, or the intake ends, while it waits for the limiter.
func (r *responder) callBefore(ctx context.Context, d *delivery, deadline time.Time) (response webhook.Response, called bool) {
	limiter := r.endpoint.limiter
	waiting, stop := context.WithDeadline(d.intake, deadline)
	defer stop()
	admission := limiter.acquire(waiting, caller{published: d.Timestamp})
	if !admission.mayCall() {
		return response, false
	}
	defer limiter.release()
	if d.isTooOld() {
		return response, false
	}

	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	request := buildRequest(ctx, r.parts.Service, group{d})
	request.MaxResponse, request.NoQuickRetries, request.Fresh = d.decoded.message.MaxSize, true, admission == admittedAsProbe
	began := time.Now()
	response = r.endpoint.send(ctx, group{d}, request)
	if succeeded(response) {
		limiter.observe(ctx, observation{began: began, succeeded: true}, time.Now())
	}
	return response, true
}

func succeeded(response webhook.Response) bool { return response.Status/100 == 2 }

func statusOf(outcome policies.Outcome) int {
	if outcome.Failure == policies.Timeout {
		return http.StatusGatewayTimeout
	}
	return cmp.Or(outcome.Status, http.StatusBadGateway)
}

func fitsReply(message *model.Message, body []byte) bool {
	return len(body) <= int(message.MaxSize) && (message.Format != model.Envelope || len(body) == 0 || payload.Valid(body))
}

// refuse replies with a status and the reason that a dead letter would have, and with nothing of the webhook's response.
func (r *responder) refuse(ctx context.Context, d *delivery, httpStatus int, reason result) result {
	failure := d.failure(ctx, r.parts.Service, reason.cause, reason.code)
	reply := r.newReply(d, httpStatus, nil)
	reply.Headers[wire.HeaderFailureReason] = failure.String()
	if d.decoded != nil && d.decoded.message.Format == model.Envelope {
		reply.Type, reply.Body = wire.RPCFault, wire.RPCFaultBody(failure, time.Now())
	}
	r.send(ctx, d, reply)
	return result{outcome: event.Refused, code: reason.code, detail: reason.detail}
}

func (r *responder) newReply(d *delivery, httpStatus int, body []byte) *wire.Message {
	reply := &wire.Message{
		RoutingKey:  d.ReplyTo,
		Optional:    true,
		ID:          wire.NewID(),
		AppID:       string(r.parts.Service),
		ContentType: wire.ContentType,
		Timestamp:   time.Now(),
		Headers:     wire.Headers{},
		Body:        body,
	}
	reply.SetStatus(httpStatus)
	return reply
}

// send wraps and encrypts a reply as its request's message asks, and publishes it once.
func (r *responder) send(ctx context.Context, d *delivery, reply *wire.Message) {
	requestID := d.CorrelationID
	if in := d.decoded; in != nil {
		requestID = cmp.Or(in.envelope.RequestID(), requestID)
		settings := in.message.ReplySettings()
		reply.Type = cmp.Or(reply.Type, string(settings.Type))
		if in.message.Format == model.Envelope {
			if len(bytes.TrimSpace(reply.Body)) == 0 {
				reply.Body = []byte("null")
			}
			reply.CorrelationID = in.CorrelationID // for the envelope; the property gets the request's id
			reply.Wrap(wire.Wrapping{RequestID: requestID})
		}
		wire.Encrypt(reply, settings.Keyring)
	}
	reply.CorrelationID = requestID
	if wire.CheckShort(requestID) != nil {
		reply.CorrelationID = d.CorrelationID // which has come through AMQP, and so fits
	}
	spans.Inject(ctx, reply)
	if err := r.parts.Broker.Publish(context.WithoutCancel(ctx), reply)[0]; err != nil {
		r.parts.Log.Warn("cannot send a reply", "id", d.ID, "error", err)
	}
}

package outbound

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// Inbound is what a forward needs from the other flow.
type Inbound interface {
	// Forward makes a message as if header and body had been posted, and gives it to
	// send. Its error wraps a [*problem.Error], and any error from send.
	Forward(ctx context.Context, target *model.Message, id string, header http.Header, body []byte, send func(*wire.Message) error) error
}

// forwarder publishes a webhook's response as a new message.
type forwarder struct {
	parts       *Parts
	republisher *republisher
}

// forward proceeds only once the broker has confirmed the new message, if there is to be one.
func (f *forwarder) forward(ctx context.Context, d *delivery) result {
	target, body := d.forwardTo, d.response.Body
	if target == nil {
		return proceed
	}
	cutOff := len(body) > int(target.MaxSize)
	if len(bytes.TrimSpace(body)) == 0 && !cutOff {
		return proceed
	}

	id := wire.DerivedID("forward:", string(d.decoded.message.Name), d.decoded.ID, string(d.settings.Name), string(target.Name))
	header := forwardHeader(ctx, d.decoded, target, d.response.Header)
	isFinal := func(err error) bool {
		return errors.Is(err, broker.ErrRejected) || errors.Is(err, broker.ErrTooLarge) || errors.Is(err, broker.ErrUnroutable) && !target.AlwaysBound
	}
	err := f.parts.Inbound.Forward(ctx, target, id, header, body, func(m *wire.Message) error {
		return f.republisher.publish(ctx, d, m, isFinal)
	})
	switch {
	case errors.Is(err, errRunEnded):
		d.attempts-- // the call must be made again, but the message is not the cause
		return handBack
	case err != nil:
		// Only the code is logged, since a detail may name parts of the response.
		f.parts.Log.Warn("cannot forward the webhook's response", "id", d.ID, "to", d.settings.ForwardName, "code", codeOf(err))
		return forwardFailed
	}
	return proceed
}

func codeOf(err error) problem.Code {
	if failure, ok := errors.AsType[*problem.Error](err); ok {
		return failure.Code
	}
	return problem.Internal
}

// forwardHeader returns the headers of a post that would have published the response:
// the response's own, within the context of the delivery that caused it.
func forwardHeader(ctx context.Context, cause *decoded, target *model.Message, response http.Header) http.Header {
	header, inherited := response.Clone(), webhookHeader(cause)
	for _, name := range model.CarriedOf(target, inherited) {
		if header.Get(name) == "" {
			header.Set(name, inherited.Get(name))
		}
	}
	for _, name := range []string{wire.HTTPCorrelationID, wire.HTTPConversationID, wire.HTTPRequestID, wire.HTTPContext, wire.HeaderTraceParent, wire.HeaderTraceState} {
		header.Set(name, inherited.Get(name))
	}
	header.Set(wire.HTTPCausationID, cause.webhookID())
	spans.InjectHTTP(ctx, header)
	return header
}

package outbound

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/expr"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
)

const (
	delivers     = "delivers"
	ifOwnerBinds = delivers + " if its owner binds it"
	deadLetters  = "dead-letters it with "
)

// HasPreview reports whether [Preview] has more to say about one of [Predict]'s verdicts.
func HasPreview(verdict string) bool {
	return strings.HasPrefix(verdict, delivers) || strings.HasPrefix(verdict, deadLetters)
}

// Predict says what a subscription would do with m, in the words of
// [status.Prediction]. If m is nil, it speaks of any event of that message.
func Predict(routes *model.Routes, sub *model.Subscription, message *model.Message, m *wire.Message) string {
	bound := func(takes func(topology.Binding) bool) bool {
		return message.Queue == sub.Queue.Name || slices.ContainsFunc(sub.Topology.Bindings, takes)
	}
	switch {
	case sub.Queue.External && message.Queue == "":
		if m == nil {
			return ifOwnerBinds
		}
	case !bound(message.MayReach):
		return "not bound"
	case m == nil && sub.Filter == nil && bound(message.AlwaysReaches):
		return delivers
	case m == nil:
		return "depends on the event"
	case !bound(func(b topology.Binding) bool { return message.Reaches(b, m) }):
		return "not bound"
	}
	in, err := decoderFor(routes, sub).decode(m)
	if err != nil {
		return deadLetters + err.code
	}
	switch filter(sub.Filter, in) {
	case proceed:
		if _, err := render(context.Background(), sub, in); err != nil {
			return deadLetters + resultOfRender(err).code
		}
		if sub.Queue.External && message.Queue == "" {
			return ifOwnerBinds
		}
		return delivers
	case filtered:
		return "filters out"
	default:
		return status.FilterFails
	}
}

// FiltersOut reports whether a subscription can read a message, and its filter does not want it.
func FiltersOut(routes *model.Routes, sub *model.Subscription, m *wire.Message) bool {
	if sub.Filter == nil {
		return false
	}
	in, err := decoderFor(routes, sub).decode(m)
	return err == nil && filter(sub.Filter, in) == filtered
}

// Preview returns the call that a subscription would make for m, with its secrets hidden. It
// returns nil if there would be none. A transform sees "[secret]" as the value of each var.
func Preview(routes *model.Routes, sub *model.Subscription, m *wire.Message) *status.Call {
	in, decodeErr := decoderFor(routes, sub).decode(m)
	if decodeErr != nil {
		return nil
	}
	shown := *sub
	shown.Vars = model.NewVars(sub.VarTexts, model.SecretText.String)
	d := &delivery{settings: &shown, decoded: in}
	var err error
	d.rendered, err = render(context.Background(), &shown, in)
	if failure, ok := errors.AsType[*expr.TransformError](err); ok && failure.Quoted != nil {
		return &status.Call{Error: "jq: " + failure.Quoted.Error()}
	}
	if err != nil {
		return &status.Call{Error: resultOfRender(err).detail}
	}

	request := buildRequest(context.Background(), routes.Service, group{d})
	address, _ := sub.Target.AsWritten().Expand(in.fields()) // render has read the same fields
	return &status.Call{Method: string(sub.Method), URL: webhook.ShownURL(address), Headers: webhook.ShownHeaders(sub, request), Body: string(request.Body)}
}

// SampleFault returns the fault that would follow if the first subscription that can read m got 422 for it, or nil.
func SampleFault(routes *model.Routes, message *model.Message, m *wire.Message) *wire.Message {
	for _, sub := range model.Sorted(routes.Subscriptions) {
		if !slices.Contains(sub.Messages, message) || message.Fault == nil {
			continue
		}
		if in, err := decoderFor(routes, sub).decode(m); err == nil && in.message == message {
			d := &delivery{settings: sub, decoded: in, progress: progress{attempts: 1}}
			return faultOf(routes.Service, d, deadLetter(wire.HandlerResultFailure, "HTTP_422"))
		}
	}
	return nil
}

// Decrypt returns the plaintext of a subscription's message, whatever it holds.
// Its error is a dead letter's error code.
func Decrypt(routes *model.Routes, sub *model.Subscription, m *wire.Message) ([]byte, error) {
	in, err := decoderFor(routes, sub).decrypt(m)
	if err != nil {
		return nil, errors.New(err.code)
	}
	return in.Body, nil
}

// Identify returns which of a subscription's messages m is, or nil.
func Identify(routes *model.Routes, sub *model.Subscription, m *wire.Message) *model.Message {
	dec := decoderFor(routes, sub)
	if message := dec.identify(m); message != nil {
		return message
	}
	return dec.byEnvelope(m.Body)
}

// decoderFor knows only these routes, and no earlier ones.
func decoderFor(routes *model.Routes, sub *model.Subscription) *decoder {
	return &decoder{routes: routes, settings: sub}
}

package outbound

import (
	"slices"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

const ifOwnerBinds = "delivers if its owner binds it"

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
		return "delivers"
	case m == nil:
		return "depends on the event"
	case !bound(func(b topology.Binding) bool { return message.Reaches(b, m) }):
		return "not bound"
	}
	in, err := (&decoder{routes: routes, settings: sub}).decode(m)
	if err != nil {
		return "dead-letters it with " + err.code
	}
	switch filter(sub.Filter, in) {
	case proceed:
		if sub.Queue.External && message.Queue == "" {
			return ifOwnerBinds
		}
		return "delivers"
	case filtered:
		return "filters out"
	default:
		return "filter fails"
	}
}

package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

// viaExchange lists the messages that reach the subscription through a binding.
func viaExchange(sub *model.Subscription) []*model.Message {
	return slices.DeleteFunc(slices.Clone(sub.Messages), func(m *model.Message) bool { return m.Exchange == "" })
}

func (l *loader) bindings(sub *model.Subscription) (bindings []topology.Binding) {
	if len(viaExchange(sub)) == 0 && !l.Invalid(sub, "messages") && !sub.OnlyDrains() {
		l.RefuseKeys(sub, "has nothing to bind, since these messages go straight to the queue", "bind")
	}
	for _, message := range viaExchange(sub) {
		if sub.Bind == nil && message.ExchangeType == topology.Direct && !message.RoutingKey.IsFixed() {
			l.Errorf(l.At(sub, "bind"), `message %q has placeholders on a direct exchange, which knows no wildcards; list the keys under "bind"`, message.Name)
		}
		for i, rule := range sub.Bind {
			bindings = append(bindings, l.binding(message, rule, l.At(sub, "bind").Item(i)))
		}
	}
	if sub.Bind == nil {
		return defaultBindings(sub)
	}
	return distinct(bindings)
}

// defaultBindings take every event of the subscription's messages.
func defaultBindings(sub *model.Subscription) (bindings []topology.Binding) {
	for _, message := range viaExchange(sub) {
		binding := topology.Binding{Exchange: string(message.Exchange)}
		if message.ExchangeType != topology.Headers {
			binding.Key = message.RoutingKey.Binding()
		}
		bindings = append(bindings, binding)
	}
	return distinct(bindings)
}

func distinct(bindings []topology.Binding) []topology.Binding {
	slices.SortFunc(bindings, func(a, b topology.Binding) int {
		return cmp.Or(cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Match, b.Match))
	})
	return slices.Compact(bindings)
}

func (l *loader) binding(message *model.Message, rule model.BindRule, at *decode.Node) topology.Binding {
	binding := topology.Binding{Exchange: string(message.Exchange), Key: string(rule.Key)}
	switch isHeaders := message.ExchangeType == topology.Headers; {
	case l.Invalid(message, "exchange_type"):
	case isHeaders && rule.Headers == nil:
		l.Errorf(at, "message %q has a headers exchange, which knows no keys; bind to headers, as in {region: eu}", message.Name)
	case isHeaders:
		binding.Match = l.match(rule.Headers, at)
	case rule.Headers != nil:
		l.Errorf(at, `message %q needs exchange_type: headers for this; to bind a key that starts with "{", put quotes around it`, message.Name)
	}
	return binding
}

func (l *loader) match(rule map[model.Short]string, at *decode.Node) topology.Match {
	arguments := map[string]string{topology.ArgMatch: "all"}
	for name, value := range rule {
		if strings.EqualFold(string(name), topology.ArgMatch) {
			name, value = topology.ArgMatch, strings.ToLower(value)
		}
		arguments[string(name)] = value
	}
	mode, withX := strings.CutSuffix(arguments[topology.ArgMatch], "-with-x")
	switch {
	case mode != "all" && mode != "any":
		l.Errorf(at, "x-match must be one of: all, any, all-with-x, any-with-x")
	case len(arguments) == 1:
		l.Errorf(at, "this binding needs a header to match, as in {region: eu}")
	}
	for name := range model.Sorted(arguments) {
		if !withX && name != topology.ArgMatch && strings.HasPrefix(name, "x-") {
			l.Errorf(at, `the broker passes over %q, since it starts with "x-"; set x-match: %s-with-x`, name, mode)
		}
	}
	return topology.NewMatch(arguments)
}

// checkBindings refuses a binding that matches a message which the subscription does
// not list, and warns of a listed message that no binding matches.
func (l *loader) checkBindings(sub *model.Subscription, byExchange map[model.Short][]*model.Message) {
	at := l.At(sub, "bind", "messages", "faults")
	if len(sub.Topology.Bindings) == 0 || l.Invalid(sub, "bind", "messages", "faults") {
		return
	}
	reached := map[*model.Message]bool{}
	for _, message := range viaExchange(sub) {
		reached[message] = false
	}
	for _, binding := range sub.Topology.Bindings {
		for _, message := range byExchange[model.Short(binding.Exchange)] {
			if !message.MayReach(binding) || l.Invalid(message, "routing_key", "exchange", "exchange_type") {
				continue
			}
			if _, listed := reached[message]; !listed {
				l.Errorf(at, "the binding %s on exchange %q also catches message %q; list it under messages, or narrow the binding", cmp.Or(string(binding.Match), strconv.Quote(binding.Key)), binding.Exchange, message.Name)
				continue
			}
			reached[message] = true
			message.AlwaysBound = message.AlwaysBound || !sub.Topology.Broadcast && message.AlwaysReaches(binding)
		}
	}
	for message, ok := range reached { // only warnings, since another program may publish it otherwise
		switch {
		case ok:
		case message.ExchangeType == topology.Headers:
			l.warnings.Add(at.Position, "bind matches no headers that this gateway gives to message %q; set them under its amqp.headers, in the same letter case", message.Name)
		default:
			l.warnings.Add(at.Position, "bind matches no routing key that this gateway gives to message %q", message.Name)
		}
	}
}

package config

import (
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// maxHashes is the most "#" that RabbitMQ takes in a topic binding, from version 4.3.5.
const maxHashes = 2

// checkWildcards only warns, since older brokers take such a binding.
func (l *loader) checkWildcards(sub *model.Subscription) {
	for _, binding := range sub.Topology.Bindings {
		hashes := slices.DeleteFunc(strings.Split(binding.Key, "."), func(word string) bool { return word != "#" })
		isTopic := func(m *model.Message) bool {
			return string(m.Exchange) == binding.Exchange && m.ExchangeType == topology.Topic
		}
		if len(hashes) > maxHashes && slices.ContainsFunc(sub.Messages, isTopic) {
			l.warnings.Add(l.At(sub, "bind", "messages").Position,
				`the binding %q has more than two "#", which RabbitMQ refuses from version 4.3.5; list a key with fewer under "bind"`, binding.Key)
		}
	}
}

// unmergedBindings fills [topology.Subscription.Unmerged].
func unmergedBindings(sub *model.Subscription) (bindings []topology.Binding) {
	if sub.Bind != nil {
		return nil
	}
	for _, message := range viaExchange(sub) {
		binding := topology.Binding{Exchange: string(message.Exchange), Key: message.RoutingKey.UnmergedBinding()}
		if binding.Key != message.RoutingKey.Binding() && !slices.Contains(bindings, binding) {
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

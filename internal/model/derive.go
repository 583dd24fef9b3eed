package model

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

// Vhost is the virtual host that the first URL names.
func (b *Broker) Vhost() string { return cmp.Or(strings.TrimPrefix(b.URLs[0].Reveal().Path, "/"), "/") }

// InMemory reports whether the broker is memory://.
func (b *Broker) InMemory() bool { return len(b.URLs) > 0 && b.URLs[0].Scheme() == "memory" }

// Plan lists what must exist on the broker.
func (r *Routes) Plan() topology.Plan {
	var plan topology.Plan
	listed := map[Short]bool{"": true} // the default exchange, which cannot be declared
	for _, message := range Sorted(r.Messages) {
		if !listed[message.Exchange] {
			listed[message.Exchange] = true
			plan.Exchanges = append(plan.Exchanges, topology.Exchange{
				Name: string(message.Exchange), Type: message.ExchangeType, Alternate: string(message.AlternateExchange), External: message.External,
				Retention: message.Retention,
			})
		}
	}
	faultExchange := Short(r.Broker.FaultExchange)
	for _, subscription := range Sorted(r.Subscriptions) {
		if subscription.Verbatim == nil && !listed[faultExchange] {
			listed[faultExchange] = true
			plan.Exchanges = append(plan.Exchanges, topology.Exchange{Name: string(faultExchange), Type: topology.Topic, ForFaults: true})
		}
		plan.Subscriptions = append(plan.Subscriptions, subscription.Topology)
	}
	if r.CanDelay() {
		plan.Ladders = []topology.Ladder{r.DelayLadder(), r.OverdueLadder()}
	}
	return plan
}

// CanDelay reports whether any message has max_delay.
func (r *Routes) CanDelay() bool {
	for _, message := range r.Messages {
		if message.MaxDelay > 0 {
			return true
		}
	}
	return false
}

// DelayLadder is on the broker only if the routes can delay a message.
func (r *Routes) DelayLadder() topology.Ladder { return topology.DelayLadder(string(r.Service)) }

// OverdueLadder is on the broker only if the routes can delay a message.
func (r *Routes) OverdueLadder() topology.Ladder { return topology.OverdueLadder(string(r.Service)) }

// HistoryStream is for routes that have a history.
func (r *Routes) HistoryStream() topology.Stream {
	return topology.HistoryStream(string(r.Service), r.History.Keep, int64(r.History.MaxSize))
}

// FleetStreams lists the streams without which each replica works alone.
func (r *Routes) FleetStreams() []topology.Stream {
	return []topology.Stream{topology.PausesStream(string(r.Service)), topology.FleetStream(string(r.Service))}
}

// Definitions exports everything that the routes use on the broker.
func (r *Routes) Definitions(vhost string) topology.Definitions {
	streams := r.FleetStreams()
	if r.History != nil {
		streams = append(streams, r.HistoryStream())
	}
	return r.Plan().Definitions(vhost, string(r.Service), streams)
}

// KIDs lists the ids of the keys with which this gateway can decrypt a message.
func (r *Routes) KIDs(message *Message) []KID {
	domain := r.Encryption[message.Encryption]
	if domain == nil {
		return nil
	}
	return slices.AppendSeq(slices.Collect(maps.Keys(domain.Keys)), maps.Keys(domain.PrivateKeys))
}

// AddClient lets the holder of a token publish every message. Call it before the routes are in use.
func (r *Routes) AddClient(name Name, token string) {
	client := &Client{Name: name, Tokens: []Token{{secret[string]{token}}}, Messages: map[Name]bool{}}
	for message := range r.Messages {
		client.Messages[message] = true
	}
	r.Clients[name] = client
}

// Sorted goes through a map in the order of its keys.
func Sorted[K cmp.Ordered, V any](m map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

package config

import (
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

// checkDelay refuses max_delay where the answer to a publisher cannot follow a confirm of the wait.
func (l *loader) checkDelay(message *model.Message) {
	if message.Reply != nil {
		l.RefuseKeys(message, "is not for a request, whose caller waits for the reply", "max_delay")
	}
	if !message.Confirm {
		l.RefuseKeys(message, "cannot go with confirm: false, since a delayed event is always confirmed", "max_delay")
	}
}

// resolveRetention gives a message the stream of its exchange. first is the first message with that exchange.
func (l *loader) resolveRetention(routes *model.Routes, first, message *model.Message) {
	if message.Retain == 0 || message.Exchange == "" {
		return
	}
	exchange, at := string(message.Exchange), l.At(message, "retain")
	if message.Retention = first.Retention; message.Retention == nil {
		message.Retention = &topology.Retention{Stream: topology.RetainedStream(string(routes.Service), exchange), Exchange: exchange, MaxAge: message.Retain}
	}
	retention, key := message.Retention, "#"
	if len(retention.Stream) > topology.MaxStreamSize {
		l.Errorf(at, "the stream's name, %q, is over %d bytes; shorten the name of the exchange or of the service", retention.Stream, topology.MaxStreamSize)
	}
	if message.ExchangeType == topology.Direct {
		key = message.RoutingKey.String()
		if !message.RoutingKey.IsFixed() {
			l.Errorf(at, "no binding takes every key of a direct exchange; use exchange_type: topic, or a routing_key without placeholders")
		}
	}
	if !slices.Contains(retention.Keys, key) {
		retention.Keys = append(retention.Keys, key)
	}
}

// checkReservedNames keeps the file's queues and exchanges apart from the ladders and the retained streams.
func (l *loader) checkReservedNames(routes *model.Routes) {
	plan := routes.Plan()
	check := func(name string, at *decode.Node) {
		inLadder := func(ladder topology.Ladder) bool { return strings.HasPrefix(name+".", ladder.Name+".") }
		if slices.ContainsFunc(plan.Ladders, inLadder) || strings.HasPrefix(name, "hopgate.") && plan.RetentionOf(name) != nil {
			l.Errorf(at, "the gateway needs the name %q for delayed or retained messages; choose another", name)
		}
	}
	for _, sub := range routes.Subscriptions {
		for _, queue := range slices.Compact([]string{sub.Topology.Queue, string(sub.Queue.Name)}) {
			check(queue, l.At(&sub.Queue, "name"))
		}
	}
	for _, message := range routes.Messages {
		for key, name := range map[string]model.Short{"exchange": message.Exchange, "queue": message.Queue, "fault_queue": message.FaultQueue, "alternate_exchange": message.AlternateExchange} {
			check(string(name), l.At(message, key))
		}
	}
}

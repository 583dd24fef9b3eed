package bridge

import (
	"slices"

	"github.com/hopgate/hopgate/bridge/internal/inbound"
	"github.com/hopgate/hopgate/bridge/internal/outbound"
	"github.com/hopgate/hopgate/internal/auth/provider"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
)

// Explain is a dry run of a post with one event, or with none. Its error is the
// one that a publisher would get.
func Explain(routes *model.Routes, post Post) (status.Explanation, error) {
	e, _, err := explain(routes, post)
	return e, err
}

// ExplainCalls is [Explain] with the request of each subscription that takes the event, or its fault.
// These show the URLs and headers that the routes file holds, though no variable's value.
func ExplainCalls(routes *model.Routes, post Post) (status.Explanation, error) {
	e, m, err := explain(routes, post)
	if m == nil {
		return e, err
	}
	addRequests(routes, e.Subscriptions, m)
	if fault := outbound.SampleFault(routes, post.Message, m); fault != nil {
		e.Faults = predict(routes, post.Message.Fault, fault)
		addRequests(routes, e.Faults, fault)
	}
	return e, nil
}

func addRequests(routes *model.Routes, predictions []status.Prediction, m *wire.Message) {
	for i, p := range predictions {
		if outbound.HasPreview(p.Verdict) {
			predictions[i].Request = outbound.Preview(routes, routes.Subscriptions[model.Name(p.Name)], m)
		}
	}
}

// explain also returns the message that would be published, or nil for a post without an event.
func explain(routes *model.Routes, post Post) (status.Explanation, *wire.Message, error) {
	message := post.Message
	e := status.Explanation{
		Message: string(message.Name), Encryption: string(message.Encryption), Exchange: string(message.Exchange),
		RoutingKey: message.RoutingKey.String(), Mandatory: message.Mandatory,
		ExchangeType: string(message.ExchangeType), External: message.External, Alternate: string(message.AlternateExchange),
	}
	if message.MaxDelay > 0 {
		e.MaxDelay = model.FormatDuration(message.MaxDelay)
	}
	if message.Retention != nil {
		e.Retain, e.Stream = model.FormatDuration(message.Retain), message.Retention.Stream
	}
	var m *wire.Message
	if source := message.Source; source != nil && len(post.Events) > 0 {
		notice, err := source.Sender.Preview(provider.Request{Header: post.Header, Body: post.Events[0].Body})
		if err != nil {
			return e, nil, err
		}
		post.Events, post.Described = notice.Items, notice.Events
	}
	if len(post.Events) > 0 {
		var err error
		if m, err = inbound.Compose(routes.Service, post); err != nil {
			return e, nil, err
		}
		e.RoutingKey, e.DeliverAt = m.RoutingKey, m.DeliverAt()
		if message.AMQP != nil {
			e.AMQP = propertiesOf(message, m)
		}
	}
	e.Subscriptions = predict(routes, message, m)
	return e, m, nil
}

// predict speaks of each subscription that lists the message.
func predict(routes *model.Routes, message *model.Message, m *wire.Message) []status.Prediction {
	predictions := []status.Prediction{}
	for name, sub := range model.Sorted(routes.Subscriptions) {
		if !slices.Contains(sub.Messages, message) {
			continue
		}
		prediction := status.Prediction{
			Name: string(name), Queue: string(sub.Queue.Name), External: sub.Queue.External, Arguments: sub.Topology.Extra,
			Verdict: outbound.Predict(routes, sub, message, m),
			Policy:  string(sub.PolicyName), Retry: string(sub.Policy.Retry), Waits: []string{},
		}
		for _, wait := range sub.Policy.Waits() {
			prediction.Waits = append(prediction.Waits, model.ShortDuration(wait))
		}
		predictions = append(predictions, prediction)
	}
	return predictions
}

// propertiesOf lists what a message's amqp section gives to one event.
func propertiesOf(message *model.Message, m *wire.Message) *status.Properties {
	p := &status.Properties{ContentType: m.ContentType, Priority: m.Priority, Persistent: !m.Transient, Headers: map[string]string{}}
	if m.Expiration > 0 {
		p.Expiration = model.ShortDuration(m.Expiration)
	}
	for name := range message.AMQP.Headers {
		p.Headers[name] = m.Headers.Get(name)
	}
	return p
}

// Decrypt returns the plaintext of a subscription's message, whatever it holds.
// Its error is a dead letter's error code.
func Decrypt(routes *model.Routes, sub *model.Subscription, m *wire.Message) ([]byte, error) {
	return outbound.Decrypt(routes, sub, m)
}

// FiltersOut reports whether a subscription can read a message, and its filter does not want it.
func FiltersOut(routes *model.Routes, sub *model.Subscription, m *wire.Message) bool {
	return outbound.FiltersOut(routes, sub, m)
}

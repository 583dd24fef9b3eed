package inbound

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// draft is an event on its way to the broker. Every attempt sends its Message unchanged.
type draft struct {
	wire.Message
	place   payload.Place
	key     repeatKey
	span    trace.Span
	receipt Receipt
}

// composeAll refuses the whole post if one of its events is invalid. A provider cannot mend
// its array and send it again, so there an invalid event fails alone, in its receipt.
func (p *Publisher) composeAll(ctx context.Context, post Post) (_ []*draft, err error) {
	if post.deliverAt, err = deliveryTime(post.Message, post.Header, post.began); err != nil {
		p.emit(ctx, event.Publish{Message: post.Message.Name, Outcome: event.Invalid})
		return nil, err
	}
	drafts := make([]*draft, len(post.Events))
	for i, item := range post.Events {
		if drafts[i], err = compose(p.service, post, item); err == nil {
			continue
		}
		p.emit(ctx, event.Publish{Message: post.Message.Name, Outcome: event.Invalid})
		failure, ok := errors.AsType[*problem.Error](err)
		if !ok || post.Described == nil || !item.InBatch() {
			return nil, locate(err, item.Place)
		}
		failure.Detail = item.String() + ": " + failure.Detail + "; the array's valid events were published"
		drafts[i] = &draft{receipt: Receipt{Fate: event.Failed, Failure: failure}}
	}
	return drafts, nil
}

// validOf leaves out the events that composeAll has failed.
func validOf(drafts []*draft) []*draft {
	hasFailed := func(d *draft) bool { return d.receipt.Failure != nil }
	if !slices.ContainsFunc(drafts, hasFailed) {
		return drafts
	}
	return slices.DeleteFunc(slices.Clone(drafts), hasFailed)
}

// locate says which event of a batch a failure is about.
func locate(err error, place payload.Place) error {
	if failure, ok := errors.AsType[*problem.Error](err); ok && place.InBatch() && failure.Code != problem.InvalidHeader {
		failure.Detail, failure.Line = place.String()+": "+failure.Detail+"; none of the batch was published", place.Line
	}
	return err
}

// Compose returns the message that a post's first event would become, and publishes nothing.
func Compose(service model.Name, post Post) (_ *wire.Message, err error) {
	if post.deliverAt, err = deliveryTime(post.Message, post.Header, time.Now()); err != nil {
		return nil, err
	}
	d, err := compose(service, post, post.Events[0])
	if err != nil {
		return nil, err
	}
	return &d.Message, nil
}

// compose validates, addresses and encrypts one event.
func compose(service model.Name, post Post, item payload.Item) (d *draft, err error) {
	message := post.Message
	if item.Body, err = validate(post, item); err != nil {
		return nil, err
	}
	source := post.fields(item)
	d = &draft{place: item.Place, Message: wire.NewMessage(string(service), string(message.Type), item.Body)}
	d.Exchange = string(message.Exchange)
	if d.RoutingKey, err = message.RoutingKey.Expand(source); err != nil {
		return nil, err
	}
	if d.ID, d.key, err = assignID(post, item, source, d.RoutingKey); err != nil {
		return nil, err
	}
	if err := copyContext(post, source, &d.Message); err != nil {
		return nil, err
	}
	if message.Format == model.Envelope {
		d.Body = message.Document("", d.Body) // null for a CloudEvent without data
		d.Wrap(wire.Wrapping{Headers: model.CarriedOf(message, post.Header), RequestID: post.requestID, FaultAddress: message.FaultAddress()})
	}
	source.ID, source.Message, source.RoutingKey = d.ID, string(message.Name), d.RoutingKey
	if err := setProperties(message.AMQP, source, &d.Message); err != nil {
		return nil, err
	}
	if !post.deliverAt.IsZero() {
		d.SetDeliverAt(post.deliverAt)
	}
	if message.Retention != nil {
		d.MarkRetained()
	}
	wire.Encrypt(&d.Message, message.Keyring)
	return d, nil
}

// fields is where an event's fields are read from.
func (p Post) fields(item payload.Item) field.Source {
	source := field.Source{Header: p.Header, EventType: "unknown"}
	switch {
	case p.Described != nil:
		described := p.Described[item.Index]
		source.Body = described.JSON
		// A type that fits no routing key stays "unknown", since the provider may never send a refused event again.
		if wire.CheckShort(string(p.Message.Name)+"."+described.Type) == nil {
			source.EventType = described.Type
		}
	case p.Message.ReadsBody:
		source.Body = p.Message.Document(p.Header.Get("Content-Type"), item.Body)
	}
	return source
}

// Validate checks a body as a publish of the message would, and returns it as it would be delivered.
func Validate(message *model.Message, body []byte) ([]byte, error) {
	return validate(Post{Message: message}, payload.Item{Body: body})
}

// validate returns the body as it will be delivered.
func validate(post Post, item payload.Item) ([]byte, error) {
	message, body := post.Message, item.Body
	if len(body) > int(message.MaxSize) {
		return nil, problem.OverMaxSize(message.MaxSize)
	}
	isDataless := len(body) == 0 && post.attributes() != nil
	if message.Content == model.JSON && !item.InBatch() && !isDataless { // splitting a batch has checked its events
		body = payload.TrimBOM(body)
		if err := payload.Check(body); err != nil {
			return nil, err
		}
	}
	if message.Schema != nil {
		return body, message.Schema.Validate(message.Document("", body))
	}
	return body, nil
}

package bridge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/field"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// Event is what a publisher sent.
type Event struct {
	Message *config.Message
	Header  http.Header
	Body    []byte
}

// Receipt says that the broker has confirmed a message.
type Receipt struct {
	ID     string `json:"id"`
	Routed bool   `json:"routed"`
}

// Publish returns once the broker has stored the event. Its error is a [*problem.Error].
func (b *Bridge) Publish(ctx context.Context, event Event) (Receipt, error) {
	out, err := b.compose(event)
	if err != nil {
		return Receipt{}, err
	}
	ctx, span := b.startPublish(ctx, event.Header, out)
	defer span.End()

	// A caller that hangs up must not turn a publish under way into an unknown outcome.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), event.Message.Timeout)
	defer cancel()
	receipt, err := b.judge(event.Message, out, b.send(ctx, out)[0])
	markSpan(span, err)
	return receipt, err
}

// compose validates, addresses and encrypts an event. Every attempt sends the result unchanged.
func (b *Bridge) compose(event Event) (*wire.Message, error) {
	message, body := event.Message, event.Body
	if message.Content == config.JSON {
		body = trimBOM(body)
		if err := checkJSON(body); err != nil {
			return nil, err
		}
	}
	routingKey, err := message.RoutingKey.Expand(field.Source{Body: body, Header: event.Header})
	if err != nil {
		return nil, err
	}
	out := &wire.Message{
		Exchange:    string(message.Exchange),
		RoutingKey:  routingKey,
		ID:          newID(),
		Type:        string(message.Type),
		AppID:       string(b.routes.Service),
		ContentType: wire.ContentType,
		Timestamp:   time.Now(),
		Headers:     wire.Headers{wire.HeaderProtoType: string(message.Type)},
		Body:        body,
	}
	if err := contextToWire(event, out); err != nil {
		return nil, err
	}
	if message.Keyring != nil {
		out.Headers[wire.HeaderKID] = message.Keyring.ActiveKID()
		out.Body = message.Keyring.Encrypt(body)
	}
	return out, nil
}

func newID() string { return uuid.Must(uuid.NewV7()).String() }

// judge turns the broker's verdict into the caller's answer.
func (b *Bridge) judge(message *config.Message, out *wire.Message, verdict error) (Receipt, error) {
	unroutable := errors.Is(verdict, ErrUnroutable)
	if unroutable && message.AlwaysBound {
		b.broker.Repair() // someone removed the binding
	}
	switch {
	case verdict == nil:
		b.log.Debug("published", "message", message.Name, "id", out.ID)
		return Receipt{ID: out.ID, Routed: true}, nil
	case unroutable && !message.Mandatory:
		b.log.Warn("published, but no queue took it", "message", message.Name, "id", out.ID)
		return Receipt{ID: out.ID}, nil
	default:
		failure := explain(verdict, out.ID)
		b.log.Warn("publish failed", "message", message.Name, "id", out.ID, "code", failure.Code, "error", verdict)
		return Receipt{}, failure
	}
}

func explain(verdict error, id string) *problem.Error {
	switch {
	case errors.Is(verdict, ErrUnconfirmed):
		return problem.New(problem.OutcomeUnknown, "%v, so it may yet arrive; sending it again may deliver it twice", ErrUnconfirmed).About(id)
	case errors.Is(verdict, ErrUnroutable):
		return problem.New(problem.Unroutable, "%v, so it was not published; bind a subscription to its routing key, or set mandatory: false", verdict)
	case errors.Is(verdict, ErrRejected):
		return problem.New(problem.BrokerRejected, "%v, usually because a queue is full, though other queues may have taken it; send it again later", verdict).About(id)
	case errors.Is(verdict, ErrBlocked):
		return problem.New(problem.BrokerBlocked, "%v, so the message was not published; send it again when the alarm has cleared", verdict)
	case errors.Is(verdict, ErrOverloaded):
		return problem.New(problem.Overloaded, "%v, so this one was not published; slow down and send it again", verdict)
	default:
		return problem.New(problem.BrokerUnavailable, "%v, so the message was not published; send it again shortly", ErrUnavailable)
	}
}

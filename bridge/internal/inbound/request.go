package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Reply is a responder's successful answer.
type Reply struct {
	ContentType string
	Body        []byte
}

// Request publishes a post's one event, once, and waits for its reply.
// Its error is a [*problem.Error].
func (p *Publisher) Request(ctx context.Context, post Post, wait time.Duration) (Reply, error) {
	if !post.Message.Reply.Readable {
		return Reply{}, problem.New(problem.Forbidden, "this replica could not read the reply; give it the private key of the reply's domain")
	}
	post.requestID, post.began = wire.NewID(), time.Now()
	drafts, err := p.composeAll(ctx, post)
	if err != nil {
		return Reply{}, err
	}
	d := drafts[0]
	deadline := time.Now().Add(wait)
	d.MakeRequest(post.requestID, deadline)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	span := p.tracer.StartPublish(ctx, post.Header, &d.Message)
	reply, failure := p.sendAndAwait(ctx, post, &d.Message, wait)
	endSpan(span, failure)
	if failure != nil {
		p.emit(ctx, event.RequestFailure{Message: post.Message.Name, ID: d.ID, Code: failure.Code})
		return Reply{}, failure
	}
	return reply, nil
}

func (p *Publisher) sendAndAwait(ctx context.Context, post Post, request *wire.Message, wait time.Duration) (Reply, *problem.Error) {
	message := post.Message
	reply, err := p.sender.broker.Request(ctx, request)
	p.emit(ctx, event.PublishAttempt{Message: message.Name, Count: 1})
	if err == nil || errors.Is(err, broker.ErrNoReply) || errors.Is(err, broker.ErrReplyLost) {
		p.emit(ctx, post.event(request, Receipt{Fate: event.Routed}, nil))
	} else {
		p.emit(ctx, post.event(request, receiptFor(message, request, err), err))
	}
	switch {
	case errors.Is(err, broker.ErrNoReply):
		return Reply{}, problem.New(problem.RequestTimeout, "no reply came within %s; check that a responder is running, or raise reply.timeout", wait).WithID(request.ID)
	case errors.Is(err, broker.ErrReplyLost):
		return Reply{}, problem.New(problem.OutcomeUnknown, "%v, so the request may have been handled", broker.ErrReplyLost).WithID(request.ID)
	case err != nil:
		return Reply{}, problemFor(message, request.ID, err)
	}
	return readReply(message, &reply)
}

func readReply(message *model.Message, m *wire.Message) (Reply, *problem.Error) {
	if keyring := message.Reply.Keyring; keyring != nil && succeeded(m.Status()) {
		var err error
		if m.Body, err = keyring.Decrypt(m.Body); err != nil {
			return Reply{}, problem.New(problem.RequestFailed, "the reply does not open (%v); the responder must use the same reply.encryption and keys", err)
		}
	}
	if message.Format == model.Envelope {
		if envelope, wrapped := wire.ReadEnvelope(m.Body); wrapped {
			*m = envelope.Unwrap(m, func(string) bool { return false })
		}
	}
	if got := m.Status(); !succeeded(got) {
		failure := problem.New(problem.RequestFailed, "the responder failed with status %d", got)
		if code := m.Failure().Code; code != "" {
			failure.Detail += fmt.Sprintf(" (%.64s)", code)
		}
		failure.ResponderStatus = got
		return Reply{}, failure
	}
	contentType := m.Headers.Get(wire.HeaderContentType)
	if contentType == "" && payload.Valid(m.Body) {
		contentType = wire.JSON
	}
	return Reply{cmp.Or(contentType, m.ContentType, wire.ContentType), m.Body}, nil
}

func succeeded(httpStatus int) bool { return httpStatus/100 == 2 }

package inbound

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/auth/provider"
	"github.com/hopgate/hopgate/internal/deadline"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Post is what a publisher sent: one event, or a batch of them.
type Post struct {
	Message *model.Message
	Client  model.Name // "" where there are no clients
	Header  http.Header
	Events  []payload.Item
	// Described is what a provider says of each event, by the index of its place. It is nil for a client's post.
	Described []provider.Event

	id        string // of a forward
	requestID string // of a request
	began     time.Time
	deliverAt time.Time // zero unless it is delayed
}

// Publish is the inbound flow. It returns a receipt for each event once the broker
// has answered for all. After an error, which is a [*problem.Error], none was published.
func (p *Publisher) Publish(ctx context.Context, post Post) ([]Receipt, error) {
	post.began = time.Now()

	// Validate, address and encrypt each event.
	drafts, err := p.composeAll(ctx, post)
	valid := validOf(drafts)
	if len(valid) == 0 {
		return receiptsOf(drafts), err
	}

	// A caller that hangs up must not turn a publish under way into an unknown outcome.
	ctx, cancel := deadline.WithTimeout(p.detached, post.Message.Timeout)
	defer cancel()

	// Answer repeats from the dedup store.
	claim, err := p.dedup.claim(ctx, post, valid)
	defer claim.release(ctx)
	if err != nil {
		return nil, err
	}
	if len(claim.fresh) == 0 {
		return receiptsOf(drafts), nil
	}

	// Send the rest, and wait for the broker's confirms or for the outbox's disk.
	batch := p.startSpans(ctx, post.Header, claim.fresh)
	var errs []error
	if p.spool.serves(post.Message) {
		errs = p.spool.sendOrSpool(ctx, post.Message, batch)
	} else {
		errs = p.sender.sendWithRetries(ctx, post.Message, batch)
	}

	// Turn each answer into a receipt.
	for i, d := range claim.fresh {
		d.receipt = receiptFor(post.Message, &d.Message, errs[i])
		p.emit(ctx, post.event(&d.Message, d.receipt, errs[i]))
		endSpan(d.span, d.receipt.Failure)
	}
	p.emit(ctx, event.Post{Message: post.Message.Name, Took: time.Since(post.began)})
	return receiptsOf(drafts), nil
}

// startSpans returns the drafts' messages, each with the context of its span.
func (p *Publisher) startSpans(ctx context.Context, caller http.Header, drafts []*draft) []*wire.Message {
	batch := make([]*wire.Message, len(drafts))
	for i, d := range drafts {
		d.span = p.tracer.StartPublish(ctx, caller, &d.Message)
		batch[i] = &d.Message
	}
	return batch
}

func endSpan(span trace.Span, failure *problem.Error) {
	if failure != nil {
		spans.Fail(span, string(failure.Code))
	}
	span.End()
}

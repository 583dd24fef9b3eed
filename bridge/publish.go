package bridge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/outbox"
	"github.com/hopgate/hopgate/internal/payload"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/provider"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
)

// Post is what a publisher sent: one event, or a batch of them.
type Post struct {
	Message *config.Message
	Client  config.Name // "" where there are no clients
	Header  http.Header
	Events  []payload.Item
	// Described is what its provider says of the one event, or nil.
	Described *provider.Event

	id        string // of a forward
	requestID string // of a request
}

// Receipt says what became of one event.
type Receipt struct {
	ID      string
	Fate    Fate
	Failure *problem.Error // where Fate is Failed
}

// isKept reports whether a repeat of such an event needs no publishing.
func (f Fate) isKept() bool { return f == Routed || f == Unrouted || f == Spooled }

// Fate is how far an event has come.
type Fate string

// The fates. A dedup store keeps the first three.
const (
	Routed   Fate = "routed"   // a queue has it
	Unrouted Fate = "unrouted" // confirmed, but no queue took it
	Spooled  Fate = "spooled"  // on this replica's disk
	Fired    Fate = "fired"    // sent, and by choice not waited for
	Failed   Fate = "failed"
)

// Publish returns a receipt for each event once the broker has answered for all.
// After an error, which is a [*problem.Error], none was published.
func (b *Bridge) Publish(ctx context.Context, post Post) ([]Receipt, error) {
	drafts, err := b.composeAll(post)
	if len(drafts) == 0 {
		return nil, err
	}
	// A caller that hangs up must not turn a publish under way into an unknown outcome.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), post.Message.Timeout)
	defer cancel()
	if err := b.unlessRepeated(ctx, post, drafts, b.dispatch); err != nil {
		return nil, err
	}
	receipts := make([]Receipt, len(drafts))
	for i, d := range drafts {
		receipts[i] = d.receipt
	}
	return receipts, nil
}

// dispatch sends the drafts, and fills in their receipts.
func (b *Bridge) dispatch(ctx context.Context, post Post, drafts []*draft) {
	batch := make([]*wire.Message, len(drafts))
	for i, d := range drafts {
		batch[i], d.span = &d.Message, b.startPublish(ctx, post.Header, &d.Message)
	}
	var verdicts []error
	if post.Message.Outbox || b.relay != nil && b.relay.outbox.Waiting(string(post.Message.Name)) > 0 { // a reload may have turned it off
		verdicts = b.sendOrSpool(ctx, post.Message, batch)
	} else {
		verdicts = b.send(ctx, b.attemptOf(post.Message), batch)
	}
	for i, verdict := range verdicts {
		d := drafts[i]
		if errors.Is(verdict, ErrUnroutable) && post.Message.IsBound(d.Exchange, d.RoutingKey) {
			b.broker.Repair() // someone removed the binding
		}
		d.receipt = judge(post.Message, d.ID, verdict)
		b.note(post.Message, d.receipt, verdict)
		endPublish(d.span, d.receipt)
	}
}

// attemptOf returns how a message is handed to the broker once.
func (b *Bridge) attemptOf(message *config.Message) func(context.Context, ...*wire.Message) []error {
	return func(ctx context.Context, batch ...*wire.Message) []error {
		gauge := b.of(message)
		gauge.tally[status.Attempts].Add(int64(len(batch)))
		if !message.Confirm {
			return b.broker.Fire(ctx, batch...)
		}
		began := time.Now()
		verdicts := b.broker.Publish(ctx, batch...)
		if !errors.Is(verdicts[0], ErrUnavailable) && !errors.Is(verdicts[0], ErrBlocked) {
			gauge.timeSince(ctx, began)
		}
		return verdicts
	}
}

// note counts and logs what became of an event.
func (b *Bridge) note(message *config.Message, receipt Receipt, verdict error) {
	tally, outcome := b.of(message).tally, status.Count(receipt.Fate)
	if receipt.Fate == Failed && receipt.Failure.Code == problem.OutcomeUnknown {
		outcome = status.Unknown
	}
	if tally.Add(outcome); errors.Is(verdict, ErrUnroutable) {
		tally.Add(status.Returns)
	}
	switch receipt.Fate {
	case Failed:
		b.log.Warn("publish failed", "message", message.Name, "id", receipt.ID, "code", receipt.Failure.Code, "error", verdict)
	case Unrouted:
		b.log.Warn("published, but no queue took it", "message", message.Name, "id", receipt.ID)
	default:
		b.log.Debug("published", "message", message.Name, "id", receipt.ID)
	}
}

// judge turns the broker's verdict into the caller's answer.
func judge(message *config.Message, id string, verdict error) Receipt {
	switch {
	case verdict == nil && message.Confirm:
		return Receipt{ID: id, Fate: Routed}
	case verdict == nil:
		return Receipt{ID: id, Fate: Fired}
	case errors.Is(verdict, errSpooled):
		return Receipt{ID: id, Fate: Spooled}
	case errors.Is(verdict, ErrUnroutable) && !message.Mandatory:
		return Receipt{ID: id, Fate: Unrouted}
	default:
		return Receipt{ID: id, Fate: Failed, Failure: explain(message, id, verdict)}
	}
}

func explain(message *config.Message, id string, verdict error) *problem.Error {
	switch {
	case errors.Is(verdict, ErrUnconfirmed):
		return problem.New(problem.OutcomeUnknown, "%v, so it may yet arrive; sending it again may deliver it twice", ErrUnconfirmed).About(id)
	case errors.Is(verdict, ErrUnroutable) && message.Queue != "":
		return problem.New(problem.Unroutable, "queue %s does not exist, so the message was not published; start the service that declares it", message.Queue)
	case errors.Is(verdict, ErrUnroutable):
		return problem.New(problem.Unroutable, "%v, so it was not published; bind a subscription to its routing key, or set mandatory: false", verdict)
	case errors.Is(verdict, ErrRejected) && message.Subscribers > 1:
		return problem.New(problem.OutcomeUnknown, "%v, usually because a queue is full, but other subscriptions may have it; sending it again may deliver it to them twice", verdict).About(id)
	case errors.Is(verdict, ErrRejected):
		return problem.New(problem.BrokerRejected, "%v, usually because a queue is full; send it again later", verdict).About(id)
	case errors.Is(verdict, outbox.ErrFull):
		return problem.New(problem.Overloaded, "the broker cannot take the message and %v, so it was not published; send it again later", verdict)
	case errors.Is(verdict, errOutboxBroken):
		return problem.New(problem.BrokerUnavailable, "the broker cannot take the message and %v, so it was not published; the gateway's log says why", errOutboxBroken)
	case errors.Is(verdict, ErrBlocked):
		return problem.New(problem.BrokerBlocked, "%v, so the message was not published; send it again when the alarm has cleared", verdict)
	case errors.Is(verdict, ErrOverloaded):
		return problem.New(problem.Overloaded, "%v, so this one was not published; slow down and send it again", verdict)
	default:
		return problem.New(problem.BrokerUnavailable, "%v, so the message was not published; send it again shortly", ErrUnavailable)
	}
}

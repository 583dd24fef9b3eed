package inbound

import (
	"cmp"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/wire"
)

// Receipt says what became of one event.
type Receipt struct {
	ID      string
	Fate    event.Outcome  // Routed, Unrouted, Spooled, Delayed, Fired or Failed
	Failure *problem.Error // nil unless it has failed
	// DeliverAt is zero unless it is delayed.
	DeliverAt time.Time
}

// receiptFor turns the broker's answer into the caller's.
func receiptFor(message *model.Message, m *wire.Message, err error) Receipt {
	switch id := m.ID; {
	case err == nil && m.IsDelayed():
		return Receipt{ID: id, Fate: event.Delayed, DeliverAt: m.DeliverAt()}
	case err == nil && message.Confirm:
		return Receipt{ID: id, Fate: event.Routed}
	case err == nil:
		return Receipt{ID: id, Fate: event.Fired}
	case errors.Is(err, errSpooled):
		return Receipt{ID: id, Fate: event.Spooled, DeliverAt: m.DeliverAt()}
	case errors.Is(err, broker.ErrUnroutable) && !message.Mandatory:
		return Receipt{ID: id, Fate: event.Unrouted}
	default:
		return Receipt{ID: id, Fate: event.Failed, Failure: problemFor(message, id, err)}
	}
}

func problemFor(message *model.Message, id string, err error) *problem.Error {
	_, isHeld := errors.AsType[*broker.HeldError](err)
	refusal, isLadders := errors.AsType[*ladderError](err)
	switch {
	case isLadders:
		return problem.New(problem.BrokerUnavailable, "%v, so the message was not published; %s", refusal, refusal.remedy)
	case errors.Is(err, broker.ErrTooLarge):
		return problem.New(problem.TooLarge, "%v, so it was not published; send less, or raise that limit", err)
	case errors.Is(err, broker.ErrForbidden):
		return problem.New(problem.BrokerRejected, "%v %q, so the message was not published; give it that permission", err, cmp.Or(message.Exchange, "amq.default"))
	case isHeld:
		return problem.New(problem.BrokerUnavailable, `the message's exchange, or a queue that should get it, is not in place, so it was not published; send it again shortly, and see "gateway status" for the cause`)
	case errors.Is(err, broker.ErrUnconfirmed):
		return problem.New(problem.OutcomeUnknown, "%v, so it may yet arrive; sending it again may deliver it twice", broker.ErrUnconfirmed).WithID(id)
	case errors.Is(err, broker.ErrUnroutable) && message.Queue != "":
		return problem.New(problem.Unroutable, "queue %s does not exist, so the message was not published; start the service that declares it", message.Queue)
	case errors.Is(err, broker.ErrUnroutable):
		return problem.New(problem.Unroutable, "%v, so it was not published; bind a subscription to its routing key, or set mandatory: false", err)
	case errors.Is(err, broker.ErrRejected) && message.Subscribers > 1:
		return problem.New(problem.OutcomeUnknown, "%v, usually because a queue is full, but other subscriptions may have it; sending it again may deliver it to them twice", err).WithID(id)
	case errors.Is(err, broker.ErrRejected):
		return problem.New(problem.BrokerRejected, "%v, usually because a queue is full or has no leader; send it again later, though a queue that this routes file does not know may have a copy", err).WithID(id)
	case errors.Is(err, outbox.ErrFull):
		return problem.New(problem.Overloaded, "the broker cannot take the message and %v, so it was not published; send it again later", err)
	case errors.Is(err, errOutboxBroken):
		return problem.New(problem.BrokerUnavailable, "the broker cannot take the message and %v, so it was not published; the gateway's log says why", errOutboxBroken)
	case errors.Is(err, broker.ErrBlocked):
		return problem.New(problem.BrokerBlocked, "%v, so the message was not published; send it again when the alarm has cleared", err)
	case errors.Is(err, broker.ErrOverloaded):
		return problem.New(problem.Overloaded, "%v, so this one was not published; slow down and send it again", err)
	default:
		return problem.New(problem.BrokerUnavailable, "%v, so the message was not published; send it again shortly", broker.ErrUnavailable)
	}
}

func receiptsOf(drafts []*draft) []Receipt {
	receipts := make([]Receipt, len(drafts))
	for i, d := range drafts {
		receipts[i] = d.receipt
	}
	return receipts
}

// event says what a receipt says, along with the broker's own answer.
func (p Post) event(m *wire.Message, receipt Receipt, err error) event.Publish {
	e := event.Publish{
		Subject: event.SubjectOf(m), Message: p.Message.Name, Client: p.Client,
		Outcome: receipt.Fate, DeliverAt: receipt.DeliverAt, Returned: errors.Is(err, broker.ErrUnroutable), Err: err,
	}
	if !p.began.IsZero() {
		e.Took = time.Since(p.began)
	}
	if receipt.Failure != nil {
		e.Code = receipt.Failure.Code
	}
	if e.Code == problem.OutcomeUnknown {
		e.Outcome = event.Unknown
	}
	return e
}

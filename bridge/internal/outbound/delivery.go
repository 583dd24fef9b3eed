package outbound

import (
	"context"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/keyqueue"
	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
)

// delivery is one message on its way to being settled.
type delivery struct {
	// Delivery stays encrypted. Retries and dead letters are copies of it.
	broker.Delivery
	progress
	brokerID string // the id that it came with, if any
	settings *model.Subscription
	// intake ends when nothing new may start. A step that is waiting then hands the delivery back.
	intake context.Context
	memory charge

	// The steps fill in the rest, in this order.

	decoded         *decoded // nil if there is a decodeErr
	decodeErr       *decodeError
	fromNewerRoutes bool           // so a reload may mend the decodeErr
	setAside        bool           // to wait for that reload
	keyTurn         *keyqueue.Turn // nil if it is unordered
	dedupKey        string
	dedupTurn       *keyqueue.Turn   // nil without idempotency
	forwardTo       *model.Message   // nil for no forward
	response        webhook.Response // of the call that succeeded
}

// progress is how far a delivery's attempts have come. The broker does not know of those made in process.
type progress struct {
	attempts    int
	firstFailed time.Time
	lastFailed  time.Time
	notBefore   time.Time
}

// ensureID gives an id to a message from a program that sets none. Copies keep it.
func (d *delivery) ensureID() {
	if d.ID != "" {
		return
	}
	d.ID = d.Headers.Get(wire.HeaderMessageID)
	if d.ID == "" || wire.CheckShort(d.ID) != nil {
		d.ID = wire.NewID()
	}
}

// asCaller describes the delivery to the limiter.
func (d *delivery) asCaller() caller {
	c := caller{published: d.Timestamp, failed: d.lastFailed, canPostpone: d.settings.Policy.UsesTiers()}
	if at := d.Headers.Get(wire.HeaderFailedAt); at != "" && c.failed.IsZero() {
		c.failed, _ = time.Parse(time.RFC3339, at) // any other text counts as no failure
	}
	return c
}

// event returns the event that reports res.
func (d *delivery) event(res result) event.Delivery {
	return event.Delivery{
		Subscription: d.settings.Name, ID: d.ID, Attempts: d.attempts,
		Outcome: res.outcome, Code: res.code, Cause: res.cause, Wait: res.wait,
	}
}

// failure is the reason that goes with a dead letter, or with a failure's reply.
func (d *delivery) failure(ctx context.Context, service model.Name, cause wire.Cause, code string) wire.Failure {
	return wire.Failure{Cause: cause, Code: code, Attempts: d.attempts, TraceID: spans.TraceID(ctx), NackedBy: string(service)}
}

package outbound

import (
	"cmp"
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
	fromNewerRoutes bool // so a reload may mend the decodeErr
	setAside        bool // to wait for that reload
	orderKey        string
	keyTurn         *keyqueue.Turn // to be called and settled; nil if it is unordered
	batchTurn       *keyqueue.Turn // to join a batch; nil if it is unordered, or has joined one
	dedupKey        string
	dedupTurn       *keyqueue.Turn // nil without idempotency
	rendered        rendered
	batchResult     chan result      // nil outside a batch
	callResult      result           // only outside a batch
	answer          event.Answer     // to the last call
	excusedCode     string           // of the last call that an outage has excused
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

// lastFailure is zero for a delivery that has never failed.
func (d *delivery) lastFailure() time.Time {
	if d.lastFailed.IsZero() {
		return d.Headers.Time(wire.HeaderFailedAt)
	}
	return d.lastFailed
}

// published is when a delayed message was due. It is zero for a message that does not say how old it is.
func (d *delivery) published() time.Time {
	if d.IsDelayed() {
		return d.DeliverAt()
	}
	made, ok := wire.TimeOfID(d.brokerID)
	if ok && made.Sub(d.Timestamp).Abs() < 2*time.Second {
		return made // which has the fraction of a second that AMQP drops
	}
	if _, known := d.PublishedAt(); !known {
		return time.Time{}
	}
	return d.Timestamp
}

// queued is when the message came into the main queue for this delivery, or zero.
func (d *delivery) queued() time.Time {
	return cmp.Or(d.Headers.Time(wire.HeaderRetryAt), d.Headers.Time(wire.HeaderReplayedAt), d.published())
}

// expiry is when the delivery passes max_age. It is zero without one, or if the message does not say how old it is.
func (d *delivery) expiry() time.Time {
	if d.settings.MaxAge == 0 {
		return time.Time{}
	}
	if since := cmp.Or(d.Headers.Time(wire.HeaderReplayedAt), d.DeliverAt()); !since.IsZero() {
		return since.Add(d.settings.MaxAge)
	}
	if published, known := d.decoded.PublishedAt(); known {
		return published.Add(d.settings.MaxAge + time.Second) // AMQP drops the fraction of a second
	}
	return time.Time{}
}

func (d *delivery) isTooOld() bool {
	expiry := d.expiry()
	return !expiry.IsZero() && !time.Now().Before(expiry)
}

// subject takes the correlation id from an envelope only if that is in clear text on the broker.
func (d *delivery) subject() event.Subject {
	subject := event.SubjectOf(&d.Message)
	if in := d.decoded; in != nil && in.envelope != nil && in.message.Keyring == nil {
		subject.Type, subject.CorrelationID = in.Type, in.CorrelationID
	}
	return subject
}

// event returns the event that reports res.
func (d *delivery) event(res result) event.Delivery {
	return event.Delivery{
		Subject: d.subject(), Subscription: d.settings.Name, Attempts: d.attempts, Redelivered: d.Redelivered,
		WasCopied: d.Headers[wire.HeaderAttempts] != nil, Published: d.published(), Answer: d.answer,
		FirstFailed: cmp.Or(d.Headers.Time(wire.HeaderFirstFailedAt), d.firstFailed),
		Outcome:     res.outcome, Code: res.code, Detail: res.detail, Cause: res.cause, Wait: res.wait,
	}
}

// failure is the reason that goes with a dead letter, or with a failure's reply.
func (d *delivery) failure(ctx context.Context, service model.Name, cause wire.Cause, code string) wire.Failure {
	return wire.Failure{Cause: cause, Code: code, Attempts: d.attempts, TraceID: spans.TraceID(ctx), NackedBy: string(service)}
}

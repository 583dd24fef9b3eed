// Package event is how the two flows say what happened. They say it once, and
// the log, the counters, the histograms and the history each listen.
//
// No event holds a payload or a secret. Only the history may store a kept response.
package event

import (
	"context"
	"time"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// Event is one of this package's structs.
type Event interface{ isEvent() }

// Listener is told of each event. It runs on the goroutine that handles the
// message, perhaps under a lock. So it must be quick, be safe for concurrent use,
// and never call back into the bridge.
type Listener func(context.Context, Event)

// Broadcast returns a listener that tells each of several, in order.
func Broadcast(listeners ...Listener) Listener {
	return func(ctx context.Context, e Event) {
		for _, listen := range listeners {
			listen(ctx, e)
		}
	}
}

// Subject is the message that an event is about. The broker has all of it in clear text.
type Subject struct {
	ID, Type, RoutingKey       string
	CorrelationID, CausationID string
}

// SubjectOf describes a message.
func SubjectOf(m *wire.Message) Subject {
	_, routingKey := m.Origin()
	return Subject{
		ID: m.ID, Type: m.TypeName(), RoutingKey: routingKey,
		CorrelationID: m.BusinessCorrelationID(), CausationID: m.Headers.Get(wire.HeaderCausationID),
	}
}

// Answer is what came of a webhook call.
type Answer struct {
	Status int // 0 for no response
	Took   time.Duration
	Kept   string // a [wire.KeptResponse], or ""
}

// The events of the inbound flow.
type (
	// Publish says what became of one posted or forwarded message.
	Publish struct {
		Subject   // zero if the message was Invalid
		Message   model.Name
		Client    model.Name
		Outcome   Outcome
		Took      time.Duration
		DeliverAt time.Time    // zero unless it is delayed
		Returned  bool         // the broker sent it back, because no queue took it
		Code      problem.Code // of a Failed or Unknown one
		Err       error        // what the broker or the outbox said
	}

	// Post is the whole of one publish or batch that reached the broker or the outbox.
	Post struct {
		Message model.Name
		Took    time.Duration
	}

	// PublishAttempt is one try to hand a batch to the broker.
	PublishAttempt struct {
		Message model.Name
		Count   int
		Took    time.Duration // 0 if no confirm was waited for
	}

	// RequestFailure is a request whose caller got an error in place of a reply.
	RequestFailure struct {
		Message model.Name
		ID      string
		Code    problem.Code
	}

	// Parked is a message that the outbox has set aside, so that it holds up no other.
	Parked struct {
		Message model.Name
		ID      string
		Err     error
	}

	// Release says what became of a delayed message once its time had come.
	Release struct {
		Subject
		Message      model.Name // "" if the routes no longer have it
		Outcome      Outcome
		At           time.Time // before it was published
		Code, Detail string    // why it is overdue
		Again        bool      // it was overdue before, and still is
	}
)

// The events of the outbound flow.
type (
	// Delivery says what became of a delivery, or of an attempt that is retried in process.
	Delivery struct {
		Subject
		Subscription model.Name
		Outcome      Outcome
		Attempts     int
		Redelivered  bool
		WasCopied    bool          // it has been through a tier, or been moved, before
		Published    time.Time     // zero if it is not known
		Answer       Answer        // to its last call on this replica, if there was one
		Code         string        // of any failure
		Detail       string        // what the code leaves unsaid, in words
		Cause        wire.Cause    // of a dead letter
		Wait         time.Duration // before a retry
		FirstFailed  time.Time     // on any replica; zero if it never has
	}

	// Redelivery is the arrival of a message that the broker had handed out before.
	Redelivery struct{ Subscription model.Name }

	// Call is one call of a webhook, however it ended.
	Call struct {
		Subscription model.Name
		Took         time.Duration
	}

	// EndpointDown is the start of an outage, during which a subscription only probes.
	EndpointDown struct {
		Subscription model.Name
		Code, Detail string
	}

	// EndpointUp is the end of an outage.
	EndpointUp struct {
		Subscription model.Name
		After        time.Duration
	}

	// RepublishFailure is a retry, a dead letter or a forward that the broker did not take at once.
	RepublishFailure struct {
		Subscription model.Name
		ID, Exchange string
		Err          error
	}

	// Unmarked is a delivery that is acknowledged although the dedup store could not be told of it.
	Unmarked struct {
		Subscription model.Name
		ID           string
	}

	// AckFailure is an acknowledgement that could not be sent.
	AckFailure struct {
		Subscription model.Name
		ID           string
		Err          error
	}
)

// Intervention is what an operator has done to a dead letter, a message that waits for a retry, or a retained one.
type Intervention struct {
	Subject
	Subscription model.Name
	Outcome      Outcome
	At           time.Time // before any copy was published
}

func (Intervention) isEvent()     {}
func (Post) isEvent()             {}
func (Publish) isEvent()          {}
func (PublishAttempt) isEvent()   {}
func (RequestFailure) isEvent()   {}
func (Parked) isEvent()           {}
func (Release) isEvent()          {}
func (Delivery) isEvent()         {}
func (Redelivery) isEvent()       {}
func (Call) isEvent()             {}
func (EndpointDown) isEvent()     {}
func (EndpointUp) isEvent()       {}
func (RepublishFailure) isEvent() {}
func (Unmarked) isEvent()         {}
func (AckFailure) isEvent()       {}

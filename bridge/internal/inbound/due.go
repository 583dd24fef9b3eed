package inbound

import (
	"cmp"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// due is a message that has reached the end of a ladder.
type due struct {
	*broker.Delivery
	overdue wire.Overdue

	strandedUntil     time.Time
	unconfirmedCopies int // of those that were sent to a ladder

	// prepare fills in the rest.

	message  *model.Message // nil if the routes no longer have it
	released *wire.Message  // as it is to be published; nil if it is in a newer format
	isEarly  bool           // as where clocks differ, or a policy has shortened a rung
}

// prepare goes by today's routes, since the subscriptions are bound by those.
func (d *due) prepare(routes *model.Routes, now time.Time) {
	d.message, d.released = routes.ByType[d.Type], d.ReleasedCopy()
	d.isEarly = d.released != nil && now.Before(d.DeliverAt())
	switch {
	case d.released == nil:
		d.overdue.Code = codeUnknownFormat
	case d.message != nil:
		readdress(d.released, d.message)
	}
}

func readdress(m *wire.Message, message *model.Message) {
	m.Exchange = string(message.Exchange)
	if message.RoutingKey.IsFixed() {
		m.RoutingKey = message.RoutingKey.String()
	}
	if properties := message.AMQP; properties != nil {
		m.Expiration, m.Transient = properties.Expiration, !properties.Persistent
	}
}

func (d *due) mustWait(now time.Time) bool {
	return d.released == nil || d.isEarly || now.Before(d.overdue.NotBefore)
}

// mayGoUnrouted reports whether the broker has returned a message that no queue is meant to take.
// That cannot be said of one whose routing key is from older routes.
func (d *due) mayGoUnrouted(err error) bool {
	return mayGoUnrouted(d.message, d.released, err) && d.message.RoutingKey.Keys().Matches(d.released.RoutingKey)
}

// nextLadder is where the message waits if it is not published now.
func (d *due) nextLadder(routes *model.Routes) topology.Ladder {
	if d.isEarly {
		return routes.DelayLadder()
	}
	return routes.OverdueLadder()
}

// waitingCopy returns the message as it goes into that ladder.
func (d *due) waitingCopy(routes *model.Routes, now time.Time) *wire.Message {
	ladder := d.nextLadder(routes)
	if d.isEarly {
		return intoLadder(ladder, d.released, now)
	}
	exchange, key := ladder.Address(ladder.Step)
	return d.OverdueCopy(exchange, key, d.overdue)
}

func (d *due) event(outcome event.Outcome, at time.Time) event.Release {
	m := cmp.Or(d.released, &d.Message)
	e := event.Release{Subject: event.SubjectOf(m), Outcome: outcome, At: at}
	if d.message != nil {
		e.Message = d.message.Name
	}
	if outcome == event.Overdue {
		e.Code, e.Detail, e.Again = d.overdue.Code, explainOverdue(d.overdue.Code, m), d.Overdue().Code != ""
	}
	return e
}

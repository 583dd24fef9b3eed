package outbound

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/wire"
)

// republisher publishes what must be in a queue before a delivery is acknowledged:
// its retry, its dead letter, its forward or its move.
type republisher struct {
	parts *Parts
	stuck atomic.Int32                   // deliveries whose message the broker has not taken at the first try
	cause atomic.Pointer[broker.Problem] // of the latest such failure; nil if it is the whole broker's
}

var (
	republishBackoff = backoff.Doubling{First: 200 * time.Millisecond, Max: 5 * time.Second}
	errRunEnded      = errors.New("the consumer is closing")
)

func neverFinal(error) bool { return false }

// publish tries until a queue has m, or the broker gives an error that isFinal.
// It fails with errRunEnded if the delivery's intake ends first.
func (p *republisher) publish(ctx context.Context, d *delivery, m *wire.Message, isFinal func(error) bool) error {
	err := p.parts.Broker.Publish(ctx, m)[0]
	if err == nil || isFinal(err) {
		return err
	}
	p.parts.Emit(ctx, event.RepublishFailure{Subscription: d.settings.Name, ID: m.ID, Exchange: m.Exchange, Err: err})
	p.stuck.Add(1)
	defer p.stuck.Add(-1)
	for waits := 0; err != nil && !isFinal(err); waits++ {
		p.cause.Store(explainRefusal(d, m, err))
		if err := backoff.Sleep(d.intake, republishBackoff.Delay(waits)); err != nil {
			return errRunEnded
		}
		err = p.parts.Broker.Publish(ctx, m)[0]
	}
	return err
}

// problem returns why the subscription's own queues keep it from going on, or nil.
func (p *republisher) problem() *broker.Problem {
	if p.stuck.Load() > 0 && p.parts.Broker.Ready() == nil {
		return p.cause.Load()
	}
	return nil
}

// explainRefusal returns nil for a failure that is not particular to m's destination.
func explainRefusal(d *delivery, m *wire.Message, err error) *broker.Problem {
	what, where := "a forward", fmt.Sprintf("a queue behind exchange %q", m.Exchange)
	if dead := d.settings.Topology.DeadLetters(); m.Exchange == dead.Exchange {
		what, where = "a dead letter", fmt.Sprintf("queue %q", dead.Name)
	}
	if main := d.settings.Topology.Main(); m.Exchange == main.Exchange && m.IsCopy() {
		what, where = "a message of its external queue", fmt.Sprintf("queue %q", main.Name)
	}
	for i := range d.settings.Topology.Tiers {
		if m.Exchange == d.settings.Topology.ExactTier(i).Exchange {
			what, where = "a retry", fmt.Sprintf("queue %q", d.settings.Topology.Tier(i).Name)
		}
	}
	problem := func(reason, remedy string) *broker.Problem {
		return &broker.Problem{Reason: "it cannot place " + what + ", because " + reason, Remedy: remedy, Err: err}
	}
	switch held, isHeld := errors.AsType[*broker.Problem](err); {
	case isHeld:
		return problem(held.Reason, held.Remedy)
	case errors.Is(err, broker.ErrRejected) && what == "a dead letter":
		return problem(where+" is full or has no leader", fmt.Sprintf(`raise its length limit, or empty it with "gateway dlq replay %[1]s --all" or "gateway dlq purge %[1]s --all"`, d.settings.Name))
	case errors.Is(err, broker.ErrRejected):
		return problem(where+" is full or has no leader", "raise its length limit, or start the nodes that hold it")
	case errors.Is(err, broker.ErrUnroutable):
		return problem(where+" is missing or unbound", `run "gateway topology apply"`)
	case errors.Is(err, broker.ErrForbidden):
		return problem("the broker's user may not write to the exchange of "+where, "give it that permission")
	case errors.Is(err, broker.ErrTooLarge):
		return problem(err.Error(), "raise that limit, and restart the gateway")
	case errors.Is(err, context.DeadlineExceeded):
		return problem(where+" does not confirm", "start the nodes that hold it")
	}
	return nil
}

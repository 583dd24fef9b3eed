package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Visit is a one-off connection for a command such as "gateway dlq". It declares nothing by
// itself, and never reconnects.
type Visit struct {
	*Broker
	checks     *session
	publishing sync.WaitGroup
}

// Dial connects to the first node that answers. ctx bounds only the dialling, so that an
// interrupted command can still finish cleanly on the connection.
func Dial(ctx context.Context, routes *model.Routes, log *slog.Logger) (_ *Visit, err error) {
	b := New(routes, log)
	b.service += " command"
	b.upkeep.routing.Store(&routing{}) // the broker's own answers are all that a command needs
	for index := range b.nodes.count() {
		node := b.nodes.at(index)
		conn, dialErr := b.dial(ctx, node, "publish")
		if dialErr != nil {
			err = errors.Join(err, fmt.Errorf("no connection to %s: %w", node, dialErr))
			continue
		}
		v := &Visit{Broker: b, checks: b.newSession(context.WithoutCancel(ctx), node, nil)}
		p := newPool(v.checks.ctx, b, conn)
		b.session.current.Store(v.checks)
		b.pool.current.Store(p)
		v.publishing.Go(func() { _ = p.run() }) // each publish reports the loss of the connection
		return v, nil
	}
	return nil, err
}

// Apply declares or verifies the topology, except for exclusive queues.
func (v *Visit) Apply(mode model.TopologyMode) error {
	plan, _ := v.upkeep.snapshot()
	return v.apply(plan, func(d *declarer) { d.passive, d.compare = mode == model.Verify, true })
}

// ApplyStreams declares or verifies streams, up to the first that fails.
func (v *Visit) ApplyStreams(mode model.TopologyMode, all ...topology.Stream) error {
	return v.checks.check(func(d *declarer) error {
		d.passive, d.compare = mode == model.Verify, true
		for _, stream := range all {
			if err := d.stream(stream); err != nil {
				return err
			}
		}
		return nil
	})
}

// Foresee returns what the broker would refuse of the change from older routes. It changes nothing.
func (v *Visit) Foresee(old *model.Routes) error {
	plan, _ := v.upkeep.snapshot()
	added := plan.Since(old.Plan())
	added.Exchanges = slices.DeleteFunc(slices.Clone(plan.Exchanges), func(e topology.Exchange) bool {
		binds := func(sub topology.Subscription) bool { return slices.Contains(sub.Sources(), e.Name) }
		return !slices.ContainsFunc(added.Exchanges, e.Equal) && !slices.ContainsFunc(added.Subscriptions, binds)
	})
	return v.apply(added, func(d *declarer) {
		d.passive, d.compare, d.mayBeMissing = true, true, v.config.Topology == model.Declare
	})
}

func (v *Visit) apply(plan topology.Plan, adjust func(*declarer)) error {
	found, err := v.checks.applyPlan(plan, adjust)
	for _, exchange := range plan.Exchanges {
		err = errors.Join(err, found.exchanges[exchange.Name])
	}
	for _, sub := range plan.Subscriptions {
		err = errors.Join(err, found.queues[sub.Queue].err)
		if sub.External != nil {
			err = errors.Join(err, v.checks.checkReadable(sub.External.Queue))
		}
	}
	for _, ladder := range plan.Ladders {
		err = errors.Join(err, found.queues[ladder.End().Name].err)
	}
	for _, r := range plan.Retentions() {
		err = errors.Join(err, found.queues[r.Stream].err)
	}
	return err
}

// Close closes the connection.
func (v *Visit) Close() {
	v.checks.end(nil)
	v.checks.closeChecking()
	v.publishing.Wait()
}

package amqp

import (
	"errors"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Trim removes the bindings that subscriptions and streams have dropped since an older plan, now or once
// there is a connection. A subscription that was removed altogether keeps its bindings, so
// that it loses no messages.
func (b *Broker) Trim(old topology.Plan) {
	err := broker.ErrUnavailable
	if s := b.session.current.Load(); s != nil {
		err = s.trimPlan(old)
	}
	if err == nil {
		return
	}
	b.upkeep.mu.Lock()
	defer b.upkeep.mu.Unlock()
	b.upkeep.pendingTrims = append(b.upkeep.pendingTrims, old)
}

// trim tries the pending trims again.
func (s *session) trim() {
	u := s.broker.upkeep
	u.mu.Lock()
	pending := u.pendingTrims
	u.pendingTrims = nil
	u.mu.Unlock()
	for _, old := range pending {
		s.broker.Trim(old)
	}
}

func (s *session) trimPlan(old topology.Plan) (err error) {
	s.broker.changing.Lock()
	defer s.broker.changing.Unlock()
	plan, _ := s.broker.upkeep.snapshot()
	for _, left := range plan.Leftovers(old) {
		remove := func(d *declarer) error {
			queue := s.nameOf(left.Main())
			if left.Removed { // the queue is exclusive, so nobody else could ever empty it
				return d.deleteQueue(queue)
			}
			return d.unbind(queue, left.Bindings)
		}
		var found keeperFindings
		if k := s.broker.upkeep.keeperOf(left.Queue); k != nil {
			found = s.broker.upkeep.findingsOf(k)
		}
		switch {
		case left.Broadcast:
			owner := s.declarerOn(s.consuming)
			err = errors.Join(err, remove(owner))
			owner.close()
		case left.Removed || s.broker.config.Topology != model.Declare:
		case found.usable || found.other.madeAs != nil: // any other queue may be another program's
			err = errors.Join(err, s.check(remove))
		case !found.checked || isInconclusive(found.err):
			err = errors.Join(err, errBeingChecked)
		}
	}
	for _, dropped := range plan.DroppedRetentions(old) {
		if s.broker.config.Topology == model.Declare {
			err = errors.Join(err, s.check(func(d *declarer) error { return d.unbind(dropped.Stream, dropped.Bindings()) }))
		}
	}
	if err != nil && !errors.Is(err, errBeingChecked) {
		s.broker.log.Warn("cannot remove a binding that the routes have dropped; trying again later", "error", err)
	}
	return err
}

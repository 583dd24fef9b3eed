package amqp

import (
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// newStreamKeeper looks after a retained stream, which stands where a subscription has its main queue.
func newStreamKeeper(r *topology.Retention, found condition) *keeper {
	k := &keeper{name: model.Name(r.Stream), retention: r, wake: make(chan struct{}, 1)}
	k.topology, k.condition = topology.Subscription{Queue: r.Stream, Type: topology.StreamQueue, Bindings: r.Bindings()}, found
	return k
}

// applyRetention is [session.apply] for a retained stream.
func (d *declarer) applyRetention(r *topology.Retention, before condition) condition {
	err := d.retention(r)
	if isInconclusive(err) {
		return condition{checked: true, err: d.conn.silentStream(r.Stream, err), bound: before.bound, usable: before.usable}
	}
	return condition{checked: true, err: err, bound: err == nil, usable: err == nil}
}

// probeStream asks for a stream's length, which only its leader's node can tell. If it is to insist,
// it also consumes for a moment. That needs the streams' coordinator, as a new channel's first
// publish does. While either is cut off, RabbitMQ can take a minute to confirm again.
func (d *declarer) probeStream(stream string, insist bool) error {
	d.timeout = probeTimeout
	err := d.findQueue(stream)
	if err == nil && insist {
		err = d.on(queueNamed(stream), needsRead, func(ch *amqp091.Channel) error {
			if err := ch.Qos(1, 0, false); err != nil {
				return err
			}
			if _, err := ch.Consume(stream, lastConsumer, false, false, false, false, nil); err != nil {
				return err
			}
			return ch.Close()
		})
	}
	if isInconclusive(err) {
		return d.conn.silentStream(stream, err)
	}
	return err
}

// retention uses a stream that was made to keep more or less as it is.
func (d *declarer) retention(r *topology.Retention) error {
	var otherAge error
	err := d.queue(r.Queue())
	switch mismatch, _ := errors.AsType[*mismatchError](err); {
	case mismatch != nil && mismatch.argument == topology.ArgMaxAge:
		otherAge = otherAgeOf(r, mismatch.current)
	case mismatch != nil && mismatch.argument == topology.ArgSegmentSize:
	case err != nil:
		return err
	}
	if d.onAge != nil {
		d.onAge(r.Stream, otherAge)
	}
	for _, binding := range r.Bindings() {
		if err := d.bind(r.Stream, binding); err != nil {
			return err
		}
	}
	return nil
}

func otherAgeOf(r *topology.Retention, current string) error {
	if age, err := time.ParseDuration(current); err == nil {
		current = model.FormatDuration(age)
	}
	return &broker.Problem{
		Reason: fmt.Sprintf("stream %q was made with retain: %s, and keeps %s only under a policy, which the gateway cannot see", r.Stream, current, model.FormatDuration(r.MaxAge)),
		Remedy: "to set that policy, " + topology.HowToChangeAge,
	}
}

// noteAge records why a stream may not keep what the routes ask for, or nil.
func (u *upkeep) noteAge(stream string, otherAge error) {
	if fmt.Sprint(u.routing.Load().problems.Ages[stream]) == fmt.Sprint(otherAge) {
		return
	}
	u.change(func() { u.ages[stream] = otherAge })
	if otherAge != nil {
		u.log.Warn("a stream may not keep what the routes ask for", "error", otherAge)
	}
}

// pruneRetention only unbinds, since the broker cannot say whether anyone still needs what a stream holds.
func (p *pruner) pruneRetention(dropped topology.Retention, isStillUsed bool) {
	_, err := p.inspect(dropped.Stream)
	if isNotFound(err) {
		return
	}
	if p.err = errors.Join(p.err, err); p.err != nil {
		return
	}
	for _, binding := range dropped.Bindings() {
		p.record("unbind", dropped.Stream, "from "+binding.String())
	}
	p.applyChange(func() error { return p.unbind(dropped.Stream, dropped.Bindings()) })
	if !isStillUsed {
		p.record("keep", dropped.Stream, fmt.Sprintf(`it may hold retained messages; "%s" deletes it`, p.conn.commandOn("rabbitmqctl delete_queue", dropped.Stream)))
	}
}

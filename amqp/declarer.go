package amqp

import (
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// declarer declares exchanges, queues and bindings or, if passive, checks that they exist.
type declarer struct {
	conn    *connection
	timeout time.Duration // of each call
	passive bool
	compare bool // if passive, also redeclare what exists, where permitted, to detect other settings
	// mayBeMissing, if passive, passes over what is missing and could be declared.
	mayBeMissing bool
	// onMissing, if set, is told of each exchange or queue that is missing, before it is declared.
	onMissing func(object)
	onSlow    func() // if set, is told when a call has taken a second
	// onAge, if set, is told of each retained stream, and why it may keep more or less than it should.
	onAge   func(stream string, otherAge error)
	channel *amqp091.Channel
}

// object is an exchange or a queue.
type object struct{ kind, name string }

func queueNamed(name string) object    { return object{"queue", name} }
func exchangeNamed(name string) object { return object{"exchange", name} }

func (s *session) declarerOn(conn *connection) *declarer {
	config := s.broker.config
	return &declarer{conn: conn, timeout: config.DialTimeout, passive: config.Topology == model.Verify}
}

// on runs a call on the declarer's own channel, which it reopens as needed, since the broker
// closes a channel whenever it refuses a call. needs names the call's permissions.
func (d *declarer) on(o object, needs string, call func(*amqp091.Channel) error) error {
	if d.onSlow != nil {
		defer time.AfterFunc(time.Second, d.onSlow).Stop()
	}
	err := d.conn.within(d.timeout, func() (err error) {
		if d.channel == nil || d.channel.IsClosed() {
			if d.channel, err = d.conn.Channel(); err != nil {
				return err
			}
		}
		return call(d.channel)
	})
	return d.conn.explain(o, needs, err)
}

func (d *declarer) close() {
	if d.channel != nil {
		_ = d.conn.within(d.timeout, d.channel.Close) // the channel is gone either way
	}
}

const needsAny = "any permission on it, or configure on RabbitMQ 4.2.6 and 4.3.0"

func (d *declarer) findExchange(name string) error {
	return d.on(exchangeNamed(name), needsAny, func(ch *amqp091.Channel) error {
		return ch.ExchangeDeclarePassive(name, "", true, false, false, false, nil)
	})
}

// exchange declares or verifies one of the plan's exchanges.
func (d *declarer) exchange(e topology.Exchange) error {
	if e.External {
		return d.findExternalExchange(e.Name)
	}
	if e.Alternate != "" {
		if err := d.queueWithExchange(e.AlternateQueue()); err != nil {
			return onMismatch(err, "give alternate_exchange another name")
		}
	}
	return onMismatch(d.declareExchange(e), exchangeRemedy(e))
}

func (d *declarer) declareExchange(e topology.Exchange) error {
	needs := "the configure permission on it"
	if e.Alternate != "" {
		needs = "the configure and read permissions on it, and write on exchange " + e.Alternate
	}
	return d.ensure(exchangeNamed(e.Name), needs, d.findExchange, func(ch *amqp091.Channel) error {
		return ch.ExchangeDeclare(e.Name, string(e.Type), true, false, false, false, e.Arguments())
	})
}

func (d *declarer) inspect(name string) (state amqp091.Queue, err error) {
	err = d.on(queueNamed(name), needsAny, func(ch *amqp091.Channel) error {
		state, err = ch.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	return state, err
}

func (d *declarer) findQueue(name string) error {
	_, err := d.inspect(name)
	return err
}

func (d *declarer) queue(q topology.Queue) error {
	needs := "the configure permission on it"
	if q.DeadLetterExchange != "" {
		needs = "the configure and read permissions on it, and write on exchange " + q.DeadLetterExchange
	}
	return d.ensure(queueNamed(q.Name), needs, d.findQueue, func(ch *amqp091.Channel) error {
		_, err := ch.QueueDeclare(q.Name, !q.Exclusive, false, q.Exclusive, false, q.Arguments())
		return err
	})
}

func (d *declarer) ensure(o object, needs string, find func(string) error, declare func(*amqp091.Channel) error) error {
	var found error
	if d.passive || d.onMissing != nil {
		found = find(o.name)
	}
	if isNotFound(found) && d.onMissing != nil {
		d.onMissing(o)
	}
	switch {
	case isInconclusive(found):
		return found
	case !d.passive:
		return d.on(o, needs, declare)
	case isNotFound(found) && d.mayBeMissing:
		return nil
	case isNotFound(found):
		return missing(o, found, applyTopology)
	case found != nil || !d.compare:
		return found
	}
	if err := d.on(o, needs, declare); isMismatch(err) {
		return err
	}
	return nil
}

// bind does nothing if passive: AMQP has no way to ask whether a binding exists.
func (d *declarer) bind(queue string, binding topology.Binding) error {
	if d.passive {
		return nil
	}
	err := d.on(queueNamed(queue), needsToBind(binding), func(ch *amqp091.Channel) error {
		return ch.QueueBind(queue, binding.Key, binding.Exchange, false, binding.Match.Arguments())
	})
	if refusal := refusalIn(err); strings.Contains(refusal.Reason, "no exchange '") {
		return missing(exchangeNamed(binding.Exchange), &refusal, "have its owner create it if it is external, and otherwise "+applyTopology)
	}
	return err
}

func needsToBind(binding topology.Binding) string {
	return "the write permission on it, and read on exchange " + binding.Exchange
}

func (d *declarer) unbind(queue string, bindings []topology.Binding) error {
	for _, binding := range bindings {
		err := d.on(queueNamed(queue), needsToBind(binding), func(ch *amqp091.Channel) error {
			return ch.QueueUnbind(queue, binding.Key, binding.Exchange, binding.Match.Arguments())
		})
		if err != nil && !isNotFound(err) {
			return err
		}
	}
	return nil
}

func (d *declarer) deleteQueue(name string) error {
	return d.on(queueNamed(name), "the configure permission on it", func(ch *amqp091.Channel) error {
		_, err := ch.QueueDelete(name, false, false, false) // if-empty closes the connection on a quorum queue
		return err
	})
}

func (d *declarer) deleteExchange(name string) error {
	return d.on(exchangeNamed(name), "the configure permission on it", func(ch *amqp091.Channel) error {
		return ch.ExchangeDelete(name, false, false)
	})
}

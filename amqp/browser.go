package amqp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
)

// browser reads each page with a new consumer, since a single one would be sent more with
// each ack. That consumer stays until the page is dealt with. Otherwise the queue could look
// empty and unused, and Prune would delete it.
//
// It has a connection of its own, which a queue that is down may cost it.
type browser struct {
	*declarer
	broker *Broker
	queue  string
	length int

	consumer   string // its tag, while a page has one
	deliveries <-chan amqp091.Delivery
	unacked    []uint64 // in order
	anyAcked   bool
}

// Browse implements deadletter.Broker.
func (b *Broker) Browse(queue string) (broker.Browser, error) {
	s := b.session.current.Load()
	if s == nil {
		return nil, broker.ErrUnavailable
	}
	conn, err := b.dial(s.ctx, b.nodes.at(s.node.index), "browse")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, err)
	}
	r := &browser{declarer: s.declarerOn(conn), broker: b, queue: queue}
	state, err := r.count(queue, 1)
	if err == nil {
		r.length = state.Messages
		return r, nil
	}
	conn.close()
	if isNotFound(err) {
		return nil, fmt.Errorf("queue %q %w; check the routes file and its broker.url", queue, broker.ErrNoQueue)
	}
	return nil, err
}

func (r *browser) countReady() (int, error) {
	state, err := r.inspect(r.queue)
	return state.Messages, err
}

func (r *browser) Len() int { return r.length }

// CheckWritable publishes in a transaction, and rolls that back.
func (r *browser) CheckWritable(exchange string) error {
	if _, _, err := r.broker.publisher(); err != nil {
		return err
	}
	trial := &declarer{conn: r.conn, timeout: probeTimeout}
	defer trial.close()
	err := trial.on(exchangeNamed(exchange), "the write permission on it", func(ch *amqp091.Channel) error {
		closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
		err := errors.Join(ch.Tx(), ch.Publish(exchange, "", false, false, amqp091.Publishing{Body: []byte{0}}), ch.TxRollback())
		if err != nil && ch.IsClosed() {
			return closeReason(<-closed)
		}
		return err
	})
	if errors.Is(err, errNoAnswer) {
		return fmt.Errorf("%w, as it does during a memory or disk alarm", broker.ErrBlocked)
	}
	return err
}

// onPages runs a call on the channel that holds the pages, and never on a new one.
func (r *browser) onPages(call func(*amqp091.Channel) error) error {
	return r.conn.explain(queueNamed(r.queue), needsRead, r.conn.within(r.timeout, func() error { return call(r.channel) }))
}

func (r *browser) Next(ctx context.Context, limit int) (page []broker.Delivery, err error) {
	if _, err := r.cancel(); err != nil {
		return nil, err
	}
	r.consumer = fmt.Sprint("browse-", time.Now().UnixNano())
	err = r.onPages(func(ch *amqp091.Channel) (err error) {
		if err = ch.Qos(limit, 0, false); err == nil {
			r.deliveries, err = ch.Consume(r.queue, r.consumer, false, false, false, false, nil)
		}
		return err
	})
	for err == nil && len(page) < limit {
		select {
		case d, open := <-r.deliveries:
			if !open {
				return nil, fmt.Errorf("the broker stopped the reading of %q", r.queue)
			}
			page = append(page, r.take(d))
		case <-time.After(time.Second): // someone else may have taken the rest
			var left amqp091.Queue
			err = r.onPages(func(ch *amqp091.Channel) (err error) {
				left, err = countBesideConsumer(ch, r.queue)
				return err
			})
			if err == nil && (left.Messages == 0 || ctx.Err() != nil) {
				late, err := r.cancel()
				return append(page, late...), err
			}
		}
	}
	return page, err
}

func (r *browser) take(d amqp091.Delivery) broker.Delivery {
	r.unacked = append(r.unacked, d.DeliveryTag)
	return delivered(&d)
}

// cancel ends the page's consumer, if it has one, and returns what was still on its way.
func (r *browser) cancel() (late []broker.Delivery, err error) {
	if r.consumer == "" {
		return nil, nil
	}
	tag := r.consumer
	r.consumer = ""
	if err := r.onPages(func(ch *amqp091.Channel) error { return ch.Cancel(tag, false) }); err != nil {
		return nil, err
	}
	for d := range r.deliveries {
		late = append(late, r.take(d))
	}
	return late, nil
}

// Remove sends one multiple-ack where it can, which a close that follows at once does not lose.
func (r *browser) Remove(tags []uint64) error {
	if len(tags) == 0 {
		return nil
	}
	if _, err := r.cancel(); err != nil {
		return err
	}
	tags = slices.Sorted(slices.Values(tags))
	r.anyAcked = true
	r.unacked = slices.DeleteFunc(r.unacked, func(tag uint64) bool {
		_, removed := slices.BinarySearch(tags, tag)
		return removed
	})
	return sendAcks(r.channel.Ack, tags, r.unacked)
}

// Close waits until the broker has requeued the unacknowledged messages, so that the next
// browser finds them.
func (r *browser) Close() {
	defer r.conn.close()
	if r.anyAcked {
		time.Sleep(ackGrace)
	}
	if len(r.unacked) == 0 {
		return
	}
	before, err := r.countReady()
	r.close()
	timeout := 2*time.Second + time.Duration(len(r.unacked))*100*time.Microsecond
	for deadline := time.Now().Add(timeout); err == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		var ready int
		if ready, err = r.countReady(); ready >= before+len(r.unacked) {
			return
		}
	}
}

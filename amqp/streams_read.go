package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// streamPrefetch bounds the entries that a reader holds, unless it has its own bound.
const streamPrefetch = 128

func (s *streams) Read(ctx context.Context, stream string, from broker.Position) (broker.Entries, error) {
	from.Prefetch = cmp.Or(from.Prefetch, streamPrefetch)
	ch, deliveries, err := s.consume(stream, from)
	if err != nil {
		return nil, s.explain(stream, err)
	}
	return func(yield func(broker.Entry, error) bool) {
		defer s.endReading(ch)
		for {
			d, err := s.receive(ctx, ch, deliveries, from.Patience)
			if errors.Is(err, amqp091.ErrClosed) {
				err = fmt.Errorf("the broker has stopped the reading of stream %q", stream)
			}
			if err != nil {
				yield(broker.Entry{}, err)
				return
			}
			offset, _ := d.Headers[wire.HeaderStreamOffset].(int64)
			more := yield(broker.Entry{Offset: offset, Message: fromAMQP(&d)}, nil)
			if !more {
				return
			}
			if d.DeliveryTag%uint64(max(from.Prefetch/4, 1)) == 0 {
				_ = d.Ack(true) // a failure also ends the deliveries
			}
		}
	}, nil
}

// receive waits for a delivery. It returns ErrEmpty only if no frame has come within patience, and the
// channel has then answered a call. The broker sends that answer after any delivery that it had ready.
func (s *streams) receive(ctx context.Context, ch *amqp091.Channel, deliveries <-chan amqp091.Delivery, patience time.Duration) (amqp091.Delivery, error) {
	for hasAnswered := false; ; {
		var silence <-chan time.Time
		if patience > 0 {
			silence = time.After(patience)
		}
		frames := s.conn.sieve.passed.Load()
		select {
		case <-ctx.Done():
			return amqp091.Delivery{}, context.Cause(ctx)
		case d, open := <-deliveries:
			if !open {
				return d, amqp091.ErrClosed
			}
			return d, nil
		case <-silence:
		}
		switch {
		case hasAnswered:
			return amqp091.Delivery{}, broker.ErrEmpty
		case s.conn.sieve.passed.Load() == frames:
			if err := s.conn.within(s.broker.config.DialTimeout, func() error { return ch.Qos(1, 0, false) }); err != nil { // which only later consumers heed
				return amqp091.Delivery{}, err
			}
			hasAnswered, patience = true, 100*time.Millisecond // for the client to hand the delivery over
		}
	}
}

func (s *streams) consume(stream string, from broker.Position) (ch *amqp091.Channel, deliveries <-chan amqp091.Delivery, err error) {
	var offset any = "first"
	switch {
	case from.Last:
		offset = "last"
	case from.Next:
		offset = "next"
	case from.Offset > 0:
		offset = from.Offset
	case from.Since.Unix() > 0:
		offset = from.Since
	}
	err = s.conn.within(s.broker.config.DialTimeout, func() (err error) {
		if ch, err = s.conn.Channel(); err != nil {
			return err
		}
		if err := ch.Qos(from.Prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err = ch.Consume(stream, "", false, false, false, false, amqp091.Table{wire.HeaderStreamOffset: offset})
		return err
	})
	return ch, deliveries, err
}

// endReading leaves the channel to Close during an alarm, when the broker would not answer.
func (s *streams) endReading(ch *amqp091.Channel) {
	if !s.blocked.Load() {
		_ = s.conn.within(2*closeTimeout, ch.Close) // the channel is gone either way
	}
}

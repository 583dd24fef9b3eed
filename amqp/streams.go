package amqp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// streams implements [broker.Streams].
type streams struct {
	broker   *Broker
	conn     *connection
	blocked  atomic.Bool
	watching sync.WaitGroup

	appending sync.Mutex // one append at a time, so that a return is that append's own
	writer    *amqp091.Channel
	returns   chan amqp091.Return
	closed    chan *amqp091.Error // of writer
}

func (s *streams) Close() {
	s.broker.openStreams.Delete(s)
	s.conn.close()
	s.watching.Wait()
}

func (s *streams) Ensure(stream topology.Stream) error {
	config := s.broker.config
	d := &declarer{conn: s.conn, timeout: config.DialTimeout, passive: config.Topology == model.Verify, compare: true}
	defer d.close()
	err := d.stream(stream)
	if isForbidden(err) && d.findQueue(stream.Name) == nil { // someone else has declared it
		return nil
	}
	return s.explain(stream.Name, err)
}

// stream declares or verifies a stream. One that only has other limits is still bound to its exchange.
func (d *declarer) stream(stream topology.Stream) error {
	q := stream.Queue()
	err := d.queue(q)
	mismatch, _ := errors.AsType[*mismatchError](err)
	switch {
	case mismatch != nil && slices.Contains([]string{topology.ArgMaxAge, topology.ArgMaxBytes, topology.ArgSegmentSize}, mismatch.argument):
		err = &broker.Problem{
			Reason: fmt.Sprintf("stream %q keeps the limits with which it was made, such as %s = %s", q.Name, mismatch.argument, mismatch.current),
			Remedy: fmt.Sprintf(`to change them, delete it and its records with "%s" once every replica has the new routes`, d.conn.commandOn("rabbitmqctl delete_queue", q.Name)),
			Err:    broker.ErrOtherLimits,
		}
	case err != nil:
		return err
	}
	if err := d.declareExchange(topology.Exchange{Name: q.Exchange, Type: topology.Fanout}); err != nil {
		return err
	}
	if err := d.bind(q.Name, topology.Binding{Exchange: q.Exchange}); err != nil {
		return err
	}
	return err
}

// explain tells a refusal, which lasts, from a failure that another node may not have.
func (s *streams) explain(stream string, err error) error {
	refusal := refusalIn(err)
	refused := func(reason, remedy string) error {
		return &broker.Problem{Reason: reason, Remedy: remedy, Err: broker.ErrRefused}
	}
	switch {
	case err == nil || errors.Is(err, broker.ErrOtherLimits):
		return err
	case isForbidden(err):
		return refused(fmt.Sprintf("the broker's user may not use stream %q", stream), "give it the configure, write and read permissions on that name")
	case isNotFound(err):
		return refused(fmt.Sprintf("stream %q is missing", stream), `start a gateway with broker.topology: declare, or run "gateway topology apply"`)
	case refusal.Code != 0 && !strings.Contains(refusal.Reason, "running replica"):
		return refused(fmt.Sprintf("the broker refuses stream %q (%s)", stream, refusal.Reason), "make that name free for a stream, and check the broker's limit on queues")
	}
	s.broker.streamDetours.Add(1) // a stream can be read only on a node that has a copy of it
	return s.conn.silentStream(stream, err)
}

// silentStream explains a call on a stream that gave no verdict.
func (c *connection) silentStream(stream string, err error) error {
	if p, ok := errors.AsType[*broker.Problem](err); ok {
		err = p.Err
	}
	return &broker.Problem{
		Reason: fmt.Sprintf("stream %q does not answer (%v)", stream, err), Err: err,
		Remedy: fmt.Sprintf(`start a majority of the nodes that hold it; "%s" lists them, and RabbitMQ takes about a minute to give up on one that is cut off`,
			c.commandOn("rabbitmq-streams stream_status", stream)),
	}
}

func (s *streams) Append(ctx context.Context, stream string, body []byte) error {
	s.appending.Lock()
	defer s.appending.Unlock()
	if err := s.openWriter(); err != nil {
		return s.explain(stream, err)
	}
	confirm, err := s.writer.PublishWithDeferredConfirm(stream, "", true, false, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Timestamp: time.Now(), Body: body})
	if err != nil {
		return s.explain(stream, err)
	}
	if err := s.await(ctx, confirm); errors.Is(err, errNoAnswer) {
		return s.explain(stream, err)
	} else if err != nil {
		return err
	}
	select {
	case _, returned := <-s.returns:
		if returned {
			return s.explain(stream, &amqp091.Error{Code: amqp091.NotFound, Server: true, Recover: true})
		}
	default:
	}
	switch {
	case confirm.Acked():
		return nil
	case s.writer.IsClosed():
		return s.explain(stream, closeReason(<-s.closed))
	default:
		return s.explain(stream, broker.ErrRejected)
	}
}

func (s *streams) openWriter() error {
	if s.writer != nil && !s.writer.IsClosed() {
		return nil
	}
	return s.conn.within(s.broker.config.DialTimeout, func() (err error) {
		if s.writer, err = s.conn.Channel(); err != nil {
			return err
		}
		s.returns, s.closed = s.writer.NotifyReturn(make(chan amqp091.Return, 8)), s.writer.NotifyClose(make(chan *amqp091.Error, 1))
		return s.writer.Confirm(false)
	})
}

// await outlasts an alarm, since the broker would keep every connection that was given up during one.
func (s *streams) await(ctx context.Context, confirm *amqp091.DeferredConfirmation) error {
	for {
		wasBlocked := s.blocked.Load()
		select {
		case <-confirm.Done():
			return nil
		case <-ctx.Done():
			if s.blocked.Load() {
				return broker.ErrBlocked
			}
			return context.Cause(ctx)
		case <-time.After(s.broker.config.ConfirmTimeout):
			if !wasBlocked && !s.blocked.Load() {
				return errNoAnswer
			}
		}
	}
}

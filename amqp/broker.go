// Package amqp is the bridge's broker on RabbitMQ.
//
// [Broker.Run] keeps two things connected, and neither falls with the other. The pool
// publishes. The session consumes, keeps the topology in place, and watches its node.
// What the session finds out goes into the upkeep, which says what may be published.
//
// The client library's own recovery stays off: it can acknowledge the wrong message
// after a reconnect.
package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/deadline"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// Broker implements [broker.Broker] while [Broker.Run] runs.
type Broker struct {
	config  *model.Broker // only the keys that need a restart; nodes has the others
	service string
	log     *slog.Logger
	nodes   nodes
	upkeep  *upkeep

	pool    slot[pool]
	session slot[session]
	start   sync.Once // the first publishing connection
	// unconfirmedAt is when a confirm last failed to come, if none has come since.
	unconfirmedAt atomic.Pointer[time.Time]

	// changing is held by Extend and by a trim, which could otherwise remove a binding that Extend has just made.
	changing sync.Mutex

	recoveries, blocks atomic.Int64
	// streamDetours moves the next connection for streams on to another node, after each failure.
	streamDetours atomic.Int64
	openStreams   sync.Map // *streams to nil
}

// slot holds what uses a connection, or else the reason why there is no connection.
type slot[T any] struct {
	current atomic.Pointer[T]
	lost    atomic.Pointer[error]
}

func (s *slot[T]) get() (*T, error) {
	if current := s.current.Load(); current != nil {
		return current, nil
	}
	if err := s.lost.Load(); err != nil {
		return nil, *err
	}
	return nil, broker.ErrStarting
}

// await is get, but waits out the first attempt to connect, and a later outage for up to patience.
func (s *slot[T]) await(ctx context.Context, patience time.Duration) (*T, error) {
	for deadline := time.Now().Add(patience); ; {
		current, err := s.get()
		if err == nil || !errors.Is(err, broker.ErrStarting) && time.Now().After(deadline) {
			return current, err
		}
		if err := backoff.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s *slot[T]) lose(err error) {
	s.lost.Store(&err)
	s.current.Store(nil)
}

// New returns a broker that is not connected yet.
func New(routes *model.Routes, log *slog.Logger) *Broker {
	b := &Broker{config: &routes.Broker, service: string(routes.Service), log: log, upkeep: newUpkeep(routes, log)}
	b.nodes.set(&routes.Broker)
	return b
}

// Run stays connected, to one node after another, until ctx ends. It then returns nil.
func (b *Broker) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() {
		b.stayConnected(ctx, "publish", b.pool.lose, func(conn *connection) error { return b.publishOn(ctx, conn) })
	})
	b.stayConnected(ctx, "consume", b.session.lose, func(conn *connection) error { return b.consumeOn(ctx, conn, &running) })
	running.Wait()
	return nil
}

var reconnectBackoff = backoff.Doubling{First: 100 * time.Millisecond, Max: 3 * time.Second}

// stayConnected gives use one connection after another. use closes each, and returns why it ended.
func (b *Broker) stayConnected(ctx context.Context, role string, lose func(error), use func(*connection) error) {
	for failures, connections := 0, 0; ctx.Err() == nil; failures++ {
		node := b.nodes.current()
		conn, err := b.dial(ctx, node, role)
		if err == nil {
			b.log.Info("connected to the broker", "node", node.String(), "role", role, "version", conn.Properties["version"])
			connections++
			if connections > 1 && role == "publish" {
				b.recoveries.Add(1)
			}
			connected := time.Now()
			err = use(conn)
			if time.Since(connected) > reconnectBackoff.Max {
				failures = 0
			}
		}
		lose(fmt.Errorf("no connection to %s: %w", node, err))
		if ctx.Err() == nil {
			b.log.Warn("no connection to the broker; trying again", "node", node.String(), "role", role, "error", err)
		}
		b.nodes.leave(node)
		_ = backoff.Sleep(ctx, reconnectBackoff.Delay(failures)/time.Duration(b.nodes.count()))
	}
}

// Repair implements [broker.Broker].
func (b *Broker) Repair() { b.upkeep.wakeAll() }

// Problems implements [broker.Broker].
func (b *Broker) Problems() broker.Problems { return b.upkeep.routing.Load().problems }

// Ready implements [broker.Broker].
func (b *Broker) Ready() error {
	p, err := b.pool.get()
	switch {
	case err != nil:
		return err
	case p.conn.IsClosed(): // Run has not noticed yet
		return errors.New("the connection to the broker is lost")
	case p.blocked() != nil:
		return p.blocked()
	}
	s, err := b.session.get()
	switch awaited := b.upkeep.routing.Load().awaited; {
	case awaited != nil:
		return cmp.Or(err, awaited)
	case s != nil && s.stalled.Load():
		return fmt.Errorf("%s answers for no quorum queue, and no other node does better; check whether the cluster has a majority", s.node)
	case b.confirmsHaveStopped() && (s == nil || !s.isAlive()):
		return fmt.Errorf("%s has stopped confirming publishes; it may be cut off from its cluster", p.conn.node)
	}
	return nil
}

// confirmsHaveStopped forgets a missed confirm after a while, because a replica that is not
// ready gets no publishes that could show a recovery.
func (b *Broker) confirmsHaveStopped() bool {
	at := b.unconfirmedAt.Load()
	return at != nil && time.Since(*at) < 3*b.config.ConfirmTimeout
}

// Publish implements [broker.Broker].
func (b *Broker) Publish(ctx context.Context, batch ...*wire.Message) []error {
	return b.send(ctx, (*pool).publish, batch)
}

// Fire implements [broker.Broker].
func (b *Broker) Fire(ctx context.Context, batch ...*wire.Message) []error {
	return b.send(ctx, (*pool).fire, batch)
}

// send publishes those of a batch that may be published now.
func (b *Broker) send(ctx context.Context, publish func(*pool, context.Context, string, []*wire.Message) []error, batch []*wire.Message) []error {
	p, routing, err := b.publisher()
	if err != nil {
		return repeatError(batch, err)
	}
	ctx, cancel := deadline.WithTimeout(ctx, b.config.ConfirmTimeout)
	defer cancel()
	exchange := routing.resolve(batch[0].Exchange)
	refusal := func(m *wire.Message) error { return p.admit(routing, m) }
	if !slices.ContainsFunc(batch, func(m *wire.Message) bool { return refusal(m) != nil }) {
		return publish(p, ctx, exchange, batch)
	}

	errs := make([]error, len(batch))
	var admitted []*wire.Message
	var indexes []int
	for i, m := range batch {
		errs[i] = refusal(m)
		if errs[i] == nil {
			admitted, indexes = append(admitted, m), append(indexes, i)
		}
	}
	if admitted != nil {
		for n, err := range publish(p, ctx, exchange, admitted) {
			errs[indexes[n]] = err
		}
	}
	return errs
}

// publisher returns the current pool and routing, or the reason why nothing can be published now.
func (b *Broker) publisher() (*pool, *routing, error) {
	p := b.pool.current.Load()
	if p == nil {
		return nil, nil, broker.ErrUnavailable
	}
	return p, b.upkeep.routing.Load(), p.blocked()
}

func repeatError(batch []*wire.Message, err error) []error {
	return slices.Repeat([]error{err}, len(batch))
}

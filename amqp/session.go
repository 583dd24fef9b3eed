package amqp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
)

// session is the life of one consuming connection. That connection never publishes, because a
// broker alarm would stall its acks. Checks go on a second connection, because RabbitMQ
// answers some calls for a queue that is down by closing the whole connection.
type session struct {
	broker *Broker
	ctx    context.Context // ends with the session, and its cause says why
	end    context.CancelCauseFunc

	node      node
	name      string        // random suffix for exclusive queues, since the broker may still hold the last session's
	consuming *connection   // nil for a command
	turns     chan struct{} // holds a token for each check under way

	checkingMu sync.Mutex
	checking   *connection // dialled when it is needed

	consumersMu sync.Mutex
	consumers   map[*consumer]bool
	closing     chan struct{} // told when a consumer has closed

	deliveries atomic.Int64              // from quorum queues
	aliveAt    atomic.Pointer[time.Time] // when a quorum queue last showed that it works through this node
	stalled    atomic.Bool               // no quorum queue does
}

// maxChecks is how many checks run at once, not counting those that wait for a slow answer.
const maxChecks = 4

func (b *Broker) newSession(ctx context.Context, node node, consuming *connection) *session {
	s := &session{
		broker: b, node: node, name: fmt.Sprintf("%08x", rand.Uint32()), consuming: consuming,
		turns: make(chan struct{}, maxChecks), consumers: map[*consumer]bool{}, closing: make(chan struct{}, 1),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s
}

// gracefully marks the end of a session whose connection still works, so that its consumers finish their calls.
func gracefully(cause error) error { return fmt.Errorf("%w: %w", broker.ErrReplaced, cause) }

// consumeOn runs a session, and returns why it ended. After a graceful end, it leaves
// the closing of the connection to a goroutine in later.
func (b *Broker) consumeOn(ctx context.Context, conn *connection, later *sync.WaitGroup) error {
	s := b.newSession(ctx, conn.node, conn)
	b.session.current.Store(s)
	var running sync.WaitGroup
	running.Go(s.maintain)
	running.Go(s.watchNode)
	running.Go(s.watchConsumers)
	select {
	case err := <-conn.closed:
		s.end(closeReason(err))
	case <-s.ctx.Done():
	}

	cause := context.Cause(s.ctx)
	b.session.lose(cause)
	b.upkeep.doubtBroadcasts()
	if errors.Is(cause, broker.ErrReplaced) {
		later.Go(func() {
			s.awaitConsumers(ctx, cause)
			conn.close()
		})
	} else {
		conn.close()
	}
	s.closeChecking()
	running.Wait()
	return cause
}

// consumerDrainTimeout is how long the consumers of a session that has ended gracefully get to finish.
const consumerDrainTimeout = 30 * time.Second

func (s *session) awaitConsumers(ctx context.Context, cause error) {
	for deadline := time.After(consumerDrainTimeout); ; {
		open := s.openConsumers()
		if len(open) == 0 {
			return
		}
		for _, c := range open {
			c.end(cause)
		}
		select {
		case <-s.closing:
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

// nameOf returns a queue's name on the broker. An exclusive queue gets the session's suffix.
func (s *session) nameOf(q topology.Queue) string {
	if q.Exclusive {
		return q.Name + "." + s.name
	}
	return q.Name
}

// check runs work on the connection that checks share. If that gives no verdict, work runs
// again on a connection of its own, since another check may have broken the shared one.
func (s *session) check(work func(*declarer) error) error {
	err := s.checkShared(work)
	if isInconclusive(err) && s.ctx.Err() == nil {
		return s.checkAlone(s.ctx, s.node, work)
	}
	return err
}

// recheck is check, unless the last one gave no verdict. Then work goes straight to a connection
// of its own, so as not to break the shared one again.
func (s *session) recheck(last error, work func(*declarer) error) error {
	if isInconclusive(last) {
		return s.checkAlone(s.ctx, s.node, work)
	}
	return s.check(work)
}

// countsOf returns a queue's counts, or zeros if it cannot be asked. Its keeper says what is wrong.
func (s *session) countsOf(queue string) (state amqp091.Queue) {
	_ = s.checkShared(func(d *declarer) (err error) {
		state, err = d.inspect(queue)
		return err
	})
	return state
}

func (s *session) checkShared(work func(*declarer) error) error {
	select {
	case s.turns <- struct{}{}:
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
	leaveTurn := sync.OnceFunc(func() { <-s.turns })
	defer leaveTurn()
	conn, err := s.checkingConnection()
	if err != nil {
		return err
	}
	d := s.declarerOn(conn)
	d.onSlow = leaveTurn
	defer d.close()
	return work(d)
}

// checkAlone runs work on a connection of its own, which it drops when ctx ends.
func (s *session) checkAlone(ctx context.Context, node node, work func(*declarer) error) error {
	conn, err := s.dialForChecks(ctx, node)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(ctx, conn.abort)()
	return work(s.declarerOn(conn))
}

func (s *session) checkingConnection() (_ *connection, err error) {
	s.checkingMu.Lock()
	defer s.checkingMu.Unlock()
	if s.checking != nil && s.checking.isOpen() {
		return s.checking, nil
	}
	if s.checking != nil {
		s.checking.abort()
	}
	s.checking, err = s.dialForChecks(s.ctx, s.node)
	return s.checking, err
}

// connectionsNeeded is the most that a replica opens, in words.
const connectionsNeeded = "sixteen"

var errCannotCheck = errors.New("there is no connection for checks")

// dialForChecks uses the node's latest credentials.
func (s *session) dialForChecks(ctx context.Context, node node) (*connection, error) {
	conn, err := s.broker.dial(ctx, s.broker.nodes.at(node.index), "check")
	if err != nil {
		return nil, &broker.Problem{
			Reason: fmt.Sprintf("%v to %s: %v", errCannotCheck, node, err), Err: errCannotCheck,
			Remedy: "check the password in broker.url, and that the broker's limit allows each replica " + connectionsNeeded + " connections",
		}
	}
	return conn, nil
}

// closeChecking is for a session that has ended, and so can dial no more.
func (s *session) closeChecking() {
	s.checkingMu.Lock()
	defer s.checkingMu.Unlock()
	if s.checking != nil {
		s.checking.close()
	}
}

package amqp

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
)

// DialStreams is a [broker.StreamDialer]. It connects to the first node that answers.
func (b *Broker) DialStreams(ctx context.Context, role string) (_ broker.Streams, err error) {
	if err := b.awaitOwnConnections(ctx); err != nil {
		return nil, err
	}
	first := b.nodes.current().index + int(b.streamDetours.Load())
	for i := range b.nodes.count() {
		node := b.nodes.at(first + i)
		conn, dialErr := b.dial(ctx, node, role)
		if dialErr != nil {
			err = fmt.Errorf("%w: no connection to %s: %w", broker.ErrUnavailable, node, dialErr)
			if isConnectionLimit(dialErr) {
				err = errNoMoreConnections
			}
			continue
		}
		s := &streams{broker: b, conn: conn}
		alarms := conn.NotifyBlocked(make(chan amqp091.Blocking, 8))
		s.watching.Go(func() {
			for alarm := range alarms {
				s.blocked.Store(alarm.Active)
			}
		})
		b.openStreams.Store(s, nil)
		return s, nil
	}
	return nil, err
}

// awaitOwnConnections lets the connections that messages need go first, in case the broker has a limit.
func (b *Broker) awaitOwnConnections(ctx context.Context) error {
	s, err := b.session.await(ctx, 500*time.Millisecond)
	if err == nil && s.consuming != nil {
		_, err = s.checkingConnection()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", broker.ErrUnavailable, err)
	}
	// Deliveries go on without the pool, and must still learn of pauses. So it gets only one more try.
	if _, err := b.pool.await(ctx, reconnectBackoff.Max+time.Second); isConnectionLimit(err) {
		return errNoMoreConnections
	}
	return nil
}

var errNoMoreConnections = &broker.Problem{
	Reason: "the broker allows no more connections", Remedy: "raise its limit to " + connectionsNeeded + " for each replica", Err: broker.ErrRefused,
}

// isConnectionLimit goes by the text, since the code is also that of a missing permission.
func isConnectionLimit(err error) bool {
	return err != nil && strings.Contains(err.Error(), "connection limit")
}

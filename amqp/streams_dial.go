package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
)

// DialStreams is a [broker.StreamDialer]. It connects to the first node that answers.
func (b *Broker) DialStreams(ctx context.Context, role string) (_ broker.Streams, err error) {
	if err := b.awaitOwnConnections(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, err)
	}
	first := b.nodes.current().index + int(b.streamDetours.Load())
	for i := range b.nodes.count() {
		node := b.nodes.at(first + i)
		conn, dialErr := b.dial(ctx, node, role)
		if dialErr != nil {
			err = fmt.Errorf("%w: no connection to %s: %w", broker.ErrUnavailable, node, dialErr)
			if strings.Contains(dialErr.Error(), "connection limit") { // its code is also that of a missing permission
				err = &broker.Problem{Reason: "the broker allows no more connections", Remedy: "raise its limit to " + connectionsNeeded + " for each replica", Err: broker.ErrRefused}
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

// awaitOwnConnections lets the connections that messages need go first, in case the broker has a
// limit. It waits out the first attempts at them, and a moment of any later outage.
func (b *Broker) awaitOwnConnections(ctx context.Context) error {
	for deadline := time.Now().Add(500 * time.Millisecond); ; {
		_, poolErr := b.pool.get()
		s, sessionErr := b.session.get()
		err := cmp.Or(poolErr, sessionErr)
		if err == nil && s.consuming != nil {
			_, err = s.checkingConnection()
			return err
		}
		if err == nil || !errors.Is(err, broker.ErrStarting) && time.Now().After(deadline) {
			return err
		}
		if err := backoff.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

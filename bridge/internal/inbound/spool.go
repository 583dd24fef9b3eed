package inbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/wire"
)

// spool puts into the outbox what the broker cannot take. The relay takes it out again.
type spool struct {
	outbox  *outbox.Outbox
	sender  *sender
	changed chan struct{} // wakes the relay
	// draining has a channel for each message whose backlog the relay is about to
	// finish. It closes when the backlog is empty, or has stalled.
	draining sync.Map
}

// The answers that an outbox adds to the broker's errors.
var (
	errSpooled      = errors.New("the message is in the outbox")
	errOutboxBroken = errors.New("the outbox cannot be written")
)

// serves reports whether a message goes by way of the spool, which may be nil. After
// a reload turns a message's outbox off, it uses the spool until its backlog is empty.
func (s *spool) serves(message *model.Message) bool {
	return s != nil && (message.Outbox || s.hasBacklog(message))
}

func (s *spool) hasBacklog(message *model.Message) bool {
	return s.outbox.Count(outbox.Waiting, string(message.Name)) > 0
}

// sendOrSpool tries the broker once, unless older messages wait in the outbox,
// and puts there whatever the broker cannot take.
func (s *spool) sendOrSpool(ctx context.Context, message *model.Message, batch []*wire.Message) []error {
	s.awaitDrain(ctx, message)
	var errs []error
	if s.hasBacklog(message) {
		errs = slices.Repeat([]error{broker.ErrUnavailable}, len(batch))
	} else {
		errs = s.sender.sendOnce(ctx, message, batch)
	}

	for _, shelf := range []outbox.Shelf{outbox.Waiting, outbox.Parked} {
		var indexes []int
		var toSpool []*wire.Message
		for i, err := range errs {
			if shelfFor(message, batch[i], err) == shelf {
				indexes, toSpool = append(indexes, i), append(toSpool, batch[i])
			}
		}
		if toSpool == nil {
			continue
		}
		answer := s.append(shelf, message, toSpool)
		for _, i := range indexes {
			mayHaveArrived := errors.Is(errs[i], broker.ErrUnconfirmed) || errors.Is(errs[i], broker.ErrRejected)
			if errors.Is(answer, errSpooled) || !mayHaveArrived {
				errs[i] = answer
			}
		}
	}
	return errs
}

// shelfFor returns where a message goes after the broker's answer, or "" if waiting cannot help it.
func shelfFor(message *model.Message, m *wire.Message, err error) outbox.Shelf {
	switch {
	case errors.Is(err, broker.ErrRejected): // another try at once would only give the other queues a copy
		return outbox.Parked
	case isLadderError(err): // which must not hold up the events that are not delayed
		return outbox.Parked
	case isTransient(err), errors.Is(err, broker.ErrBlocked), errors.Is(err, broker.ErrForbidden), isUnbound(message, m, err):
		return outbox.Waiting
	}
	return ""
}

// awaitDrain holds a new message back while the relay finishes a short backlog.
// Otherwise steady traffic would keep joining the backlog, and it would never end.
func (s *spool) awaitDrain(ctx context.Context, message *model.Message) {
	if drained, ok := s.draining.Load(string(message.Name)); ok {
		select {
		case <-drained.(chan struct{}):
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// append returns errSpooled once the messages are on disk, or else why they are not.
func (s *spool) append(shelf outbox.Shelf, message *model.Message, batch []*wire.Message) error {
	err := s.outbox.Append(shelf, string(message.Name), batch)
	if errors.Is(err, outbox.ErrFull) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errOutboxBroken, err)
	}
	s.wakeRelay()
	return errSpooled
}

func (s *spool) wakeRelay() { backoff.Wake(s.changed) }

package inbound

import (
	"context"
	"errors"
	"fmt"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// This file says what the broker's errors mean for the flow.

// isTransient reports whether another attempt may help. A rejection does not count:
// the queues that did take the message would get another copy with each attempt.
func isTransient(err error) bool {
	return errors.Is(err, broker.ErrUnavailable) || errors.Is(err, broker.ErrUnconfirmed) || errors.Is(err, broker.ErrOverloaded)
}

// combine returns the error of two attempts together. An unconfirmed attempt may
// have arrived, so a later failure must not claim that nothing was published.
func combine(earlier, latest error) error {
	if latest != nil && errors.Is(earlier, broker.ErrUnconfirmed) {
		return earlier
	}
	return latest
}

// isUnbound reports whether m came back because someone has removed a binding that
// the routes ask for. The message is nil if a reload has dropped it.
func isUnbound(message *model.Message, m *wire.Message, err error) bool {
	return errors.Is(err, broker.ErrUnroutable) && message != nil && message.IsBound(m)
}

// mayGoUnrouted reports whether m came back, and the routes mean no queue to take it.
func mayGoUnrouted(message *model.Message, m *wire.Message, err error) bool {
	return errors.Is(err, broker.ErrUnroutable) && message != nil && message.MayGoUnrouted && !message.IsBound(m)
}

// isHeldByProblem reports whether a message was held back by more than a check of the topology.
func isHeldByProblem(err error) bool {
	_, isHeld := errors.AsType[*broker.HeldError](err)
	return isHeld && !errors.Is(err, broker.ErrStarting)
}

// isRefusal reports whether the broker has turned down this message, and so may well take the next.
func isRefusal(err error) bool {
	return isRejected(err) || isLadderError(err) || errors.Is(err, broker.ErrUnroutable) || errors.Is(err, broker.ErrForbidden) || errors.Is(err, broker.ErrTooLarge)
}

func isRejected(err error) bool { return errors.Is(err, broker.ErrRejected) }

// isLate reports whether a message was sent, and its confirm has not come in time.
func isLate(err error) bool {
	return errors.Is(err, broker.ErrUnconfirmed) && errors.Is(err, context.DeadlineExceeded)
}

// ladderError is the ladder's refusal of a message. It hides the broker's error, which
// would pass for an answer about the queues that the message is meant for.
type ladderError struct{ cause, remedy string }

func (e *ladderError) Error() string { return "the queues for delayed messages " + e.cause }
func (e *ladderError) Unwrap() error { return broker.ErrUnavailable }

func isLadderError(err error) bool {
	_, ok := errors.AsType[*ladderError](err)
	return ok
}

// fromLadder turns the broker's answer to a publish into a ladder into the message's.
func fromLadder(ladder topology.Ladder, err error) error {
	switch {
	case errors.Is(err, broker.ErrForbidden):
		return &ladderError{"may not be written to", fmt.Sprintf("give the broker's user the write permission on the exchanges %s.*", ladder.Name)}
	case errors.Is(err, broker.ErrRejected):
		return &ladderError{"are full or have no leader", "lift their length limit, or start the nodes that hold them"}
	case errors.Is(err, broker.ErrUnroutable), isHeldByProblem(err):
		return &ladderError{"are not in place", `see "gateway status" for the cause`}
	}
	return err
}

package bridge

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// settle is the only place that acknowledges a delivery: once its webhook has
// taken it, or once a queue holds a confirmed copy. It never nacks, because a
// broker drops what it cannot dead-letter.
func (s *shift) settle(ctx context.Context, j *job, v verdict) {
	switch {
	case v.Action == policies.Ack:
		s.noteAck(j, v)
	case v.Action == policies.Retry && s.place(ctx, j.RetryCopy(s.Topology.ExactTier(v.Tier).Inlet, v.Wait, j.attempts, time.Now()), never) == nil:
		s.noteRetry(j, v)
	case v.Action == policies.DeadLetter && s.place(ctx, s.deadCopy(ctx, j, v), never) == nil:
		s.noteDeadLetter(j, v)
		s.announce(ctx, j, v)
	default:
		s.tally.Add(status.HandedBack)
		s.handedBack.remember(j)
		s.end()
		return
	}
	if err := s.consumer.Ack(j.Tag); err != nil {
		s.tally.Add(status.AckFailures)
		s.log.Warn("cannot acknowledge; the message will come again", "id", j.ID, "error", err)
	}
}

func (s *shift) noteAck(j *job, v verdict) {
	outcome := cmp.Or(v.skipped, status.Delivered)
	if s.tally.Add(outcome); outcome == status.Delivered {
		s.noteSuccess()
	} else if v.code != "" {
		s.noteFailure(v.code)
	}
	s.log.Debug(string(outcome), "id", j.ID, "attempt", j.attempts)
}

func (s *shift) noteDeadLetter(j *job, v verdict) {
	s.tally.Add(status.DeadLettered)
	s.tally.Add(status.Count(v.cause))
	s.noteFailure(v.code)
	s.log.Warn("dead-lettered", "id", j.ID, "attempts", j.attempts, "cause", v.cause, "code", v.code)
}

func (s *shift) noteRetry(j *job, v verdict) {
	s.tally.Add(status.Retried)
	s.noteFailure(v.code)
	s.log.Info("will retry", "id", j.ID, "attempt", j.attempts, "code", v.code, "in", v.Wait.Round(time.Millisecond).String())
}

func (s *shift) failure(ctx context.Context, j *job, v verdict) wire.Failure {
	return wire.Failure{Cause: v.cause, Code: v.code, Attempts: j.attempts, TraceID: traceID(ctx), NackedBy: string(s.bridge.routes.Service)}
}

func (s *shift) deadCopy(ctx context.Context, j *job, v verdict) *wire.Message {
	now := time.Now()
	return j.DeadCopy(s.Topology.DeadLetters().Inlet, s.failure(ctx, j, v), cmp.Or(j.firstFailed, now), now)
}

var (
	placeBackoff  = backoff.Doubling{First: 200 * time.Millisecond, Max: 10 * time.Second}
	errShiftEnded = errors.New("the consumer is closing")
)

func never(error) bool { return false }

// place publishes until a queue has the message, or the broker's verdict is
// final. It fails with errShiftEnded if the shift ends first.
func (s *shift) place(ctx context.Context, m *wire.Message, final func(verdict error) bool) error {
	err := s.bridge.broker.Publish(ctx, m)[0]
	if err == nil || final(err) {
		return err
	}
	s.log.Warn("cannot place a message; holding its delivery and trying again", "id", m.ID, "exchange", m.Exchange, "error", err)
	s.tally.Add(status.RepublishFailures)
	s.unplaced.Add(1)
	defer s.unplaced.Add(-1)
	for waits := 0; err != nil && !final(err); waits++ {
		if errors.Is(err, ErrUnroutable) {
			s.bridge.broker.Repair()
		}
		if !backoff.Sleep(s.intake.Done(), placeBackoff.Delay(waits)) {
			return errShiftEnded
		}
		err = s.bridge.broker.Publish(ctx, m)[0]
	}
	return err
}

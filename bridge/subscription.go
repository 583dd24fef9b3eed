package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/webhook"
)

// subscription keeps one consumer on its queue.
type subscription struct {
	*config.Subscription
	bridge    *Bridge
	log       *slog.Logger
	webhook   *webhook.Client
	calls     chan struct{} // one token for each call under way
	copies    lanes         // of one message, where they are deduplicated
	consuming atomic.Bool
	unplaced  atomic.Int32 // deliveries whose retry or dead letter no queue takes
}

func newSubscription(b *Bridge, sub *config.Subscription) *subscription {
	return &subscription{
		Subscription: sub,
		bridge:       b,
		log:          b.log.With("subscription", sub.Name),
		webhook:      webhook.New(sub),
		calls:        make(chan struct{}, sub.Concurrency),
	}
}

var consumeBackoff = backoff.Doubling{First: 20 * time.Millisecond, Max: time.Second}

// run consumes until intake ends. Calls under way are cut short only when work ends.
// It is the one place that starts a consumer, and only once the last has finished.
func (s *subscription) run(intake, work context.Context) {
	defer s.webhook.Close()
	for waits, reported := 0, ""; ; waits++ {
		consumer, err := s.bridge.broker.Consume(s.Topology.Queue, s.Prefetch)
		switch {
		case err == nil:
			s.consume(intake, work, consumer)
			waits, reported = 0, ""
		case !errors.Is(err, ErrUnavailable) && err.Error() != reported:
			reported = err.Error()
			s.log.Warn("cannot consume; trying again", "error", err)
		}
		if !backoff.Sleep(intake.Done(), consumeBackoff.Delay(waits)) {
			return
		}
	}
}

// shift is the life of one consumer.
type shift struct {
	*subscription
	consumer Consumer
	// ending is closed when nothing new may start. What waits is handed back.
	ending <-chan struct{}
}

// consume gives each delivery a goroutine, so the prefetch bounds their number.
func (s *subscription) consume(intake, work context.Context, consumer Consumer) {
	intake, stop := context.WithCancel(intake)
	work, abort := context.WithCancel(work)
	defer abort()
	shift := &shift{subscription: s, consumer: consumer, ending: intake.Done()}
	var handlers sync.WaitGroup

	s.consuming.Store(true)
	delivery, err := consumer.Next(intake)
	for ; err == nil; delivery, err = consumer.Next(intake) {
		held := delivery
		handlers.Go(func() { shift.handle(work, &held) })
	}
	s.consuming.Store(false)

	if intake.Err() == nil {
		s.log.Warn("consumer lost; its deliveries will come again", "error", err)
		abort() // nothing can be acknowledged any more
	}
	stop()
	handlers.Wait()
	consumer.Close()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

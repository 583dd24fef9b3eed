package bridge

import (
	"context"
	"crypto/rand"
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
	bridge  *Bridge
	log     *slog.Logger
	webhook caller
	scope   string // of its dedup marks

	gate       *gate
	keys       lanes // by order_by
	copies     lanes // by dedup mark
	handedBack handedBack

	consuming atomic.Bool
	unplaced  atomic.Int32 // deliveries that wait for the broker to take a copy or a forward
}

type caller interface {
	Call(context.Context, webhook.Request) webhook.Response
	Close()
}

func newSubscription(b *Bridge, sub *config.Subscription) *subscription {
	log := b.log.With("subscription", sub.Name)
	s := &subscription{
		Subscription: sub,
		bridge:       b,
		log:          log,
		webhook:      webhook.New(sub, log),
		scope:        sub.Topology.Queue,
		gate:         newGate(sub.Pause(), sub.Concurrency, sub.Rate.Pacer(), log),
	}
	if sub.Topology.Broadcast {
		s.scope += ":" + rand.Text() // no replica may hide a message from another
	}
	return s
}

var consumeBackoff = backoff.Doubling{First: 20 * time.Millisecond, Max: time.Second}

// run consumes until intake ends. Calls under way are cut short only when work ends.
// It is the one place that starts a consumer, and only once the last has finished.
func (s *subscription) run(intake, work context.Context) {
	defer s.webhook.Close()
	if s.Paused {
		s.log.Warn("paused by the routes file; its queue goes on filling")
		return
	}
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
		if err != nil {
			s.consuming.Store(false)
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
	// intake ends when nothing new may start. What waits is then handed back.
	intake context.Context
	end    context.CancelFunc
}

// maxHold is how long a delivery may be held before its shift ends. The longest
// call on top of it stays under the broker's consumer timeout of 30 minutes.
// Closing the consumer, unlike a nack, keeps the queue's order.
const maxHold = 18 * time.Minute

// consume gives each delivery a goroutine, so the prefetch bounds their number.
func (s *subscription) consume(intake, work context.Context, consumer Consumer) {
	work, abort := context.WithCancel(work)
	defer abort()
	shift := &shift{subscription: s, consumer: consumer}
	shift.intake, shift.end = context.WithCancel(intake)
	var handlers sync.WaitGroup

	s.consuming.Store(true)
	delivery, err := consumer.Next(shift.intake)
	for ; err == nil; delivery, err = consumer.Next(shift.intake) {
		j := shift.accept(delivery)
		handlers.Go(func() { shift.handle(work, j) })
	}

	lost := shift.intake.Err() == nil
	shift.end()
	if lost {
		s.consuming.Store(false)
		s.log.Warn("consumer lost; its deliveries will come again", "error", err)
		abort() // nothing can be acknowledged any more
	}
	handlers.Wait()
	consumer.Close()
	s.handedBack.prune()
}

package outbound

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/keyqueue"
	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
)

// subscription keeps one consumer on its queue, and owns what its deliveries'
// steps need. An edit or a pause replaces it with another.
type subscription struct {
	// settings may lag behind a reload in Messages and Forward. The decoder has the current ones.
	settings *model.Subscription
	// paused starts as settings.Paused, and then follows the operator.
	paused      bool
	parts       *Parts
	state       *subscriptionState
	reservation reservation
	window      window
	consuming   atomic.Bool
	lastRun     atomic.Pointer[consumerRun]
	refusal     atomic.Pointer[broker.Problem] // why the broker gave it no consumer

	decoder     atomic.Pointer[decoder]
	keyQueues   keyqueue.Queues // by order_by
	responder   *responder
	dedup       *deduplicator
	endpoint    *endpoint
	forwarder   *forwarder
	republisher *republisher
}

// subscriptionState is what a subscription passes on to the one that replaces it.
type subscriptionState struct {
	replicaID   string          // random
	dedupQueues keyqueue.Queues // by dedup key
	handedBack  handedBack
	limiter     *endpointLimiter
	memory      memoryAccount
	starting    atomic.Bool  // it has been there since the start, and has yet to try to consume
	held        atomic.Int64 // deliveries not yet settled
	calls       atomic.Int64 // webhook calls under way
}

func newSubscriptionState(memory *memoryBudget, emit event.Listener) *subscriptionState {
	return &subscriptionState{replicaID: rand.Text(), limiter: newEndpointLimiter(emit), memory: memoryAccount{budget: memory}}
}

func newSubscription(parts Parts, settings *model.Subscription, state *subscriptionState, paused bool, reserved reservation) *subscription {
	parts.Log = parts.Log.With("subscription", settings.Name)
	s := &subscription{settings: settings, paused: paused, parts: &parts, state: state, reservation: reserved}
	s.window = window{prefetch: reserved.prefetch, configured: reserved.prefetch}
	if !settings.Ordered() {
		s.window.prefetch = min(reserved.prefetch, settings.SafePrefetch(parts.Memory))
	}
	s.endpoint = &endpoint{
		parts:     &parts,
		client:    webhook.New(settings, parts.Log),
		limiter:   state.limiter,
		calls:     &state.calls,
		forwardTo: func() *model.Message { return s.decoder.Load().settings.Forward },
		isFull:    func() bool { return s.lastRun.Load().isFull() },
	}
	s.responder = &responder{parts: &parts, endpoint: s.endpoint}
	s.dedup = &deduplicator{parts: &parts, replicaID: state.replicaID, queues: &state.dedupQueues}
	s.republisher = &republisher{parts: &parts}
	s.forwarder = &forwarder{parts: &parts, republisher: s.republisher}
	return s
}

var (
	consumeBackoff = backoff.Doubling{First: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	// refusalBackoff is slower, because each refusal is a line in the broker's log.
	refusalBackoff = backoff.Doubling{First: 20 * time.Millisecond, Max: 3 * time.Second}
)

// run consumes until intake ends. Calls under way then get server.drain to finish,
// and everything else goes back to the queue. It is the one place that starts a
// consumer, and only once the last has finished.
func (s *subscription) run(intake context.Context) {
	defer s.endpoint.client.Close()
	if s.paused {
		s.parts.Log.Warn("paused; its queue goes on filling")
		return
	}
	s.reservation.consumeLock.Lock()
	defer s.reservation.consumeLock.Unlock()
	work, abort := context.WithCancel(context.WithoutCancel(intake))
	var drainTimer sync.WaitGroup
	drainTimer.Go(func() {
		<-intake.Done()
		_ = backoff.Sleep(work, s.parts.Drain)
		abort()
	})
	defer drainTimer.Wait()
	defer abort()

	for waits := 0; intake.Err() == nil; waits++ {
		consumer, err := s.parts.Broker.Consume(s.settings.Topology.Main(), s.window.prefetch)
		s.noteAttempt(err)
		delay := consumeBackoff.Delay(waits)
		if err == nil {
			s.consume(intake, work, consumer)
			waits, delay = 0, consumeBackoff.First
		} else if s.refusal.Load() != nil {
			delay = refusalBackoff.Delay(waits)
		}
		_ = backoff.Sleep(intake, delay)
	}
}

// noteAttempt records what came of an attempt to consume.
func (s *subscription) noteAttempt(err error) {
	var refusal *broker.Problem
	if !errors.Is(err, broker.ErrUnavailable) {
		refusal, _ = errors.AsType[*broker.Problem](err)
	}
	last := s.refusal.Swap(refusal)
	if refusal != nil && (last == nil || last.Reason != refusal.Reason) {
		s.parts.Log.Error("cannot consume; trying again", "error", err)
	}
	s.consuming.Store(err == nil)
	if !errors.Is(err, broker.ErrStarting) {
		s.state.starting.Store(false)
	}
}

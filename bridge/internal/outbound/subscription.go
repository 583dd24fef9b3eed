package outbound

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hopgate/hopgate/bridge/internal/keyqueue"
	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
)

// subscription keeps one consumer on each of its queues, and owns what its deliveries'
// steps need. An edit or a pause replaces it with another.
type subscription struct {
	// settings may lag behind a reload in Messages and Forward. The decoder has the current ones.
	settings    *model.Subscription
	pause       pause
	parts       *Parts
	state       *subscriptionState
	reservation reservation
	readers     []*queueReader // of its own queue, and then of any external one

	decoder     atomic.Pointer[decoder]
	keyQueues   keyqueue.Queues // by order_by
	batchQueues keyqueue.Queues // the same, for the turn to join a batch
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
	losses      atomic.Int64 // see [countLosses]
	starting    atomic.Bool  // it has been there since the start, and has yet to try to consume
	held        atomic.Int64 // deliveries not yet settled
	calls       atomic.Int64 // webhook calls under way
	lastQueued  atomic.Int64 // when the latest delivery came into its queue, in Unix milliseconds
}

func newSubscriptionState(memory *memoryBudget, emit event.Listener) *subscriptionState {
	return &subscriptionState{replicaID: rand.Text(), limiter: newEndpointLimiter(emit), memory: memoryAccount{budget: memory}}
}

func newSubscription(parts Parts, settings *model.Subscription, state *subscriptionState, pause pause, reserved reservation) *subscription {
	parts.Log = parts.Log.With("subscription", settings.Name)
	s := &subscription{settings: settings, pause: pause, parts: &parts, state: state, reservation: reserved}
	start := window{prefetch: reserved.prefetch, configured: reserved.prefetch}
	if !settings.Ordered() {
		start.prefetch = min(reserved.prefetch, settings.SafePrefetch(parts.Memory))
	}
	s.readers = []*queueReader{{sub: s, queue: settings.Topology.Main(), window: start}}
	if settings.Topology.External != nil {
		s.readers = append(s.readers, &queueReader{sub: s, queue: settings.Topology.ExternalQueue(), window: start})
	}
	s.endpoint = &endpoint{
		parts:     &parts,
		client:    webhook.New(settings),
		limiter:   state.limiter,
		calls:     &state.calls,
		forwardTo: func() *model.Message { return s.decoder.Load().settings.Forward },
		isFull:    func() bool { return slices.ContainsFunc(s.readers, (*queueReader).isFull) },
	}
	s.responder = &responder{parts: &parts, endpoint: s.endpoint, render: s.render}
	s.dedup = &deduplicator{parts: &parts, replicaID: state.replicaID, queues: &state.dedupQueues}
	s.republisher = &republisher{parts: &parts}
	s.forwarder = &forwarder{parts: &parts, republisher: s.republisher}
	return s
}

// run consumes until intake ends. Calls under way then get server.drain to finish,
// and everything else goes back to a queue.
func (s *subscription) run(intake context.Context) {
	defer s.endpoint.client.Close()
	if s.pause.holds() {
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

	var reading sync.WaitGroup
	for _, reader := range s.readers {
		reading.Go(func() { reader.run(intake, work) })
	}
	reading.Wait()
}

// presumeConsuming sets what the subscription says of itself until its readers have made an attempt.
func (s *subscription) presumeConsuming(consuming bool) {
	for _, reader := range s.readers {
		reader.consuming.Store(consuming)
	}
}

func (s *subscription) isConsuming() bool {
	return !slices.ContainsFunc(s.readers, func(q *queueReader) bool { return !q.consuming.Load() })
}

package outbound

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/store/dedup"
)

// Parts are what subscriptions work with. No reload changes them.
type Parts struct {
	Service model.Name
	Drain   time.Duration // how long calls may go on after a stop
	MaxHold time.Duration // see [model.MaxHold]
	Memory  model.Size
	Dedup   model.Dedup

	Broker  broker.Broker
	Store   dedup.Store // nil for none
	Inbound Inbound
	Emit    event.Listener
	Log     *slog.Logger
	Tracer  spans.Tracer
}

// Set is a replica's subscriptions.
type Set struct {
	parts  Parts
	memory memoryBudget
	// wanted is what should be running. The map is never changed, only replaced.
	wanted  atomic.Pointer[map[model.Name]*subscription]
	changed chan struct{} // wakes Run

	mu          sync.Mutex // held to replace wanted, and to use the maps below
	queues      map[string]*queueUse
	fleetPaused map[string]bool // by the queue's name in the routes
}

// NewSet returns the routes' subscriptions, which start when [Set.Run] does.
func NewSet(routes *model.Routes, parts Parts) *Set {
	set := &Set{parts: parts, changed: make(chan struct{}, 1), queues: map[string]*queueUse{}, fleetPaused: map[string]bool{}}
	set.memory.size = int64(parts.Memory)
	set.wanted.Store(&map[model.Name]*subscription{})
	set.Swap(routes)
	for _, sub := range set.current() {
		sub.presumeConsuming(false)
		sub.state.starting.Store(!sub.pause.holds())
	}
	return set
}

func (set *Set) current() map[model.Name]*subscription { return *set.wanted.Load() }

// Swap puts other routes in force. A subscription that delivers as before goes on
// uninterrupted, with the new messages and keys. The topology must be in place.
func (set *Set) Swap(routes *model.Routes) {
	set.mu.Lock()
	defer set.mu.Unlock()
	next := map[model.Name]*subscription{}
	for name, settings := range routes.Subscriptions {
		sub := set.current()[name]
		wanted := pause{here: settings.Paused, fleet: set.fleetPaused[string(settings.Queue.Name)]}
		switch {
		case sub == nil:
			sub = set.build(settings, newSubscriptionState(&set.memory, set.parts.Emit), wanted)
		case settings.Paused != sub.settings.Paused:
			sub = set.successor(sub, settings, wanted)
		case !sub.settings.SameDelivery(settings):
			wanted.here = sub.pause.here
			sub = set.successor(sub, settings, wanted)
		}
		sub.decoder.Store(nextDecoder(sub.decoder.Load(), routes, settings))
		next[name] = sub
	}
	set.memory.subscriptions.Store(int64(len(next)))
	set.install(next)
}

func (set *Set) successor(old *subscription, settings *model.Subscription, pause pause) *subscription {
	sub := set.build(settings, old.state, pause)
	sub.decoder.Store(old.decoder.Load())
	return sub
}

func (set *Set) build(settings *model.Subscription, state *subscriptionState, pause pause) *subscription {
	queue := settings.Topology.Queue
	if set.queues[queue] == nil {
		set.queues[queue] = &queueUse{}
	}
	reserved := set.queues[queue].reserve(settings)
	if reserved.prefetch > settings.Prefetch {
		set.parts.Log.Warn("lowering an ordered subscription's prefetch needs a restart", "subscription", settings.Name, "prefetch", reserved.prefetch)
	}
	sub := newSubscription(set.parts, settings, state, pause, reserved)
	sub.presumeConsuming(true) // until it fails to, so that a reload does not make the replica unready for a moment
	return sub
}

func (set *Set) install(next map[model.Name]*subscription) {
	set.wanted.Store(&next)
	backoff.Wake(set.changed)
}

// Run starts and stops subscriptions as the set changes. When ctx ends, it stops
// them all and waits for them.
func (set *Set) Run(ctx context.Context) {
	var all sync.WaitGroup
	defer all.Wait()
	running := map[*subscription]context.CancelFunc{}
	for {
		wanted := set.current()
		for sub, stop := range running {
			if wanted[sub.settings.Name] != sub {
				stop()
				delete(running, sub)
			}
		}
		for _, sub := range wanted {
			if running[sub] == nil {
				sub.state.limiter.configure(sub.settings) // not before its predecessor has stopped, which would call under the new limits
				var intake context.Context
				intake, running[sub] = context.WithCancel(ctx)
				all.Go(func() { sub.run(intake) })
			}
		}
		select {
		case <-set.changed:
		case <-ctx.Done():
			return
		}
	}
}

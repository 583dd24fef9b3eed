package amqp

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// upkeep is what is known of the topology on the broker. It outlives connections.
type upkeep struct {
	log     *slog.Logger
	routing atomic.Pointer[routing] // follows the fields below
	wake    chan struct{}           // has the session check the exchanges, and look for new keepers
	repairs atomic.Int64

	mu           sync.Mutex // also guards the keepers' findings
	routes       *model.Routes
	plan         topology.Plan
	exchanges    map[string]error // each one's last verdict; it lacks those that are unchecked
	doubted      map[string]error // the verdicts from before a reconnect, which tell a lost exchange from a new one
	doubts       int              // grows when every exchange is doubted, which voids a check under way
	ages         map[string]error // see [broker.Problems]
	keepers      map[string]*keeper
	starting     []string        // the queues that awaitChecks still waits for
	pendingTrims []topology.Plan // older plans whose dropped bindings are still on the broker
	// orderedPrefetch is the largest that each queue has had while its order matters.
	orderedPrefetch map[string]int
}

func newUpkeep(routes *model.Routes, log *slog.Logger) *upkeep {
	u := &upkeep{
		log: log, wake: make(chan struct{}, 1),
		exchanges: map[string]error{}, doubted: map[string]error{}, ages: map[string]error{}, orderedPrefetch: map[string]int{},
	}
	u.install(routes, findings{})
	return u
}

// change runs edit under the lock, and then renews the routing.
func (u *upkeep) change(edit func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	edit()
	u.starting = slices.DeleteFunc(u.starting, func(queue string) bool {
		k := u.keepers[queue]
		return k == nil || k.checked || k.silence != nil
	})
	u.routing.Store(newRouting(u))
}

// awaitChecks keeps the replica unready until the check that is under way has ended for each
// subscription. It is only for the start, so that one slow queue cannot take a replica out of service.
func (u *upkeep) awaitChecks() {
	u.change(func() { u.starting = slices.Sorted(maps.Keys(u.keepers)) })
}

func (u *upkeep) snapshot() (topology.Plan, []*keeper) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.plan, slices.Collect(maps.Values(u.keepers))
}

func (u *upkeep) routesInForce() *model.Routes {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.routes
}

// keeperOf returns nil for a queue that the routes do not have.
func (u *upkeep) keeperOf(queue string) *keeper {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.keepers[queue]
}

// notePrefetches remembers those of the ordered subscriptions, for probePrefetch.
func (u *upkeep) notePrefetches(routes *model.Routes) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, sub := range routes.Subscriptions {
		if queue := sub.Topology.Queue; sub.Ordered() {
			u.orderedPrefetch[queue] = max(u.orderedPrefetch[queue], sub.Prefetch)
		}
	}
}

// probePrefetch is never less than an ordered consumer's, because a quorum queue reorders
// what a smaller consumer takes over and hands back.
func (u *upkeep) probePrefetch(queue string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return max(1, u.orderedPrefetch[queue])
}

func (u *upkeep) findingsOf(k *keeper) keeperFindings {
	u.mu.Lock()
	defer u.mu.Unlock()
	return k.keeperFindings
}

// doubtBroadcasts holds back the messages of the broadcast subscriptions until each has been checked again.
func (u *upkeep) doubtBroadcasts() {
	u.change(func() {
		for _, k := range u.keepers {
			if k.topology.Broadcast {
				k.doubt()
			}
		}
	})
}

// doubtAll is for a new connection, behind which the broker may have lost anything. A ladder
// that was whole goes on taking messages while it is checked. A gap in it loses none, and its
// check is a hundred and fifty calls, which take half a minute in a cluster that is recovering.
func (u *upkeep) doubtAll() {
	u.change(func() {
		maps.Copy(u.doubted, u.exchanges)
		clear(u.exchanges)
		u.doubts++
		for _, k := range u.keepers {
			if k.ladder == nil || !k.bound {
				k.doubt()
			}
			backoff.Wake(k.wake)
		}
	})
	backoff.Wake(u.wake)
}

// noteDamage has a subscription repaired, after a sign that its queue or a binding has gone.
func (u *upkeep) noteDamage(queue, sign string) {
	u.change(func() {
		if k := u.keepers[queue]; k != nil {
			k.damage = sign
			k.doubt()
		}
	})
}

func (u *upkeep) wakeAll() {
	_, keepers := u.snapshot()
	backoff.Wake(u.wake)
	for _, k := range keepers {
		backoff.Wake(k.wake)
	}
}

// repaired logs and counts a repair.
func (u *upkeep) repaired(damage string, attributes ...any) {
	u.repairs.Add(1)
	u.log.Warn("repaired the topology", append([]any{"damage", damage}, attributes...)...)
}

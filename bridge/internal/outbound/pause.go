package outbound

import (
	"maps"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

// pause is what keeps a subscription from taking messages.
type pause struct {
	here  bool // starts as the file's "paused", and then follows this replica's operator
	fleet bool
}

func (p pause) holds() bool { return p.here || p.fleet }

func (s *subscription) pausedBy() (by []status.PausedBy) {
	switch {
	case s.pause.here && s.settings.Paused:
		by = append(by, status.ByFile)
	case s.pause.here:
		by = append(by, status.ByReplica)
	}
	if s.pause.fleet {
		by = append(by, status.ByFleet)
	}
	return by
}

// SetPaused stops or starts a subscription on this replica, and returns what then holds it.
// It cannot undo a pause of the fleet.
func (set *Set) SetPaused(name model.Name, paused bool) (by []status.PausedBy, found bool) {
	set.mu.Lock()
	defer set.mu.Unlock()
	sub := set.current()[name]
	if sub == nil {
		return nil, false
	}
	if !paused {
		sub.state.losses.Store(0)
	}
	return set.changePause(sub, pause{here: paused, fleet: sub.pause.fleet}).pausedBy(), true
}

// SetFleetPaused stops or starts whichever subscription has a queue, now or after a reload.
// A resume also ends an operator's pause of this replica, but not that of the routes file.
func (set *Set) SetFleetPaused(queue string, paused bool) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.fleetPaused[queue] = paused
	for _, sub := range set.current() {
		switch {
		case string(sub.settings.Queue.Name) != queue:
		case paused:
			set.changePause(sub, pause{here: sub.pause.here, fleet: true})
		default:
			sub.state.losses.Store(0)
			set.changePause(sub, pause{here: sub.pause.here && sub.settings.Paused})
		}
	}
}

// changePause needs mu to be held.
func (set *Set) changePause(sub *subscription, pause pause) *subscription {
	if sub.pause != pause {
		sub = set.successor(sub, sub.settings, pause)
		next := maps.Clone(set.current())
		next[sub.settings.Name] = sub
		set.install(next)
	}
	return sub
}

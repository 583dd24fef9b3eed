package bridge

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
)

// handedBack remembers the progress of deliveries that went back to the queue,
// so that they go on where they were if this replica gets them again.
type handedBack struct {
	mu   sync.Mutex
	jobs map[identity][]remembered // several, where messages without an id are alike
}

// identity goes by what the broker has, which may be no id at all.
type identity struct {
	id, replayed string
	body         uint64
}

type remembered struct {
	progress
	id string
	at time.Time
}

var bodySeed = maphash.MakeSeed()

func (j *job) identity() identity {
	return identity{j.brokerID, j.Headers.Get(wire.HeaderReplayedAt), maphash.Bytes(bodySeed, j.Body)}
}

func (h *handedBack) remember(j *job) {
	if j.firstFailed.IsZero() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.jobs == nil {
		h.jobs = map[identity][]remembered{}
	}
	key := j.identity()
	h.jobs[key] = append(h.jobs[key], remembered{j.progress, j.ID, time.Now()})
}

func (h *handedBack) restore(j *job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.jobs) == 0 {
		return
	}
	key := j.identity()
	alike := h.jobs[key]
	if len(alike) == 0 {
		return
	}
	if h.jobs[key] = alike[1:]; len(alike) == 1 {
		delete(h.jobs, key)
	}
	if earlier := alike[0]; !earlier.stale() && earlier.attempts >= j.attempts {
		j.progress, j.ID = earlier.progress, earlier.id
	}
}

// stale reports whether another replica must have settled the message by now.
func (r remembered) stale() bool { return time.Since(r.at) > 4*maxHold }

func (h *handedBack) prune() {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.jobs, func(_ identity, alike []remembered) bool { return alike[len(alike)-1].stale() })
}

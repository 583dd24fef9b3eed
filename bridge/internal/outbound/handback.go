package outbound

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// handedBack remembers the progress of deliveries that went back to the queue,
// so that they go on where they were if this replica gets them again.
type handedBack struct {
	mu         sync.Mutex
	byIdentity map[identity][]remembered // several, where messages without an id are alike
}

// identity recognises a message by what the broker has of it, which may include no id.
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

func (d *delivery) identity() identity {
	return identity{d.brokerID, d.Headers.Get(wire.HeaderReplayedAt), maphash.Bytes(bodySeed, d.Body)}
}

func (h *handedBack) remember(d *delivery) {
	if d.firstFailed.IsZero() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byIdentity == nil {
		h.byIdentity = map[identity][]remembered{}
	}
	key := d.identity()
	h.byIdentity[key] = append(h.byIdentity[key], remembered{d.progress, d.ID, time.Now()})
}

func (h *handedBack) restore(d *delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.byIdentity) == 0 {
		return
	}
	key := d.identity()
	alike := h.byIdentity[key]
	if len(alike) == 0 {
		return
	}
	h.byIdentity[key] = alike[1:]
	if len(alike) == 1 {
		delete(h.byIdentity, key)
	}
	if earlier := alike[0]; !earlier.stale() && earlier.attempts >= d.attempts {
		d.progress, d.ID = earlier.progress, earlier.id
	}
}

// stale reports whether another replica must have settled the message by now.
func (r remembered) stale() bool { return time.Since(r.at) > 4*model.MaxHold }

func (h *handedBack) prune() {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.byIdentity, func(_ identity, alike []remembered) bool { return alike[len(alike)-1].stale() })
}

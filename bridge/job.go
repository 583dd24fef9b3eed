package bridge

import (
	"cmp"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/field"
	"github.com/hopgate/hopgate/internal/frame"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
)

// job is one delivery on its way to being settled.
type job struct {
	Delivery
	progress
	brokerID string  // the id that it came with, if any
	in       *opened // nil if there is a fault
	fault    *openFault
	turn     *turn // in the line of its key; nil if it is unordered
}

// progress is how far the attempts have come. For those made in process, the broker does not know.
type progress struct {
	attempts    int
	firstFailed time.Time
	notBefore   time.Time
}

// accept runs in queue order, and so gives each key's line that order.
func (s *shift) accept(delivery Delivery) *job {
	j := &job{Delivery: delivery, brokerID: cmp.Or(delivery.ID, delivery.Headers.Get(wire.HeaderMessageID))}
	j.attempts = j.Attempts()
	s.handedBack.restore(j)
	ensureID(&j.Message)
	if s.held.Add(1); j.Redelivered {
		s.tally.Add(status.Redeliveries)
	}
	j.in, j.fault = s.reader.Load().open(&j.Message)
	// Without a tier to wait in, it waits here, where it also keeps its place.
	for !s.Policy.UsesTiers() && s.isAhead(j) && backoff.Sleep(s.intake.Done(), 200*time.Millisecond) {
		j.in, j.fault = s.reader.Load().open(&j.Message)
	}
	if j.in != nil && s.Ordered() {
		if key := s.orderKey(j.in); key != "" {
			j.turn = s.keys.join(key)
		}
	}
	return j
}

// isAhead reports whether a message may come from a replica with newer routes,
// and so may open here once these have caught up.
func (s *subscription) isAhead(j *job) bool {
	if j.fault == nil || j.ReplyTo != "" || j.AppID != string(s.bridge.routes.Service) || time.Since(j.Timestamp).Abs() > config.Skew {
		return false
	}
	kind := knownKind{wireType: j.Type}
	if j.fault.code == string(frame.ErrUnknownKID) {
		kind.kid = cmp.Or(j.Headers.Get(wire.HeaderKID), "?")
	} else if j.fault != unknownMessage {
		return false
	}
	_, dropped := s.known.Load(kind)
	return !dropped
}

// knownKind is a message type, alone or with a key, that a subscription has had at some time.
type knownKind struct{ wireType, kid string }

func (r *record) learn(routes *config.Routes, sub *config.Subscription) {
	for _, message := range sub.Messages {
		for _, kid := range append(routes.KIDs(message), "") {
			r.known.Store(knownKind{string(message.Type), string(kid)}, true)
		}
	}
}

func (s *subscription) orderKey(in *opened) string {
	if s.OrderBy == nil {
		return "all"
	}
	if s.OrderBy.Field == nil {
		return in.CorrelationID
	}
	key, _ := s.OrderBy.Field.Read(field.Source{Body: in.Body, Header: webhookHeader(in)}) // without its key, a message is unordered
	return key
}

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

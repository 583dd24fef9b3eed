package bridge

import (
	"cmp"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/frame"
	"github.com/hopgate/hopgate/internal/wire"
)

// openOrWait lets a message from a replica with newer routes wait here, where it
// also keeps its place, unless there is a tier for it to wait in.
func (s *shift) openOrWait(j *job) {
	for {
		j.in, j.fault = s.reader.Load().open(&j.Message)
		if s.Policy.UsesTiers() || !s.isAhead(j) || !backoff.Sleep(s.intake.Done(), 200*time.Millisecond) {
			return
		}
	}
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

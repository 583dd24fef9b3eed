package bridge

import (
	"context"

	"github.com/hopgate/hopgate/internal/dedup"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// once delivers a message unless its webhook has taken it before, and marks it
// before it is acknowledged. A second copy waits for the outcome of the first.
func (s *shift) once(ctx context.Context, in *opened, deliver func(context.Context, *opened) verdict) verdict {
	if !s.Idempotency {
		return deliver(ctx, in)
	}
	// Other programs may give one id to several kinds of message.
	key := s.bridge.storeKey("delivered", s.Topology.Queue, string(in.message.Name), in.webhookID())
	turn := s.copies.join(key)
	defer turn.leave()
	if !turn.wait(s.ending) {
		return handBack
	}
	if mark, err := s.bridge.store.Get(ctx, key); err == nil && mark != "" {
		return skip("duplicate")
	}
	v := deliver(ctx, in)
	if v.Action == policies.Ack && s.bridge.store.Put(context.WithoutCancel(ctx), dedup.Entry{Key: key, Value: "1"}) != nil {
		return deadLetter(wire.HandlerException, "DEDUP_MARK", v.attempts)
	}
	return v
}

package fleet

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"

	"github.com/hopgate/hopgate/internal/broker"
)

// contact holds why each of the fleet's streams cannot be used, or nil.
type contact struct {
	log *slog.Logger

	mu                 sync.Mutex
	pauses, heartbeats error
	saidAlone          bool
}

// note sets one of the two errors. It logs only a refusal, and that once, since the gateway's other connections tell of an outage.
func (c *contact) note(stream *error, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*stream = err
	switch {
	case !c.saidAlone && errors.Is(err, broker.ErrRefused):
		c.saidAlone = true
		c.log.Warn("this replica works alone, so it may miss the state of the others and the pauses of the fleet", "reason", err)
	case c.saidAlone && c.pauses == nil && c.heartbeats == nil:
		c.saidAlone = false
		c.log.Info("this replica is in touch with its fleet")
	}
}

func (c *contact) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.pauses, c.heartbeats)
}

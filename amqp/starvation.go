package amqp

import (
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
)

const starvationInterval = 5 * time.Second

// watchConsumers replaces each consumer that has room and a backlog, and yet gets nothing.
// If the fault is with their connection, it ends the session.
func (s *session) watchConsumers() {
	for backoff.Sleep(s.ctx, starvationInterval) == nil {
		var suspects []*consumer
		for _, c := range s.openConsumers() {
			c.noteIfBusy()
			if c.isIdle() && s.hasBacklog(c) {
				suspects = append(suspects, c)
			}
		}
		if len(suspects) == 0 {
			continue
		}
		s.endIfNotRead()
		_ = backoff.Sleep(s.ctx, time.Second) // the backlog may have been on its way
		for _, c := range suspects {
			if c.external && !c.isSilent() {
				s.keepExternal(c.keeper) // a new consumer would not mend a queue that is down
			}
			c.noteIfBusy()
			if c.isIdle() && !c.isSilent() && s.hasBacklog(c) {
				c.replaceStarved()
			}
		}
	}
}

// endIfNotRead ends the session if a channel does not open.
func (s *session) endIfNotRead() {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if channel, err := s.consuming.Channel(); err == nil {
			channel.Close()
		}
	}()
	if s.consuming.stalls(answered, s.broker.config.DialTimeout) {
		s.end(errNotRead)
		s.consuming.abort() // a session that had already ended gracefully still has its connection
	}
	<-answered
}

// hasBacklog reports whether messages wait that should come to this consumer.
func (s *session) hasBacklog(c *consumer) bool {
	if c.exclusive {
		return false // it is on the consumer's own node, and no other connection may ask
	}
	state := s.countsOf(c.queue)
	return state.Messages > 0 && (!c.Standby() || state.Consumers == 0)
}

func (c *consumer) replaceStarved() {
	c.keeper.starved.Add(1)
	c.end(gracefully(fmt.Errorf("queue %q has a backlog, and sends it nothing", c.queue)))
}

package inbound

import (
	"context"
	"maps"
	"time"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// isHeldUp reports whether what other messages have met says that a try would be in vain. It may publish a probe.
func (l *lane) isHeldUp(ctx context.Context, routes *model.Routes, d *due) bool {
	if l.stalls.covers(d.released.RoutingKey, d.overdue.Code == "", time.Now()) {
		d.overdue.Code = codeUnconfirmed
		return true
	}
	if d.overdue.Code != codeRejected || d.released.Exchange == "" {
		return false
	}
	isHeldUp := false
	for _, queue := range routes.QueuesOf(d.message, d.released) {
		probed := l.probe(ctx, queue, d.released) // which may have taken the last of the room
		isHeldUp = isHeldUp || probed || l.room[queue].wasFull
	}
	return isHeldUp
}

// roomProbe is what came of sending one message to a queue alone.
type roomProbe struct {
	wasFull bool
	at      time.Time
}

// suspectFull follows a rejection, which does not say whose it is.
func (l *lane) suspectFull(queues []string) {
	for _, queue := range queues {
		l.room[queue] = roomProbe{true, time.Now()}
	}
}

// probe finds out whether a queue is full, unless that is known. Each try at the exchange gives the other
// queues a copy, so one message goes to this queue alone, once a second, and the rest wait for its answer.
func (l *lane) probe(ctx context.Context, queue string, m *wire.Message) (probed bool) {
	if last, isKnown := l.room[queue]; isKnown && (!last.wasFull || time.Since(last.at) < time.Second) {
		return false
	}
	err := l.broker.Publish(ctx, m.CopyFor(queue))[0]
	l.room[queue] = roomProbe{isRejected(err), time.Now()}
	return true
}

// stalls remembers the routing keys whose confirms have not come. Waiting for more of
// those would fill the prefetch that all lanes share.
type stalls struct {
	untilByKey map[string]time.Time
	// until is set if further keys stall meanwhile, since there may be one for each message.
	until time.Time
}

func (s *stalls) note(keys []string, now time.Time, lasting time.Duration) {
	if len(keys) == 0 {
		return
	}
	maps.DeleteFunc(s.untilByKey, func(_ string, until time.Time) bool { return !now.Before(until) })
	if len(s.untilByKey) > 0 {
		s.until = now.Add(lasting)
	} else {
		s.untilByKey = map[string]time.Time{}
	}
	for _, key := range keys {
		s.untilByKey[key] = now.Add(lasting)
	}
}

// covers spares a message with another key only its first try, so that no stall can starve it.
func (s *stalls) covers(key string, isFirstTry bool, now time.Time) bool {
	return now.Before(s.untilByKey[key]) || isFirstTry && now.Before(s.until)
}

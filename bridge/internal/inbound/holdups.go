package inbound

import (
	"context"
	"maps"
	"time"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// holdBack keeps a message from a try that is too early, or that what other messages have met shows to be in vain.
func (l *lane) holdBack(ctx context.Context, routes *model.Routes, d *due, now time.Time) (held bool) {
	switch {
	case d.mustWait(now):
		return true
	case l.stalls.covers(d.released.RoutingKey, d.overdue.Code == "", time.Now()):
		d.overdue.Code = codeUnconfirmed
		return true
	case d.overdue.Code != codeRejected || d.released.Exchange == "":
		return false
	}
	for _, queue := range routes.QueuesOf(d.message, d.released) {
		tested := l.testRoom(ctx, queue, d.released) // which may have taken the last of the room
		held = held || tested || l.room[queue].wasFull
	}
	return held
}

// roomTest is what came of sending one message to a queue alone.
type roomTest struct {
	wasFull bool
	at      time.Time
}

// suspectFull marks each queue as full, since a rejection does not say which one refused.
func (l *lane) suspectFull(queues []string) {
	for _, queue := range queues {
		l.room[queue] = roomTest{true, time.Now()}
	}
}

// testRoom finds out whether a queue is full, unless that is known. Each try at the exchange gives the other
// queues a copy, so one message goes to this queue alone, once a second, and the rest wait for its answer.
func (l *lane) testRoom(ctx context.Context, queue string, m *wire.Message) (tested bool) {
	if last, isKnown := l.room[queue]; isKnown && (!last.wasFull || time.Since(last.at) < time.Second) {
		return false
	}
	err := l.broker.Publish(ctx, m.CopyFor(queue))[0]
	l.room[queue] = roomTest{isRejected(err), time.Now()}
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

// covers reports whether a message should skip this try. One whose own key has stalled always does.
// One with another key skips only its first try, so that it cannot be put off for ever.
func (s *stalls) covers(key string, isFirstTry bool, now time.Time) bool {
	return now.Before(s.untilByKey[key]) || isFirstTry && now.Before(s.until)
}

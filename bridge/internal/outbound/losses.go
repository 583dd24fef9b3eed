package outbound

import (
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
)

// A message that breaks the connection does so each time it comes, and each time costs every
// message that came with it a delivery. So the losses of an external queue's consumer are counted.
const (
	singlyAfter = 3 // losses, from which the queue is read one message at a time
	brokenAfter = 6 // losses, from which it is not read until an operator resumes it
	// forgetLossesAfter is how long a consumer must last for earlier losses to be forgotten.
	forgetLossesAfter = 30 * time.Second
)

// runEnd is how a consumer of an external queue has ended.
type runEnd struct {
	lasted     time.Duration
	dropped    bool // with [broker.ErrDropped]
	progressed bool // it has settled some messages
	// returns is set if it could not move a message. It is the broker's count, and so includes other replicas' failures.
	returns int64
}

// countLosses returns the count of losses after one more run.
func countLosses(before int64, end runEnd) int64 {
	if end.returns > 0 {
		return max(before+1, end.returns)
	}
	if end.lasted >= forgetLossesAfter {
		before = 0
	}
	switch {
	case end.dropped && end.progressed: // so no one message keeps breaking it
		return min(before+1, singlyAfter)
	case end.dropped:
		return before + 1
	}
	return before
}

func (q *queueReader) noteEnd(end runEnd) {
	if !q.queue.IsExternal() {
		return
	}
	losses := &q.sub.state.losses
	before := losses.Load()
	after := countLosses(before, end)
	losses.CompareAndSwap(before, after) // unless an operator has just resumed it
	if before < singlyAfter && after >= singlyAfter {
		q.sub.parts.Log.Warn("reading one message at a time, since messages keep going back to the external queue", "queue", q.queue.Name)
	}
}

// nextPrefetch returns the prefetch of the next consumer, or why there must be none.
func (q *queueReader) nextPrefetch() (int, error) {
	switch losses := q.sub.state.losses.Load(); {
	case !q.queue.IsExternal() || losses < singlyAfter:
		return q.window.prefetch, nil
	case losses < brokenAfter:
		return 1, nil
	}
	return 0, &broker.Problem{
		Reason: fmt.Sprintf("its messages have gone back to external queue %q %d times in a row, and more could use up that queue's delivery limit", q.queue.Name, brokenAfter),
		Remedy: fmt.Sprintf(`look at the queue's first message and at the gateway's log, and then resume the subscription with "POST /api/subscriptions/%s/resume"`, q.sub.settings.Name),
	}
}

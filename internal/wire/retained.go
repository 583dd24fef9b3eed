package wire

import (
	"cmp"
	"time"
)

// headerPublishedAt is the timestamp of a retained message, with the fraction of a second that AMQP drops.
const headerPublishedAt = "hopgate-published-at"

// MarkRetained lets a replay put the message in order with those of other streams.
func (m *Message) MarkRetained() {
	m.Headers[headerPublishedAt] = m.Timestamp.UTC().Format(time.RFC3339Nano)
}

// RetainedAt is about when the message reached its exchange, or zero if it does not say.
func (m *Message) RetainedAt() time.Time {
	return cmp.Or(m.DeliverAt(), m.Headers.Time(headerPublishedAt), m.Timestamp)
}

// RetainedCopy returns a message of a stream addressed directly to a queue. It counts as due now, so that
// its age is not taken for latency. It has no priority, with which it could overtake earlier ones.
func (m *Message) RetainedCopy(queue string, now time.Time) *Message {
	replay := m.ReplayCopy(queue, now)
	replay.Priority = 0
	replay.SetDeliverAt(now)
	return replay
}

package wire

import (
	"encoding/json"
	"strings"
	"time"
)

// The headers of a delayed message. It keeps only the first once it has been released.
const (
	HeaderDeliverAt = "hopgate-deliver-at"
	headerDelayed   = "hopgate-delayed" // holds delayFormat
	headerPriority  = "hopgate-priority"
	headerOverdue   = "hopgate-overdue"
)

// delayFormat is the version of those headers.
const delayFormat = "1"

// SetDeliverAt makes the message a delayed one. The time is cut to milliseconds.
func (m *Message) SetDeliverAt(at time.Time) {
	m.Headers[HeaderDeliverAt] = at.UTC().Format(timeFormat)
}

// IsDelayed reports whether the message has a time to be delivered at.
func (m *Message) IsDelayed() bool { return m.Headers[HeaderDeliverAt] != nil }

// DeliverAt is zero for a message that has not been delayed.
func (m *Message) DeliverAt() time.Time { return m.Headers.Time(HeaderDeliverAt) }

// WaitingCopy returns a delayed message as it enters a ladder. It has no expiration, which would cut its
// wait short, and no priority, with which it would move to the head of a rung and hold up those that are due.
func (m *Message) WaitingCopy(exchange, key string) *Message {
	waiting := m.addressedCopy(exchange, m.Headers.without(isBrokerHistory))
	waiting.RoutingKey, waiting.Priority, waiting.Transient, waiting.isCopy = key, 0, false, m.isCopy
	waiting.Headers[headerDelayed] = delayFormat
	if m.Priority > 0 {
		waiting.Headers[headerPriority] = int64(m.Priority)
	}
	return waiting
}

// LadderGrowth is at least the number of bytes that the broker adds to the headers on the message's way down a ladder.
func (m *Message) LadderGrowth() int {
	if m.Headers[headerDelayed] == nil {
		return 0
	}
	const perRung = 170 // in x-death, besides two names and the key
	return strings.Count(m.RoutingKey, "1") * (perRung + 2*len(m.Exchange) + len(m.RoutingKey))
}

// ReleasedCopy undoes [Message.WaitingCopy]. It returns nil for a message in a format that it does not know.
func (m *Message) ReleasedCopy() *Message {
	if m.Headers[headerDelayed] != delayFormat {
		return nil
	}
	released := m.addressedCopy("", m.Headers.without(isBrokerHistory))
	released.Exchange, released.RoutingKey = m.Origin()
	released.Priority = uint8(m.Headers.count(headerPriority))
	for _, name := range []string{headerDelayed, headerPriority, headerOverdue, HeaderExchange, HeaderRoutingKey} {
		delete(released.Headers, name)
	}
	return released
}

// Overdue says why a delayed message was not published at its time, and what the next try needs to know.
type Overdue struct {
	Code      string    `json:"code"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Copies counts the failed tries that may have given it to some of its queues.
	Copies int `json:"copies,omitempty"`
}

// Overdue is zero for a message that is not overdue.
func (m *Message) Overdue() (overdue Overdue) {
	if text := m.Headers.Get(headerOverdue); text != "" {
		_ = json.Unmarshal([]byte(text), &overdue) // on an error, it is tried afresh
	}
	return overdue
}

// OverdueCopy returns a message of a ladder as it enters another, in whatever format it has.
func (m *Message) OverdueCopy(exchange, key string, overdue Overdue) *Message {
	kept := m.addressedCopy(exchange, m.Headers.without(isBrokerHistory))
	text, _ := json.Marshal(overdue) // strings and a near time cannot fail
	kept.RoutingKey, kept.Headers[headerOverdue] = key, string(text)
	return kept
}

package wire

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

// Cause is the kind of failure that made a dead letter.
type Cause string

// The causes that D2 defines.
const (
	HandlerResultFailure Cause = "HANDLER_RESULT_FAILURE"
	HandlerException     Cause = "HANDLER_EXCEPTION"
	RetriesExhausted     Cause = "RETRIES_EXHAUSTED"
	DecryptFailure       Cause = "DECRYPT_FAILURE"
	DeserializeFailure   Cause = "DESERIALIZE_FAILURE"
)

// Failure is the value of x-d2-failure-reason, in D2's order of fields.
type Failure struct {
	Cause    Cause  `json:"cause"`
	Code     string `json:"errorCode"`
	Attempts int    `json:"attemptCount"`
	TraceID  string `json:"traceId,omitempty"`
	NackedBy string `json:"nackedBy,omitempty"`
}

func (f Failure) String() string {
	reason, _ := json.Marshal(f) // strings and an int cannot fail
	return string(reason)
}

// Failure reads the reason on a dead letter or a failed reply. It is zero if there is none.
func (m *Message) Failure() (failure Failure) {
	_ = json.Unmarshal([]byte(m.Headers.Get(HeaderFailureReason)), &failure) // on an error, the fields that did parse are used
	return failure
}

// RetryCopy returns the message as it goes to a retry tier, to wait no longer than wait. code is that of its failure.
func (m *Message) RetryCopy(tier string, wait time.Duration, attempts int, code string, failed time.Time) *Message {
	retry := m.failedCopy(tier, attempts, failed, failed)
	retry.Headers.Set(HeaderRetryCode, code)
	return retry.waiting(wait)
}

// PostponedCopy is a [Message.RetryCopy] of a message that has not been tried, and so has not failed.
func (m *Message) PostponedCopy(tier string, wait time.Duration, attempts int) *Message {
	return m.MovedCopy(tier, attempts).waiting(wait)
}

func (m *Message) waiting(wait time.Duration) *Message {
	m.Expiration = max(wait, time.Millisecond)
	m.Headers.Set(HeaderRetryAt, time.Now().Add(wait).UTC().Format(timeFormat))
	return m
}

// MovedCopy returns a message of an external queue as it goes to the subscription's own.
func (m *Message) MovedCopy(exchange string, attempts int) *Message {
	moved := m.addressedCopy(exchange, m.Headers.without(isBrokerHistory))
	moved.Headers[HeaderAttempts] = int64(attempts)
	return moved
}

// HastenedCopy returns a message of a retry tier as it goes to the subscription's queue, ahead of its time.
func (m *Message) HastenedCopy(exchange string, attempts int) *Message {
	hastened := m.MovedCopy(exchange, attempts)
	hastened.Headers.Set(HeaderRetryAt, time.Now().UTC().Format(timeFormat))
	return hastened
}

// RenewedCopy returns a dead letter as it is, but without the broker's count of its deliveries.
func (m *Message) RenewedCopy(exchange, look string) *Message {
	renewed := m.addressedCopy(exchange, m.Headers.without(isDeliveryState))
	renewed.Headers[HeaderRenewedBy] = look
	return renewed
}

// DeadCopy returns the message as it goes to a dead-letter exchange.
func (m *Message) DeadCopy(exchange string, failure Failure, firstFailed, now time.Time) *Message {
	dead := m.failedCopy(exchange, failure.Attempts, firstFailed, now)
	dead.Headers[HeaderFailureReason] = failure.String()
	return dead
}

// ExpiredCopy returns the message as a broker dead-letters it when it expires in a queue.
func (m *Message) ExpiredCopy(queue string, now time.Time) Message {
	expired := m.addressedCopy("", m.Headers.without(isBrokerHistory))
	expired.Headers[headerDeath] = []any{Headers{"queue": queue, "reason": "expired", "count": int64(1), "time": now}}
	return *expired
}

// ReplayCopy returns a dead letter addressed directly to its queue, with its attempts reset.
func (m *Message) ReplayCopy(queue string, now time.Time) *Message {
	replay := m.failedCopy("", 0, now, now)
	replay.RoutingKey = queue
	replay.Headers.Set(HeaderReplayedAt, now.UTC().Format(timeFormat))
	for _, name := range []string{HeaderAttempts, HeaderFirstFailedAt, HeaderFailedAt, HeaderUnreadable, HeaderRenewedBy} {
		delete(replay.Headers, name)
	}
	return replay
}

const timeFormat = "2006-01-02T15:04:05.000Z"

func (m *Message) failedCopy(exchange string, attempts int, firstFailed, now time.Time) *Message {
	failed := m.addressedCopy(exchange, m.Headers.without(isBrokerHistory))
	failed.Headers.Set(HeaderFirstFailedAt, cmp.Or(failed.Headers.Get(HeaderFirstFailedAt), firstFailed.UTC().Format(timeFormat)))
	failed.Headers.Set(HeaderFailedAt, now.UTC().Format(timeFormat))
	failed.Headers[HeaderAttempts] = int64(attempts)
	for _, earlier := range []string{HeaderRetryAt, HeaderRetryCode, HeaderResponse} {
		delete(failed.Headers, earlier)
	}
	return failed
}

// CopyFor returns the message addressed to one of its queues alone.
func (m *Message) CopyFor(queue string) *Message {
	direct := m.addressedCopy("", m.Headers.without(isBrokerHistory))
	direct.RoutingKey = queue
	return direct
}

func (m *Message) addressedCopy(exchange string, headers Headers) *Message {
	copied := *m
	copied.Exchange, copied.RoutingKey, copied.Expiration, copied.Headers, copied.isCopy = exchange, "", 0, headers, true
	firstExchange, firstKey := m.Origin()
	headers.Set(HeaderExchange, firstExchange)
	headers.Set(HeaderRoutingKey, firstKey)
	return &copied
}

// IsCopy reports whether the message is a retry, a dead letter or another copy of one that a queue has held.
func (m *Message) IsCopy() bool { return m.isCopy }

// Within returns the message without its largest headers, if that is what it takes to
// bring [Message.PropertiesSize] down to size.
func (m *Message) Within(size int) *Message {
	over := m.PropertiesSize() - size
	if over <= 0 {
		return m
	}
	smaller := *m
	smaller.Headers = maps.Clone(m.Headers)
	smaller.Headers.shrinkTo(m.Headers.Size() - over)
	return &smaller
}

// maxCopiedHeaders keeps a copy of another program's message well inside AMQP's
// 128 KiB frame. Headers that outgrow it close the connection of every consumer.
const maxCopiedHeaders = 64 << 10

// without returns the headers that a copy keeps. Past maxCopiedHeaders, it drops the largest.
func (h Headers) without(dropped func(name string) bool) Headers {
	kept := make(Headers, len(h)+6)
	for name, value := range h {
		if !dropped(name) {
			kept[name] = value
		}
	}
	kept.shrinkTo(maxCopiedHeaders)
	return kept
}

func (h Headers) shrinkTo(room int) {
	if h.Size() <= room {
		return
	}
	sizes := map[string]int{}
	for name, value := range h {
		sizes[name] = 1 + len(name) + valueSize(value)
	}
	for _, name := range slices.SortedFunc(slices.Values(h.Keys()), func(a, b string) int { return sizes[a] - sizes[b] }) {
		room -= sizes[name]
		if room < 0 {
			delete(h, name)
		}
	}
}

// isDeliveryState reports whether a header would mislead the broker about any copy. CC routes further copies.
func isDeliveryState(name string) bool {
	return name == headerDeliveryCount || name == "x-acquired-count" || name == HeaderStreamOffset || name == "CC" || name == "BCC"
}

// isBrokerHistory reports whether a header would mislead about a copy that is to be delivered.
// RabbitMQ 3.10 takes a copied x-death for a cycle, and drops the message.
func isBrokerHistory(name string) bool {
	return isDeliveryState(name) || name == headerDeath || name == HeaderFailureReason ||
		strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

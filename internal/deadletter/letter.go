package deadletter

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
)

// Letter describes a dead letter without its body. Any text in it may come from another program.
type Letter struct {
	ID string `json:"id"`
	// Fingerprint tells apart letters that share an id. Only exact twins share it.
	Fingerprint   string    `json:"fingerprint"`
	Type          string    `json:"type"`
	Exchange      string    `json:"exchange"`
	RoutingKey    string    `json:"routing_key"`
	Cause         string    `json:"cause"`
	Code          string    `json:"code"`
	Attempts      int       `json:"attempts"`
	Size          int       `json:"size"`
	KeyID         string    `json:"key_id,omitempty"`
	CorrelationID string    `json:"correlation_id,omitempty"`
	TraceID       string    `json:"trace_id,omitempty"`
	PublishedAt   time.Time `json:"published_at,omitzero"`
	FirstFailedAt time.Time `json:"first_failed_at,omitzero"`
	FailedAt      time.Time `json:"failed_at,omitzero"`
	RetryAt       time.Time `json:"retry_at,omitzero"` // only in a retry tier
}

// causeBroker is the cause of a message that the broker itself dead-lettered, and that so
// has no failure reason. Its code is the broker's: REJECTED, EXPIRED, MAXLEN or
// DELIVERY_LIMIT.
const causeBroker = "BROKER"

func describe(m *wire.Message, queue string) Letter {
	failure := m.Failure()
	reason, diedAt := m.LastDeath()
	letter := Letter{
		ID: m.GivenID(), Type: m.TypeName(), Size: len(m.Body),
		Cause: string(failure.Cause), Code: failure.Code, Attempts: max(failure.Attempts, m.Attempts(queue)), TraceID: failure.TraceID,
		KeyID: m.Headers.Get(wire.HeaderKID), CorrelationID: m.BusinessCorrelationID(), PublishedAt: m.Timestamp.UTC(),
	}
	letter.Exchange, letter.RoutingKey = m.Origin()
	letter.FirstFailedAt, letter.FailedAt = m.Headers.Time(wire.HeaderFirstFailedAt), m.Headers.Time(wire.HeaderFailedAt)
	if letter.Cause == "" {
		letter.Cause, letter.Code, letter.FailedAt = causeBroker, cmp.Or(strings.ToUpper(reason), "UNKNOWN"), diedAt.UTC()
	}
	if letter.ID == "" { // a position would not do as an id, since browsing reorders a quorum queue
		letter.ID = fmt.Sprintf("sha256-%.12x", sha256.Sum256(m.Body))
	}
	for _, at := range []*time.Time{&letter.PublishedAt, &letter.FailedAt} {
		if at.Year() < 1 || at.Year() > 9999 { // as when a publisher sent milliseconds; JSON cannot encode such a year
			*at = time.Time{}
		}
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %d\n", []string{letter.ID, letter.Type, letter.RoutingKey, letter.CorrelationID, letter.Code, m.Headers.Get(wire.HeaderFailedAt)}, letter.FailedAt.UnixMilli())
	hash.Write(m.Body)
	letter.Fingerprint = fmt.Sprintf("%.10x", hash.Sum(nil))
	return letter
}

// describeRetry is describe for a message in a retry tier, which has only the code of its last failure.
func describeRetry(m *wire.Message, queue string) Letter {
	letter := describe(m, queue)
	letter.Code, letter.FailedAt, letter.RetryAt = m.Headers.Get(wire.HeaderRetryCode), m.Headers.Time(wire.HeaderFailedAt), m.Headers.Time(wire.HeaderRetryAt)
	switch {
	case letter.Code == "":
		letter.Cause = ""
	case strings.HasPrefix(letter.Code, "HTTP_"):
		letter.Cause = string(wire.HandlerResultFailure)
	default:
		letter.Cause = string(wire.HandlerException)
	}
	return letter
}

// Position orders letters by their failure, the latest first. It stays the same while the queue is reordered.
func (l Letter) Position() string {
	return fmt.Sprintf("%016x%s", math.MaxInt64/2-l.FailedAt.UnixMilli(), l.Fingerprint)
}

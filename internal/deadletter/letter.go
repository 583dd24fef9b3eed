package deadletter

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
)

// Letter describes a dead letter without its body. Any text in it may come from another program.
type Letter struct {
	ID            string    `json:"id"`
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
}

// causeBroker is the cause of a message that the broker itself dead-lettered, and that so
// has no failure reason. Its code is the broker's: REJECTED, EXPIRED, MAXLEN or
// DELIVERY_LIMIT.
const causeBroker = "BROKER"

func describe(m *wire.Message, queue string) Letter {
	failure, types := m.Failure(), m.Types()
	reason, diedAt := m.LastDeath()
	letter := Letter{
		ID: m.GivenID(), Type: cmp.Or(types[0], types[1]), Size: len(m.Body),
		Cause: string(failure.Cause), Code: failure.Code, Attempts: max(failure.Attempts, m.Attempts(queue)), TraceID: failure.TraceID,
		KeyID: m.Headers.Get(wire.HeaderKID), CorrelationID: m.BusinessCorrelationID(), PublishedAt: m.Timestamp.UTC(),
	}
	letter.Exchange, letter.RoutingKey = m.Origin()
	letter.FirstFailedAt, _ = time.Parse(time.RFC3339, m.Headers.Get(wire.HeaderFirstFailedAt))
	letter.FailedAt, _ = time.Parse(time.RFC3339, m.Headers.Get(wire.HeaderFailedAt))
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
	return letter
}

// Selection picks dead letters. Every condition that is set must hold.
type Selection struct {
	IDs   []string `json:"ids"`
	Cause string   `json:"cause"`
	Code  string   `json:"code"`
	Since Time     `json:"since"`
	Limit int      `json:"limit"`
	// Until leaves out later failures, so that a purge takes only what the user agreed to.
	Until time.Time `json:"-"`
	// All confirms that a selection with no condition is meant.
	All bool `json:"all"`
}

// ErrNoSelection refuses an empty selection, so that no oversight changes every dead letter.
var ErrNoSelection = errors.New("nothing is selected; give an id, a cause, a code, a time or a limit, or ask for all")

func (s Selection) check() error {
	if s.IDs != nil && len(s.IDs) == 0 || !s.All && s.takesAny() && s.Limit <= 0 {
		return ErrNoSelection
	}
	return nil
}

// takesAny reports whether the selection has no condition on what a letter holds.
func (s Selection) takesAny() bool {
	return len(s.IDs) == 0 && s.Cause == "" && s.Code == "" && s.Since.IsZero()
}

func (s Selection) matches(l Letter) bool {
	return (len(s.IDs) == 0 || slices.Contains(s.IDs, l.ID)) &&
		(s.Cause == "" || strings.EqualFold(s.Cause, l.Cause)) &&
		(s.Code == "" || strings.EqualFold(s.Code, l.Code)) &&
		(s.Until.IsZero() || l.FailedAt.Before(s.Until)) &&
		(s.Since.IsZero() || !cmp.Or(l.FailedAt, l.PublishedAt).Before(time.Time(s.Since)))
}

// isUndated reports whether a letter fits but for Since, which it has no time for.
func (s Selection) isUndated(l Letter) bool {
	untimed := s
	untimed.Since = Time{}
	return !s.Since.IsZero() && l.FailedAt.IsZero() && l.PublishedAt.IsZero() && untimed.matches(l)
}

// Time is written in RFC 3339, or as a duration before now, such as 90m.
type Time time.Time

// IsZero reports whether no time was given.
func (t Time) IsZero() bool { return time.Time(t).IsZero() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Time) UnmarshalText(text []byte) error {
	at, err := time.Parse(time.RFC3339, string(text))
	if ago, durationErr := time.ParseDuration(string(text)); durationErr == nil && ago >= 0 {
		at, err = time.Now().Add(-ago), nil
	}
	if err != nil {
		return errors.New("since must be a duration such as 90m, or a time such as 2026-01-31T08:00:00Z")
	}
	*t = Time(at)
	return nil
}

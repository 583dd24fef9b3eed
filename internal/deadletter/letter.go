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

// Letter describes a dead letter without its body. Any text in it may be another program's.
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

// byBroker is the cause of a dead letter that has no reason of its own. Its code
// is the broker's: REJECTED, EXPIRED, MAXLEN or DELIVERY_LIMIT.
const byBroker = "BROKER"

func describe(m *wire.Message) Letter {
	failure, types := m.Failure(), m.Types()
	reason, diedAt := m.LastDeath()
	letter := Letter{
		ID: m.GivenID(), Type: cmp.Or(types[0], types[1]), Size: len(m.Body),
		Cause: string(failure.Cause), Code: failure.Code, Attempts: max(failure.Attempts, m.Attempts()), TraceID: failure.TraceID,
		KeyID: m.Headers.Get(wire.HeaderKID), CorrelationID: m.BusinessCorrelationID(), PublishedAt: m.Timestamp.UTC(),
	}
	letter.Exchange, letter.RoutingKey = m.Origin()
	letter.FirstFailedAt, _ = time.Parse(time.RFC3339, m.Headers.Get(wire.HeaderFirstFailedAt))
	letter.FailedAt, _ = time.Parse(time.RFC3339, m.Headers.Get(wire.HeaderFailedAt))
	if letter.Cause == "" {
		letter.Cause, letter.Code, letter.FailedAt = byBroker, cmp.Or(strings.ToUpper(reason), "UNKNOWN"), diedAt.UTC()
	}
	if letter.ID == "" { // a position would not do, since looking reorders a quorum queue
		letter.ID = fmt.Sprintf("sha256-%.12x", sha256.Sum256(m.Body))
	}
	for _, at := range []*time.Time{&letter.PublishedAt, &letter.FailedAt} {
		if at.Year() < 1 || at.Year() > 9999 { // milliseconds in place of seconds, which JSON cannot write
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
	Since Moment   `json:"since"`
	Limit int      `json:"limit"`
	// Until leaves out what has failed since someone agreed to a change.
	Until time.Time `json:"-"`
	// All confirms that a selection with no condition is meant.
	All bool `json:"all"`
}

// ErrNoSelection refuses to change every dead letter by an oversight.
var ErrNoSelection = errors.New("nothing is selected; give an id, a cause, a code, a time or a limit, or ask for all")

func (s Selection) check() error {
	if s.IDs != nil && len(s.IDs) == 0 || !s.All && len(s.IDs) == 0 && s.Cause == "" && s.Code == "" && s.Since.IsZero() && s.Limit <= 0 {
		return ErrNoSelection
	}
	return nil
}

func (s Selection) matches(l Letter) bool {
	return (len(s.IDs) == 0 || slices.Contains(s.IDs, l.ID)) &&
		(s.Cause == "" || strings.EqualFold(s.Cause, l.Cause)) &&
		(s.Code == "" || strings.EqualFold(s.Code, l.Code)) &&
		(s.Until.IsZero() || l.FailedAt.Before(s.Until)) &&
		(s.Since.IsZero() || !cmp.Or(l.FailedAt, l.PublishedAt).Before(time.Time(s.Since)))
}

// Moment is a time that may be written as so long ago.
type Moment time.Time

// IsZero reports whether no time was given.
func (m Moment) IsZero() bool { return time.Time(m).IsZero() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *Moment) UnmarshalText(text []byte) error {
	at, err := time.Parse(time.RFC3339, string(text))
	if ago, durationErr := time.ParseDuration(string(text)); durationErr == nil && ago >= 0 {
		at, err = time.Now().Add(-ago), nil
	}
	if err != nil {
		return errors.New("since must be a duration such as 90m, or a time such as 2026-01-31T08:00:00Z")
	}
	*m = Moment(at)
	return nil
}

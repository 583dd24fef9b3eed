package deadletter

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/model"
)

// Selection picks letters. Every condition that is set must hold.
type Selection struct {
	IDs          []string    `json:"ids"`
	Fingerprints []string    `json:"fingerprints"`
	Cause        string      `json:"cause"`
	Code         string      `json:"code"`
	Search       string      `json:"search"`
	Since        model.Since `json:"since"`
	Limit        int         `json:"limit"`
	// Until leaves out later failures, so that a change takes only what the user agreed to.
	Until time.Time `json:"until"`
	// All confirms that a selection with no condition is meant.
	All bool `json:"all"`
}

// ErrNoSelection refuses an empty selection, so that no oversight changes every dead letter.
var ErrNoSelection = errors.New("nothing is selected; give an id, a cause, a code, a time or a limit, or ask for all")

func (s Selection) check() error {
	isEmpty := func(list []string) bool { return list != nil && len(list) == 0 }
	if isEmpty(s.IDs) || isEmpty(s.Fingerprints) || !s.All && s.takesAny() && s.Limit <= 0 {
		return ErrNoSelection
	}
	return nil
}

// takesAny reports whether the selection has no condition, but for Until, on what a letter holds.
func (s Selection) takesAny() bool {
	return len(s.IDs) == 0 && len(s.Fingerprints) == 0 && s.Cause == "" && s.Code == "" && s.Search == "" && s.Since.Time.IsZero()
}

func (s Selection) matches(l Letter) bool {
	return (len(s.IDs) == 0 || slices.Contains(s.IDs, l.ID)) &&
		(len(s.Fingerprints) == 0 || slices.Contains(s.Fingerprints, l.Fingerprint)) &&
		(s.Cause == "" || strings.EqualFold(s.Cause, l.Cause)) &&
		(s.Code == "" || strings.EqualFold(s.Code, l.Code)) &&
		(s.Search == "" || l.mentions(s.Search)) &&
		(s.Until.IsZero() || l.FailedAt.Before(s.Until)) &&
		(s.Since.Time.IsZero() || !cmp.Or(l.FailedAt, l.PublishedAt).Before(s.Since.Time))
}

func (l Letter) mentions(text string) bool {
	return slices.ContainsFunc([]string{l.ID, l.CorrelationID, l.Type, l.RoutingKey, l.Code}, func(field string) bool {
		return strings.Contains(strings.ToLower(field), strings.ToLower(text))
	})
}

// isUndated reports whether a letter fits but for Since, which it has no time for.
func (s Selection) isUndated(l Letter) bool {
	untimed := s
	untimed.Since = model.Since{}
	return !s.Since.Time.IsZero() && l.FailedAt.IsZero() && l.PublishedAt.IsZero() && untimed.matches(l)
}

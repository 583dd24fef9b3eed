package model

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration adds the unit d, which must come first, to Go's.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		text = strings.Repeat(match[1]+"h", 24) + match[2]
	}
	return time.ParseDuration(text)
}

// Since is the start of a search. It is written in RFC 3339, or as a duration before now, such as 90m.
type Since struct{ Time time.Time }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Since) UnmarshalText(text []byte) (err error) {
	s.Time, err = time.Parse(time.RFC3339, string(text))
	if ago, durationErr := ParseDuration(string(text)); durationErr == nil && ago >= 0 {
		s.Time, err = time.Now().Add(-ago), nil
	}
	if err != nil {
		return errors.New("since must be a duration such as 90m or 2d, or a time such as 2026-01-31T08:00:00Z")
	}
	return nil
}

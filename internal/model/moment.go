package model

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration adds the unit d, which must come first, to Go's.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		text = strings.Repeat(match[1]+"h", 24) + match[2] // Go adds up the terms, so 1.5d is 24 times 1.5h
	}
	return time.ParseDuration(text)
}

// FormatDuration is [ShortDuration], but writes whole days from the second on as 3d.
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return ShortDuration(d)
}

// ShortDuration writes 2h, not 2h0m0s. Go can read it back.
func ShortDuration(d time.Duration) string {
	text := d.String()
	switch {
	case d == 0:
	case d%time.Hour == 0:
		return text[:len(text)-len("0m0s")]
	case d%time.Minute == 0:
		return text[:len(text)-len("0s")]
	}
	return text
}

// Since is the start or the end of a search. It is written in RFC 3339, or as a duration before now, such as 90m.
type Since struct{ Time time.Time }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Since) UnmarshalText(text []byte) (err error) {
	s.Time, err = time.Parse(time.RFC3339, string(text))
	if ago, durationErr := ParseDuration(string(text)); durationErr == nil && ago >= 0 {
		s.Time, err = time.Now().Add(-ago), nil
	}
	if err != nil {
		return errors.New("must be a duration such as 90m or 2d, or a time such as 2026-01-31T08:00:00Z")
	}
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (s Since) MarshalText() ([]byte, error) { return s.Time.MarshalText() }

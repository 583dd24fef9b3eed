package config

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// position is a place in a file. A variable or a flag has a source but no line.
type position struct {
	source       string
	line, column int
}

func (p position) String() string {
	switch {
	case p.line == 0:
		return p.source
	case p.column == 0:
		return fmt.Sprintf("%s:%d", p.source, p.line)
	}
	return fmt.Sprintf("%s:%d:%d", p.source, p.line, p.column)
}

// Fault is one mistake in the configuration. It never holds a secret.
type Fault struct {
	at      position
	message string
}

func (f Fault) String() string { return f.at.String() + ": " + f.message }

// MarshalText implements [encoding.TextMarshaler].
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// Faults is every mistake that was found, in the order of the file.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

func (f *Faults) add(at position, format string, args ...any) {
	*f = append(*f, Fault{at, fmt.Sprintf(format, args...)})
}

func (f Faults) sorted() Faults {
	slices.SortFunc(f, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.at.source, b.at.source), a.at.line-b.at.line, a.at.column-b.at.column, cmp.Compare(a.message, b.message))
	})
	return slices.Compact(f) // an anchor's fault is found once for each alias
}

// closest returns the candidate that word is most likely a misspelling of, or "".
func closest[S ~string](word string, candidates iter.Seq[S]) S {
	if len(word) > maxNameSize {
		return ""
	}
	var best S
	bestDistance := 3 + len(word)/8
	for _, candidate := range slices.Sorted(candidates) {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(string(candidate)))
		if letters(word) == letters(string(candidate)) {
			distance = min(distance, 1) // swapped letters are one slip
		}
		if distance < bestDistance && distance < len(word) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func letters(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }

// didYouMean ends a message about an unknown word, if there is a likely repair.
func didYouMean[S ~string](word string, candidates iter.Seq[S]) string {
	if best := closest(word, candidates); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

package topology

import "strings"

// Pattern is a set of routing keys in topic syntax: words between dots, where
// "*" is one word and "#" is any number of them.
type Pattern string

// Routes reports whether a binding on an exchange that goes by keys takes this one.
func (t ExchangeType) Routes(binding, key string) bool {
	if t == Topic {
		return Pattern(binding).Matches(key)
	}
	return t == Fanout || binding == key
}

// RoutesAny reports whether the binding takes at least one of the keys.
func (t ExchangeType) RoutesAny(binding string, keys Pattern) bool {
	if t == Topic {
		return overlap.holds(binding, string(keys))
	}
	return t == Fanout || keys.Matches(binding)
}

// RoutesAll reports whether the binding is sure to take every one of the keys.
func (t ExchangeType) RoutesAll(binding string, keys Pattern) bool {
	if t == Topic {
		return cover.holds(binding, string(keys))
	}
	return t == Fanout || binding == string(keys)
}

// Matches reports whether the key is in the set.
func (p Pattern) Matches(key string) bool { return match.holds(string(p), key) }

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

// relation is one way of comparing a pattern with a subject, which is a key or another pattern.
type relation struct {
	wordMatches func(word, subject string) bool
	// subjectHash makes a "#" in the subject a wildcard too, which matches any words of the pattern.
	subjectHash bool
}

var (
	// match: the subject is a key, and the pattern takes it.
	match = relation{wordMatches: func(w, s string) bool { return w == s || w == "*" }}
	// cover: the pattern takes every key of the subject.
	cover = relation{wordMatches: func(w, s string) bool { return w == s || w == "*" && s != "#" }}
	// overlap: the pattern takes at least one key of the subject.
	overlap = relation{wordMatches: func(w, s string) bool { return w == s || w == "*" || s == "*" }, subjectHash: true}
)

// holds reports whether the relation holds. It compares literal prefixes first, which rules
// out most pairs cheaply: loading a routes file checks every binding against every message.
func (rel relation) holds(pattern, subject string) bool {
	a, b := literalPrefix(pattern), literalPrefix(subject)
	shared := min(len(a), len(b))
	if a[:shared] != b[:shared] {
		return false
	}
	return align(words(pattern), words(subject), rel)
}

// literalPrefix returns the text with which every key of a pattern begins. It leaves out the
// dot before a wildcard, since "a.#" also matches "a".
func literalPrefix(pattern string) string {
	for i := range len(pattern) {
		if pattern[i] == '*' || pattern[i] == '#' {
			return pattern[:max(i-1, 0)]
		}
	}
	return pattern
}

// align reports whether all words of the pattern can be matched with all words of the
// subject. It takes time proportional to the product of their lengths.
func align(pattern, subject []string, rel relation) bool {
	// reached[j] says whether the first i words of the pattern can match the first j of the subject.
	reached, next := make([]bool, len(subject)+1), make([]bool, len(subject)+1)
	reached[0] = true
	for i := 0; ; i++ {
		for j, ok := range reached {
			if !ok {
				continue
			}
			hasWord, hasSubject := i < len(pattern), j < len(subject)
			if hasWord && pattern[i] == "#" || hasSubject && rel.subjectHash && subject[j] == "#" {
				// A "#" ends here, or matches one more word of the other side.
				next[j] = true
				reached[min(j+1, len(subject))] = true
			} else if hasWord && hasSubject && rel.wordMatches(pattern[i], subject[j]) {
				next[j+1] = true
			}
		}
		if i == len(pattern) {
			return reached[len(subject)]
		}
		reached, next = next, reached
		clear(next)
	}
}

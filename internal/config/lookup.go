package config

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Sorted goes through a map in the order of its keys.
func Sorted[K cmp.Ordered, V any](m map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

// Find returns the entry with a name that a user has typed.
func Find[V any](kind string, entries map[Name]*V, name string) (*V, error) {
	if entry := entries[Name(name)]; entry != nil {
		return entry, nil
	}
	return nil, fmt.Errorf("there is no %s %q in the routes file%s", kind, name, didYouMean(name, maps.Keys(entries)))
}

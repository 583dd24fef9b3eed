package main

import (
	"os"
	"strings"
	"testing"
)

func TestEachFlawHasItsPlace(t *testing.T) {
	for name, flaw := range flaws {
		source, err := os.ReadFile("../../" + flaw.file)
		if places := strings.Count(string(source), flaw.sound); places != 1 {
			t.Errorf("%s has %d places in %s: %v", name, places, flaw.file, err)
		}
	}
}

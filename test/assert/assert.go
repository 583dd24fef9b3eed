// Package assert holds the checks that the tests of several packages share.
package assert

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait, so that a test fails where it would hang. It is long
// enough for a broker on a busy machine. Only a package's TestMain may change it.
var Patience = time.Minute

// NoError stops the test at an error.
func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares with ==, so an error or a pointer must be the very same one.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// DeepEqual is for slices and maps.
func DeepEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// Contains looks for part in text.
func Contains(t *testing.T, what, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s lacks %q: %.500s", what, part, text)
	}
}

// Receive waits for a value, and stops the test if none comes.
func Receive[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

// Eventually is for states that announce no event, such as readiness.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	began, deadline := time.Now(), time.After(Patience)
	for !holds() {
		select {
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(10*time.Millisecond + time.Since(began)/20): // asking takes processor time from other tests
		}
	}
}

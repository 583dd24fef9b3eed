package bridge

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lanes
		turns, going := map[string]*turn{}, make(chan string, 5)
		for _, name := range []string{"a1", "a2", "b1", "a3", "a4"} { // the letter is the key
			place := l.join(name[:1])
			turns[name] = place
			go func() {
				if place.wait(t.Context().Done()) {
					going <- name
				}
			}()
		}
		for _, step := range []struct {
			leaves string
			want   []string
		}{
			{"", []string{"a1", "b1"}},
			{"b1", nil},
			{"a2", nil}, // before its turn
			{"a1", []string{"a3"}},
			{"a3", []string{"a4"}},
			{"a4", nil},
		} {
			if step.leaves != "" {
				turns[step.leaves].leave()
			}
			synctest.Wait()
			var got []string
			for len(going) > 0 {
				got = append(got, <-going)
			}
			if slices.Sort(got); !slices.Equal(got, step.want) {
				t.Errorf("after %q left: %q went, want %q", step.leaves, got, step.want)
			}
		}
		if len(l.lines) > 0 {
			t.Errorf("nobody holds a key, but %v is kept", l.lines)
		}
	})
}

func TestCancelledWaitHasNoTurn(t *testing.T) {
	var l lanes
	cancel := make(chan struct{})
	close(cancel)
	if l.join("a"); l.join("a").wait(cancel) {
		t.Error("the second went before the first had left")
	}
}

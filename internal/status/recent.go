package status

import (
	"fmt"
	"math/bits"
	"sync"
	"time"
)

// recentCalls notices a webhook that fails now and then. Its state alone would show that only between two calls.
type recentCalls struct {
	mu     sync.Mutex
	failed uint64    // a bit for each call, the latest lowest
	calls  int       // up to 64
	since  time.Time // when a call failed after none of the others had
}

const (
	// minStreaks is the number of separate runs of failures that make trouble. One run is an outage, which ends.
	minStreaks = 3
	// forgetAfter lets the trouble of a subscription with few calls end.
	forgetAfter = 5 * time.Minute
)

func (r *recentCalls) add(failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failed && r.failed == 0 {
		r.since = time.Now()
	}
	r.failed, r.calls = r.failed<<1, min(r.calls+1, 64)
	if failed {
		r.failed |= 1
	}
}

func (r *recentCalls) trouble(last *Failure, now time.Time) *Trouble {
	r.mu.Lock()
	defer r.mu.Unlock()
	streaks := bits.OnesCount64(r.failed &^ (r.failed << 1))
	if streaks < minStreaks || last == nil || now.Sub(last.At) > forgetAfter {
		return nil
	}
	return &Trouble{Reason: fmt.Sprintf("%d of its last %d calls failed", bits.OnesCount64(r.failed), r.calls), Since: r.since}
}

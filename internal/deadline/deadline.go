// Package deadline lets work that begins at nearly the same time share a timeout. A context
// and a timer for each message would take a tenth of a publish's CPU time.
package deadline

import (
	"context"
	"sync"
	"time"
)

// shared is a context that many callers hold, and that none of them can cancel.
type shared struct {
	context.Context

	mu     sync.Mutex
	latest map[time.Duration]child // by its timeout
}

type child struct {
	*shared
	began time.Time
}

// Root returns a context that never ends, and whose timeouts [WithTimeout] shares.
func Root() context.Context { return &shared{Context: context.Background()} }

// WithTimeout is [context.WithTimeout]. But if parent comes from this package, it may
// return the context of an earlier caller, which ends up to a hundredth of the timeout sooner.
func WithTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	s, isShared := parent.(*shared)
	if !isShared {
		return context.WithTimeout(parent, timeout)
	}
	return s.child(timeout), func() {}
}

func (s *shared) child(timeout time.Duration) *shared {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c, found := s.latest[timeout]; found && time.Since(c.began) < timeout/100 {
		return c.shared
	}
	ctx, cancel := context.WithTimeout(s.Context, timeout)
	_ = cancel // its timer frees it, so about a hundred live at a time
	if s.latest == nil {
		s.latest = map[time.Duration]child{}
	}
	s.latest[timeout] = child{&shared{Context: ctx}, time.Now()}
	return s.latest[timeout].shared
}

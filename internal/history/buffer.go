package history

import (
	"cmp"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
)

// maxFullGroups bounds the memory that records take while they cannot be written.
const maxFullGroups = 64

// buffer holds the records that are still to be written, and counts those that it has no room for.
type buffer struct {
	// Each is told, without waiting, of a group's first record and of a full group.
	opened, filled chan struct{}

	mu           sync.Mutex
	full         []group // the oldest first
	open         []byte
	dropped      Gap // since the last take
	droppedTotal int64
}

func newBuffer() *buffer {
	return &buffer{opened: make(chan struct{}, 1), filled: make(chan struct{}, 1)}
}

func (b *buffer) add(record []byte, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.full) == maxFullGroups {
		b.dropped = Gap{From: cmp.Or(b.dropped.From, at), To: time.Now(), Dropped: b.dropped.Dropped + 1}
		b.droppedTotal++
		return
	}
	if len(b.open) == 0 {
		backoff.Wake(b.opened)
	}
	b.open = appendSized(b.open, record)
	if len(b.open) >= groupSize {
		b.full, b.open = append(b.full, group{heading{UpTo: time.Now()}, b.open}), make([]byte, 0, cap(b.open))
		backoff.Wake(b.filled)
	}
}

// take removes the oldest group, which may be empty, and reports whether it was the only one.
func (b *buffer) take() (g group, only bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if only = len(b.full) == 0; only {
		g, b.open = group{heading{UpTo: time.Now()}, b.open}, nil
	} else {
		g, b.full[0], b.full = b.full[0], group{}, b.full[1:]
	}
	g.Dropped, b.dropped = b.dropped, Gap{}
	return g, only
}

func (b *buffer) state() (full int, isEmpty bool, dropped int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.full), len(b.full) == 0 && len(b.open) == 0, b.droppedTotal
}

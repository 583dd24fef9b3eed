package app

import (
	"context"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/status"
)

// depthCache caches the queues' depths. It asks the broker only when a report is wanted, and
// keeps the answer for ten times as long as the counting took, from 0.5 s to 30 s.
type depthCache struct {
	counting sync.WaitGroup

	mu      sync.Mutex
	done    chan struct{} // closed when the count under way ends; nil if there is none
	last    depths
	expires time.Time
}

type depths struct {
	byQueue map[string]status.Trend
	lengths status.Lengths
}

// counter asks the broker for the depth of each subscription's queues, and for the lengths of the others.
type counter func() (map[string]*status.Depth, status.Lengths)

// depthsTimeout keeps a silent broker from holding up the rest of a report.
const depthsTimeout = 3 * time.Second

func (d *depthCache) get(ctx context.Context, count counter) depths {
	done := d.refresh(count)
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(depthsTimeout):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}

func (d *depthCache) refresh(count counter) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if began := time.Now(); d.done == nil && began.After(d.expires) {
		d.done = make(chan struct{})
		before := d.last.byQueue
		d.counting.Go(func() {
			byQueue := map[string]status.Trend{}
			counted, lengths := count()
			for queue, depth := range counted {
				byQueue[queue] = before[queue].Next(depth, time.Now())
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			close(d.done)
			d.done, d.last = nil, depths{byQueue, lengths}
			d.expires = time.Now().Add(min(max(500*time.Millisecond, 10*time.Since(began)), 30*time.Second))
		})
	}
	return d.done
}

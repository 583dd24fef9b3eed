package app

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/hopgate/hopgate/httpapi"
	"github.com/hopgate/hopgate/internal/status"
)

func (a *App) adminHandler() http.Handler {
	return httpapi.NewAdmin(httpapi.Replica{
		Routes:    a.routes.Load,
		Report:    a.report,
		SetPaused: a.bridge.SetPaused,
		Broker:    a.Broker,
		Metrics:   a.Telemetry.Metrics,
		Log:       a.Log,
	})
}

func (a *App) report(ctx context.Context) status.Report {
	byQueue := a.depths.get(ctx, a.countDepths)
	report := a.bridge.Report()
	report.Broker, report.Routes = a.Broker.Status(), *a.reloads.Load()
	if err := cmp.Or(a.Broker.Ready(), a.Broker.Problems().Exchanges); err != nil {
		report.Broker.Fault = err.Error()
	}
	for i, sub := range report.Subscriptions {
		report.Subscriptions[i].Depth = byQueue[sub.Queue]
	}
	return report
}

func (a *App) countDepths() map[string]*status.Depth {
	subs := a.routes.Load().Plan().Subscriptions
	counted, _ := a.Broker.Depths(subs) // without a broker there are none, and the report says why
	byQueue := map[string]*status.Depth{}
	for i, depth := range counted {
		byQueue[subs[i].Queue] = depth
	}
	return byQueue
}

// depthCache caches the queues' depths. It asks the broker only when a report is wanted, and
// keeps the answer for ten times as long as the counting took, from 0.5 s to 30 s.
type depthCache struct {
	counting sync.WaitGroup

	mu      sync.Mutex
	done    chan struct{} // closed when the count under way ends; nil if there is none
	byQueue map[string]*status.Depth
	expires time.Time
}

// depthsTimeout keeps a silent broker from holding up the rest of a report.
const depthsTimeout = 3 * time.Second

func (d *depthCache) get(ctx context.Context, count func() map[string]*status.Depth) map[string]*status.Depth {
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
	return d.byQueue
}

func (d *depthCache) refresh(count func() map[string]*status.Depth) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if began := time.Now(); d.done == nil && began.After(d.expires) {
		d.done = make(chan struct{})
		d.counting.Go(func() {
			byQueue := count()
			d.mu.Lock()
			defer d.mu.Unlock()
			close(d.done)
			d.done, d.byQueue = nil, byQueue
			d.expires = time.Now().Add(min(max(500*time.Millisecond, 10*time.Since(began)), 30*time.Second))
		})
	}
	return d.done
}

package app

import (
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
	if err := a.Broker.Ready(); err != nil {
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

// depths asks the broker only when someone is looking, and then sparingly.
type depths struct {
	counting sync.WaitGroup

	mu      sync.Mutex
	done    chan struct{} // of the count under way, or nil
	byQueue map[string]*status.Depth
	expires time.Time
}

// depthsPatience keeps a silent broker from holding up the rest of a report.
const depthsPatience = 3 * time.Second

func (d *depths) get(ctx context.Context, count func() map[string]*status.Depth) map[string]*status.Depth {
	if done := d.refresh(count); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(depthsPatience):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byQueue
}

func (d *depths) refresh(count func() map[string]*status.Depth) <-chan struct{} {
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

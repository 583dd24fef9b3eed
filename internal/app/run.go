package app

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// closeGrace is how long, after the drain, consumers get to close cleanly.
const closeGrace = 2 * time.Second

// Run serves until ctx ends. Publishing and delivery drain first. The broker, the history and
// the fleet, which go on meanwhile, close last.
func (a *App) Run(ctx context.Context) error {
	defer a.close()
	defer a.depths.counting.Wait()
	group, ctx := errgroup.WithContext(ctx)
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	a.Log.Info("listening", "url", a.URL, "admin", a.AdminURL, "replica", a.fleet.Name)
	a.logWarnings(a.routes.Load())

	group.Go(func() error { return a.Broker.Run(connected) })
	group.Go(func() error { a.fleet.Run(connected); return nil })
	if a.history != nil {
		group.Go(func() error { a.history.Run(connected); return nil })
	}
	group.Go(func() error { (&reloader{App: a}).watch(ctx); return nil })
	group.Go(func() error {
		defer disconnect()
		return a.runFlows(ctx, disconnect)
	})
	return group.Wait()
}

// runFlows serves and delivers until stopping ends or a listener fails, and then drains.
func (a *App) runFlows(stopping context.Context, disconnect func()) error {
	drain := a.routes.Load().Server.Drain
	running, stop := context.WithCancel(context.WithoutCancel(stopping)) // so that the report below comes first
	flows, ctx := errgroup.WithContext(running)
	flows.Go(func() error { return serve(ctx, a.listener, a.api, a.publisherConnections, drain, a.Log) })
	flows.Go(func() error { a.api.RefreshKeys(ctx); return nil })
	flows.Go(func() error { a.bridge.Relay(ctx); return nil })
	flows.Go(func() error { a.bridge.Release(ctx); return nil })
	flows.Go(func() error {
		a.fleet.AwaitPauses(ctx, func() bool { return a.Broker.Status().Connected }, a.bridge.FailFirstAttempts)
		a.bridge.Deliver(ctx)
		return nil
	})
	if a.admin != nil {
		flows.Go(func() error { return Serve(ctx, a.admin, a.adminHandler(), time.Second, a.Log) })
	}

	select {
	case <-stopping.Done():
	case <-ctx.Done():
	}
	defer a.logStop(a.ownReport(), time.Now())
	stop()
	a.Log.Info("draining", "for", drain.String())
	defer time.AfterFunc(drain+closeGrace, disconnect).Stop() // a silent broker must not hold up the exit
	return flows.Wait()
}

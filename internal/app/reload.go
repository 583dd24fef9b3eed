package app

import (
	"context"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/config"
)

const (
	// lookInterval is also how long a saved file must stay the same before it is loaded.
	lookInterval = 250 * time.Millisecond
	// unbindDelay lets publishes that were addressed under the old routes find their bindings.
	unbindDelay = 500 * time.Millisecond
)

// watch reloads the routes when their files change, or on request, until ctx ends.
func (a *App) watch(ctx context.Context) {
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.Reload:
		case <-ticker.C:
			if !a.Watcher.Changed() {
				continue
			}
		}
		history := *a.reloads.Load()
		if err := a.reload(ctx); err != nil {
			history.Error, history.Refusals = err.Error(), history.Refusals+1
			a.reloads.Store(&history)
			a.Log.Error("the saved routes are refused, and the old ones go on running", "error", err)
			continue
		}
		history.Error, history.Reloads, history.LoadedAt = "", history.Reloads+1, time.Now()
		a.reloads.Store(&history)
		a.Log.Info("reloaded the routes", "reloads", history.Reloads)
	}
}

// reload prepares all that can fail, and only then swaps.
func (a *App) reload(ctx context.Context) error {
	old := a.routes.Load()
	next, err := a.Watcher.Load()
	if err != nil {
		return err
	}
	if err := old.CheckReload(next); err != nil {
		return err
	}
	oldPlan, plan := old.Plan(), next.Plan()
	if err := a.Broker.Extend(plan); err != nil {
		return err
	}

	// Subscriptions learn of a new message or key before publishers can use it.
	a.bridge.Swap(next)
	a.api.Swap(next)
	a.routes.Store(next)
	a.warnOf(next)

	leftovers := plan.Leftovers(oldPlan)
	for _, left := range leftovers {
		if left.Removed && !left.Broadcast {
			a.Log.Warn(`a removed subscription's queue goes on filling; "gateway topology prune" unbinds it`, "queue", left.Queue)
		}
	}
	if len(leftovers) > 0 {
		backoff.Sleep(ctx.Done(), unbindDelay)
		a.Broker.Trim(oldPlan)
	}
	return nil
}

func (a *App) warnOf(routes *config.Routes) {
	for _, warning := range routes.Warnings {
		a.Log.Warn("check the routes file", "warning", warning)
	}
}

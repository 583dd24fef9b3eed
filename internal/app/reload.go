package app

import (
	"context"
	"time"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

const (
	// pollInterval is how often the files are checked, and so also how long a saved file must
	// stay unchanged before it is loaded.
	pollInterval = 250 * time.Millisecond
	// brokerRetry is how soon a reload is tried again if it failed only on the broker.
	brokerRetry = 3 * time.Second
)

// reloader is the state of the goroutine that watches the routes. No other uses it.
type reloader struct {
	*App
	retry <-chan time.Time
	trims []pendingTrim // the earliest first
}

// pendingTrim is an older plan whose dropped bindings are still to be removed.
type pendingTrim struct {
	plan topology.Plan
	due  time.Time
}

// watch reloads the routes when their files change, or on request, until ctx ends.
func (r *reloader) watch(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.Reload:
			r.record(r.reload())
		case <-r.retry:
			err := r.reload()
			if err == nil || err.Error() != r.reloads.Load().Error { // record a repeated failure only once
				r.record(err)
			}
		case now := <-ticker.C:
			for len(r.trims) > 0 && now.After(r.trims[0].due) {
				r.Broker.Trim(r.trims[0].plan)
				r.trims = r.trims[1:]
			}
			changed := r.Watcher.Changed()
			if changed {
				r.record(r.reload())
			}
		}
	}
}

func (r *reloader) record(err error) {
	reloads := *r.reloads.Load()
	if err != nil {
		reloads.Error, reloads.Refusals = err.Error(), reloads.Refusals+1
		r.Log.Error("the saved routes are refused, and the old ones go on running", "error", err)
	} else {
		reloads.Error, reloads.Reloads, reloads.LoadedAt = "", reloads.Reloads+1, time.Now()
		r.Log.Info("reloaded the routes")
	}
	r.reloads.Store(&reloads)
}

// reload does everything that can fail before it swaps in the new routes.
func (r *reloader) reload() error {
	r.retry = nil
	old := r.routes.Load()
	next, err := r.Watcher.Load()
	if err != nil {
		return err
	}
	if err := old.CheckReload(next); err != nil {
		return err
	}
	if err := r.Broker.Extend(next); err != nil {
		r.retry = time.After(brokerRetry)
		return err
	}

	// Subscriptions learn of a new message or key before publishers can use it.
	r.bridge.Swap(next)
	r.api.Swap(next)
	r.routes.Store(next)
	r.logWarnings(next)

	leftovers := next.Plan().Leftovers(old.Plan())
	for _, left := range leftovers {
		switch {
		case left.NowExternal:
			r.Log.Warn("a queue is now external, so any dead letters from before stay where they are", "queue", left.DeadLetters().Name)
		case left.Removed && left.External != nil:
			r.Log.Warn("a removed subscription's own queue may still hold messages of its external one", "queue", left.Queue)
		case left.Removed && !left.Broadcast && len(left.Bindings) > 0:
			r.Log.Warn(`a removed subscription's queue goes on filling; "gateway topology prune" unbinds it`, "queue", left.Queue)
		}
	}
	if old.CanDelay() && !next.CanDelay() {
		r.Log.Warn("no message has max_delay any more, so any delayed ones stay on the broker, unpublished, until one has it again")
	}
	if len(leftovers)+len(next.Plan().DroppedRetentions(old.Plan())) > 0 {
		r.Broker.Trim(old.PlanToTrimNow(next))
		r.trims = append(r.trims, pendingTrim{old.Plan(), time.Now().Add(model.RolloutTime)})
	}
	return nil
}

func (a *App) logWarnings(routes *model.Routes) {
	for _, warning := range routes.Warnings {
		a.Log.Warn("check the routes file", "warning", warning)
	}
}

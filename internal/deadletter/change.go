package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// Change is a replay or a purge.
type Change struct {
	Selection
	DryRun bool `json:"dry_run"`
	// Rate is the most messages that are replayed in a second, or 0 for no limit.
	Rate float64 `json:"rate"`
	// Report, if set, is told of progress.
	Report func(Progress) `json:"-"`
}

// ErrBroadcast refuses to replay for a broadcast subscription, which has one queue per replica.
var ErrBroadcast = errors.New("a broadcast subscription's dead letters can be read, but not replayed")

// Replay sends the selected letters to the back of their subscription's queue, with their
// attempts reset. Each is removed only once its copy is confirmed, so an interruption at
// worst repeats some.
func (q Queue) Replay(ctx context.Context, change Change) (Progress, error) {
	if q.Subscription.Topology.Broadcast {
		return Progress{}, ErrBroadcast
	}
	limiter := rate.NewLimiter(rate.Inf, maxPageSize)
	if change.Rate > 0 {
		limiter = rate.NewLimiter(rate.Limit(change.Rate), int(min(max(change.Rate/10, 1), maxPageSize)))
	}
	progress, err := q.apply(ctx, change, walk{pace: limiter.Burst()}, func(entries []entry) []error {
		if err := limiter.WaitN(ctx, len(entries)); err != nil {
			return slices.Repeat([]error{err}, len(entries))
		}
		copies := make([]*wire.Message, len(entries))
		for i, e := range entries {
			copies[i] = e.ReplayCopy(q.Subscription.Topology.Queue, time.Now())
			if e.GivenID() == "" {
				copies[i].ID = e.ID // so that the webhook gets the id that the operator has seen
			}
		}
		return q.Broker.Publish(context.WithoutCancel(ctx), copies...)
	})
	switch {
	case errors.Is(err, broker.ErrUnroutable):
		err = fmt.Errorf("queue %s does not exist; start the gateway, or run \"gateway topology apply\"", q.Subscription.Topology.Queue)
	case errors.Is(err, broker.ErrForbidden):
		err = fmt.Errorf("%w; give it the write permission on amq.default", err)
	}
	return progress, err
}

// Purge removes the selected letters for good.
func (q Queue) Purge(ctx context.Context, change Change) (Progress, error) {
	w := walk{pace: maxPageSize, takesAll: change.takesAny()}
	return q.apply(ctx, change, w, func(entries []entry) []error { return make([]error, len(entries)) })
}

// apply passes the selected letters to step in batches, and removes each one for which step
// returns no error. It stops after the first batch with an error.
func (q Queue) apply(ctx context.Context, change Change, w walk, step func([]entry) []error) (progress Progress, err error) {
	if err := change.check(); err != nil {
		return progress, err
	}
	if change.DryRun && change.takesAny() {
		return q.count(change.Limit)
	}
	w.Queue, w.selection = q, change.Selection
	w.take = func(selected []entry) (taken []entry, failure error) {
		if change.DryRun {
			progress.Done += len(selected)
			return nil, nil
		}
		for entries := range slices.Chunk(selected, w.pace) {
			for i, err := range step(entries) {
				failure = cmp.Or(failure, err)
				if err == nil {
					taken = append(taken, entries[i])
					progress.Done++
				}
			}
			if failure != nil {
				break
			}
		}
		return taken, failure
	}
	for p, err := range w.pages(ctx) {
		progress.Total, progress.Scanned, progress.Undated = p.total, p.scanned, p.undated
		change.report(progress)
		if err != nil {
			return progress, err
		}
	}
	return progress, nil
}

// count is a dry run that has no need to read any letter.
func (q Queue) count(limit int) (Progress, error) {
	browser, err := q.Broker.Browse(q.Subscription.Topology.DeadLetters().Name)
	if err != nil {
		return Progress{}, err
	}
	defer browser.Close()
	selected := min(cmp.Or(limit, browser.Len()), browser.Len())
	return Progress{Total: browser.Len(), Scanned: selected, Done: selected}, nil
}

func (c Change) report(progress Progress) {
	if c.Report != nil {
		c.Report(progress)
	}
}

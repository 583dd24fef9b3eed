package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/wire"
)

// Change is a replay, a purge, or the hastening of retries.
type Change struct {
	Selection
	DryRun bool `json:"dry_run"`
	// Rate is the most messages that are sent on in a second, or 0 for no limit.
	Rate float64 `json:"rate"`
	// Body, unless it is nil, replaces that of the one letter that is replayed.
	Body []byte `json:"-"`
	// Report, if set, is told of progress.
	Report func(Progress) `json:"-"`
}

var (
	// ErrBroadcast refuses to replay for a broadcast subscription, which has one queue per replica.
	ErrBroadcast = errors.New("a broadcast subscription's dead letters can be read, but not replayed")
	// ErrNotOne refuses to give one body to several letters.
	ErrNotOne = errors.New("a mended body goes only with a replay, of one dead letter that an id or a fingerprint names")

	errUnconfirmed = fmt.Errorf("%w, as happens during a memory or disk alarm; none is lost, but the last copies may still arrive, so some may be repeated", broker.ErrUnconfirmed)
)

// Replay sends the selected letters to the back of their subscription's queue, with their
// attempts reset. Each is removed only once its copy is confirmed, so an interruption at
// worst repeats some.
func (q Queue) Replay(ctx context.Context, change Change) (Progress, error) {
	outcome := event.Replayed
	switch {
	case q.Subscription.Topology.Broadcast:
		return Progress{}, ErrBroadcast
	case change.Body != nil:
		var err error
		if change.Selection, err = q.narrowToOne(ctx, change.Selection); err != nil {
			return Progress{}, err
		}
		outcome = event.Mended
	}
	progress, err := q.send(ctx, change, walk{}, outcome, func(e entry) (*wire.Message, error) {
		replay := e.ReplayCopy(q.Subscription.Topology.Queue, time.Now())
		if change.Body == nil {
			return replay, nil
		}
		return replay, bridge.Mend(q.Routes, q.Subscription, replay, change.Body)
	})
	if errors.Is(err, broker.ErrForbidden) {
		err = fmt.Errorf("%w; give it the write permission on amq.default", err)
	}
	return progress, err
}

// narrowToOne makes sure that a mended body cannot take the place of another letter with the same id.
func (q Queue) narrowToOne(ctx context.Context, s Selection) (Selection, error) {
	if len(s.Fingerprints) == 0 && len(s.IDs) == 1 {
		s.Limit = 0
		_, err := q.List(ctx, s, func(l Letter) error {
			if !slices.Contains(s.Fingerprints, l.Fingerprint) {
				s.Fingerprints = append(s.Fingerprints, l.Fingerprint)
			}
			return nil
		})
		switch {
		case err != nil:
			return s, err
		case len(s.Fingerprints) == 0:
			return s, ErrNotFound
		case len(s.Fingerprints) > 1:
			return s, fmt.Errorf("%w; %d have this id, with the fingerprints %.500s", ErrNotOne, len(s.Fingerprints), strings.Join(s.Fingerprints, ", "))
		}
	}
	if len(s.Fingerprints) != 1 {
		return s, ErrNotOne
	}
	s.Limit = 1
	return s, nil
}

// send publishes a copy of each selected letter at the change's rate, and removes the letter once that is confirmed.
func (q Queue) send(ctx context.Context, change Change, w walk, outcome event.Outcome, copyOf func(entry) (*wire.Message, error)) (Progress, error) {
	limiter := rate.NewLimiter(rate.Inf, maxPageSize)
	if change.Rate > 0 {
		limiter = rate.NewLimiter(rate.Limit(change.Rate), int(min(max(change.Rate/10, 1), maxPageSize)))
	}
	w.pace = limiter.Burst()
	progress, err := q.apply(ctx, change, w, outcome, func(entries []entry) (_ []error, err error) {
		copies := make([]*wire.Message, len(entries))
		for i, e := range entries {
			if copies[i], err = copyOf(e); err != nil {
				return nil, err
			}
			if e.GivenID() == "" {
				copies[i].ID = e.ID // so that the webhook gets the id that the operator has seen
			}
		}
		if change.DryRun {
			return make([]error, len(entries)), nil
		}
		if err := limiter.WaitN(ctx, len(entries)); err != nil {
			return nil, err
		}
		return q.Broker.Publish(context.WithoutCancel(ctx), copies...), nil
	})
	switch {
	case errors.Is(err, broker.ErrUnroutable):
		err = fmt.Errorf("queue %s does not exist; start the gateway, or run \"gateway topology apply\"", q.Subscription.Topology.Queue)
	case errors.Is(err, broker.ErrUnconfirmed):
		err = errUnconfirmed
	}
	return progress, err
}

// Purge removes the selected letters for good.
func (q Queue) Purge(ctx context.Context, change Change) (Progress, error) {
	if change.Body != nil {
		return Progress{}, ErrNotOne
	}
	w := walk{pace: maxPageSize, takesAll: change.takesAny() && (change.All || change.Until.IsZero())}
	return q.apply(ctx, change, w, event.Purged, func(entries []entry) ([]error, error) { return make([]error, len(entries)), nil })
}

// step deals with a batch of letters, and returns an error for each, or else one for all.
type step func([]entry) ([]error, error)

// apply passes the selected letters to step in batches, and removes each one for which step
// returns no error, unless it is a dry run. It stops after the first batch with an error.
func (q Queue) apply(ctx context.Context, change Change, w walk, outcome event.Outcome, step step) (progress Progress, err error) {
	if err := change.check(); err != nil {
		return progress, err
	}
	if change.DryRun && change.takesAny() && change.Until.IsZero() && w.tier == "" {
		return q.count(change.Limit)
	}
	w.Queue, w.selection, w.takesAll = q, change.Selection, w.takesAll && !change.DryRun
	w.take = func(selected []entry) (taken []entry, err error) {
		began := time.Now()
		taken, err = step.inBatches(selected, w.pace)
		progress.Done += len(taken)
		if change.DryRun {
			return nil, err
		}
		q.emit(ctx, taken, outcome, began)
		return taken, err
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

func (s step) inBatches(selected []entry, size int) (done []entry, err error) {
	for entries := range slices.Chunk(selected, size) {
		errs, failure := s(entries)
		for i, err := range errs {
			failure = cmp.Or(failure, err)
			if err == nil {
				done = append(done, entries[i])
			}
		}
		if failure != nil {
			return done, failure
		}
	}
	return done, nil
}

func (q Queue) emit(ctx context.Context, entries []entry, outcome event.Outcome, at time.Time) {
	if q.Emit == nil {
		return
	}
	for _, e := range entries {
		subject := event.SubjectOf(&e.Message)
		subject.ID = e.ID
		q.Emit(ctx, event.Intervention{Subject: subject, Subscription: q.Subscription.Name, Outcome: outcome, At: at})
	}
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

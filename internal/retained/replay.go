// Package retained sends the messages that streams have kept to one subscription, for the
// command and the admin API alike. It keeps no state, and holds a few pages of bodies at a time.
package retained

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// Replay is one subscription's way to the retained messages.
type Replay struct {
	Routes       *model.Routes
	Subscription *model.Subscription
	Streams      broker.StreamDialer
	Publish      func(ctx context.Context, batch ...*wire.Message) []error
	// Emit is told of each message that has been sent. It may be nil.
	Emit event.Listener
	// Report is told of progress, at the start and after each page.
	Report func(Progress)
}

// Progress says how far a replay has come.
type Progress struct {
	Total   int64 `json:"total"`   // retained in the time that was asked for
	Scanned int64 `json:"scanned"` // read so far
	Done    int64 `json:"done"`    // selected, and sent
	// Resume is where to go on, or "" if nothing is left. After a dry run, it is all that the run has counted.
	Resume string `json:"resume,omitempty"`
	// Missing lists the ids that were asked for and not found, once everything has been read.
	Missing []string `json:"missing,omitempty"`
	// Notes say what the streams do not cover.
	Notes []string `json:"notes,omitempty"`
}

// Run sends the selected messages to the back of the subscription's queue, in order. After
// an error, going on from [Progress.Resume] misses none, and at worst repeats one page.
func (r Replay) Run(ctx context.Context, request Request) (progress Progress, err error) {
	sources, notes, err := sourcesOf(r.Subscription)
	if err != nil {
		return progress, err
	}
	if err := request.check(); err != nil {
		return progress, err
	}
	err = r.Streams.With(ctx, "replay", func(streams broker.Streams) error {
		s := &run{Replay: r, request: request, streams: streams, sources: sources, progress: Progress{Notes: notes}}
		if err := s.locate(ctx); err != nil {
			return err
		}
		err := s.sendAll(ctx)
		progress = s.progress
		return err
	})
	return progress, err
}

// run is a replay under way. Its reader has the cursors, and its sender the sources and the progress.
type run struct {
	Replay
	request  Request
	streams  broker.Streams
	sources  []source
	progress Progress
}

// sendAll reads the next page while the last one is being confirmed.
func (r *run) sendAll(ctx context.Context) error {
	limiter, whole := r.request.limiter(), resumeText(r.sources)
	r.progress.Resume = whole
	r.Report(r.progress)

	reader, pages := newReader(r, limiter.Burst()), make(chan page)
	group, ctx := errgroup.WithContext(ctx)
	var readErr error // which must not cut off the pages that were read before it
	group.Go(func() error {
		defer close(pages)
		readErr = reader.read(ctx, pages)
		return nil
	})
	group.Go(func() error {
		for p := range pages {
			if err := r.send(ctx, p, limiter); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil || readErr != nil {
		return cmp.Or(err, readErr)
	}
	r.progress.Resume, r.progress.Missing = "", reader.missing()
	if r.request.DryRun {
		r.progress.Resume = whole
	}
	return nil
}

// send moves the sources on past what has been confirmed, up to the first message that has not.
func (r *run) send(ctx context.Context, p page, limiter *rate.Limiter) error {
	began := time.Now()
	errs := make([]error, len(p.messages))
	if !r.request.DryRun && len(p.messages) > 0 {
		if err := limiter.WaitN(ctx, len(p.messages)); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		began = time.Now()
		copies := make([]*wire.Message, len(p.messages))
		for i, m := range p.messages {
			copies[i] = m.RetainedCopy(r.Subscription.Topology.Queue, began)
		}
		errs = r.Publish(context.WithoutCancel(ctx), copies...)
	}
	for i, m := range p.messages {
		if errs[i] != nil {
			r.advance(p.readUpTo(i))
			return r.explain(errs[i])
		}
		r.progress.Done++
		if r.Emit != nil && !r.request.DryRun {
			r.Emit(ctx, event.Intervention{Subject: event.SubjectOf(&m.Message), Subscription: r.Subscription.Name, Outcome: event.Resent, At: began})
		}
	}
	r.progress.Notes = append(r.progress.Notes, p.notes...)
	r.advance(p.next)
	r.Report(r.progress)
	return nil
}

// advance takes each source's next offset.
func (r *run) advance(next []int64) {
	for i := range r.sources {
		r.progress.Scanned += next[i] - r.sources[i].next
		r.sources[i].next = next[i]
	}
	if !r.request.DryRun {
		r.progress.Resume = resumeText(r.sources)
	}
}

// explain gives a remedy to the broker's refusal of a copy.
func (r *run) explain(err error) error {
	queue := r.Subscription.Topology.Queue
	switch {
	case errors.Is(err, broker.ErrForbidden):
		return fmt.Errorf("%w; give it the write permission on amq.default", err)
	case errors.Is(err, broker.ErrUnroutable):
		return fmt.Errorf(`queue %s does not exist; start the gateway, or run "gateway topology apply"`, queue)
	case errors.Is(err, broker.ErrRejected):
		return fmt.Errorf("queue %s is full or has no leader; go on once it has room, at a rate that its subscription can keep up with", queue)
	case errors.Is(err, broker.ErrUnconfirmed):
		return fmt.Errorf("%w, as happens during a memory or disk alarm; the last ones may still arrive", broker.ErrUnconfirmed)
	}
	return err
}

package retained

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hopgate/hopgate/internal/broker"
)

// locate finds the offsets at which each source starts and ends. It reads nothing in between.
func (r *run) locate(ctx context.Context) (err error) {
	notes := make([]string, len(r.sources))
	if r.request.Resume != "" {
		err = r.locateResumed(ctx)
	} else {
		group, ctx := errgroup.WithContext(ctx)
		for i := range r.sources {
			group.Go(func() (err error) {
				notes[i], err = r.sources[i].locate(ctx, r.streams, r.request)
				return err
			})
		}
		err = group.Wait()
	}
	for i, s := range r.sources {
		r.progress.Total += s.end - s.next
		if notes[i] != "" {
			r.progress.Notes = append(r.progress.Notes, notes[i])
		}
	}
	return err
}

// locateResumed takes the offsets from the request, and refuses those that a stream has never reached.
func (r *run) locateResumed(ctx context.Context) error {
	if err := resume(r.sources, r.request.Resume); err != nil {
		return err
	}
	for _, s := range r.sources {
		if s.next == s.end {
			continue
		}
		_, err := s.first(ctx, r.streams, broker.Position{Offset: s.end - 1, Patience: emptyAfter})
		if errors.Is(err, broker.ErrEmpty) {
			return RequestError(fmt.Sprintf("stream %q does not reach offset %d; unless it lacks a majority of its nodes, the offsets are "+
				"those of another stream, or of one that was deleted, so give since in place of resume", s.Stream, s.end-1))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AMQP cannot ask where a stream ends, or whether it has an entry, so only a silence tells.
const (
	// emptyAfter is the silence after which an entry is taken not to exist.
	emptyAfter = 2 * time.Second
	// endsAfter is that after which a chunk, whose entries the broker sends in one go, is taken to have ended.
	endsAfter = 500 * time.Millisecond
)

// locate returns a note if the stream does not reach back far enough.
func (s *source) locate(ctx context.Context, streams broker.Streams, request Request) (note string, err error) {
	oldest, err := s.first(ctx, streams, broker.Position{Patience: emptyAfter})
	if errors.Is(err, broker.ErrEmpty) {
		return fmt.Sprintf("Nothing of exchange %q is retained, or its stream lacks a majority of its nodes.", s.Exchange), nil
	}
	if err != nil {
		return "", err
	}
	if s.end, err = s.findEnd(ctx, streams); err != nil {
		return "", err
	}
	if until := request.Until.Time; !until.IsZero() && time.Until(until) < broker.ClockSlack {
		if s.end, err = s.offsetAt(ctx, streams, until.Add(time.Second-1).Truncate(time.Second)); err != nil {
			return "", err
		}
	}
	if s.next, err = s.offsetAt(ctx, streams, request.start()); err != nil {
		return "", err
	}
	if s.next > oldest.Offset || request.Since.Time.IsZero() {
		return "", nil
	}
	note = fmt.Sprintf("The stream of exchange %q does not reach back to %s", s.Exchange, timeText(request.Since.Time))
	if at := oldest.RetainedAt(); !at.IsZero() {
		note += "; its oldest message is from " + timeText(at)
	}
	return note + ".", nil
}

// findEnd is for a stream that is not empty. It reads the last chunk up to a silence or, since
// a busy stream has none, until a new entry tells the end.
func (s *source) findEnd(ctx context.Context, streams broker.Streams) (end int64, err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	entries, err := streams.Read(reading, s.Stream, broker.Position{Last: true, Prefetch: s.prefetch, Patience: endsAfter})
	if err != nil {
		return 0, err
	}
	var coming broker.Entry
	var comingErr error
	var watching sync.WaitGroup
	watching.Go(func() {
		defer stop()
		coming, comingErr = s.first(reading, streams, broker.Position{Next: true})
	})
	for entry, readErr := range entries {
		if err = readErr; err == nil {
			end = entry.Offset + 1
		}
	}
	stop()
	watching.Wait()
	switch {
	case comingErr == nil:
		return coming.Offset, nil
	case errors.Is(err, broker.ErrEmpty) && end > 0:
		return end, nil
	case !errors.Is(comingErr, context.Canceled):
		err = comingErr
	}
	return 0, fmt.Errorf("cannot find the end of stream %q: %w", s.Stream, err)
}

// offsetAt returns that of the first entry which was stored at or after a time, but none past the source's end.
func (s *source) offsetAt(ctx context.Context, streams broker.Streams, at time.Time) (int64, error) {
	entry, err := s.first(ctx, streams, broker.Position{Since: at, Patience: emptyAfter})
	if errors.Is(err, broker.ErrEmpty) {
		return s.end, nil
	}
	return min(entry.Offset, s.end), err
}

// first returns the entry at a position.
func (s *source) first(ctx context.Context, streams broker.Streams, from broker.Position) (broker.Entry, error) {
	from.Prefetch = 1
	entries, err := streams.Read(ctx, s.Stream, from)
	if err != nil {
		return broker.Entry{}, err
	}
	next, stop := iter.Pull2(entries)
	defer stop()
	entry, err, _ := next() // the last yield is an error
	return entry, err
}

func timeText(at time.Time) string { return at.UTC().Format(time.RFC3339) }

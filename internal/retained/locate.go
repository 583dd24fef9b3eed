package retained

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hopgate/hopgate/internal/broker"
)

// locate finds the offsets at which each source starts and ends. It reads nothing in between.
func (r *run) locate(ctx context.Context) (err error) {
	notes := make([]string, len(r.sources))
	if r.request.Resume != "" {
		err = resume(r.sources, r.request.Resume)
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

// quiet is how long nothing must come before a stream's last chunk is taken to have ended.
const quiet = 500 * time.Millisecond

// locate returns a note if the stream does not reach back far enough.
func (s *source) locate(ctx context.Context, streams broker.Streams, request Request) (note string, err error) {
	last, err := broker.Last(ctx, streams, s.Stream, s.prefetch, quiet)
	if errors.Is(err, broker.ErrEmpty) {
		return fmt.Sprintf("Nothing of exchange %q is retained, or its stream lacks a majority of its nodes.", s.Exchange), nil
	}
	if err != nil {
		return "", err
	}
	oldest, err := broker.First(ctx, streams, s.Stream, broker.Position{}, broker.StalledAfter)
	if err != nil {
		return "", err
	}
	if s.next, err = s.offsetAt(ctx, streams, request.start(), last); err != nil {
		return "", err
	}
	s.end = last.Offset + 1
	if until := request.Until.Time; !until.IsZero() && time.Since(until) > -broker.ClockSlack {
		if s.end, err = s.offsetAt(ctx, streams, until.Add(time.Second-1).Truncate(time.Second), last); err != nil {
			return "", err
		}
	}
	s.end = max(s.end, s.next)
	if s.next > oldest.Offset || request.Since.Time.IsZero() {
		return "", nil
	}
	note = fmt.Sprintf("The stream of exchange %q does not reach back to %s", s.Exchange, timeText(request.Since.Time))
	if at := oldest.RetainedAt(); !at.IsZero() {
		note += "; its oldest message is from " + timeText(at)
	}
	return note + ".", nil
}

// offsetAt returns that of the first entry which was stored at or after a time, or else the one past last.
// The broker says nothing if there is no such entry, which can be believed only if last is not clearly later.
func (s *source) offsetAt(ctx context.Context, streams broker.Streams, at time.Time, last broker.Entry) (int64, error) {
	stamp := last.RetainedAt()
	isSure, patience := stamp.After(at.Add(broker.ClockSlack)) && stamp.Before(time.Now()), broker.EmptyAfter
	if isSure {
		patience = broker.StalledAfter
	}
	entry, err := broker.First(ctx, streams, s.Stream, broker.Position{Since: at}, patience)
	switch {
	case errors.Is(err, broker.ErrEmpty) && isSure:
		return 0, broker.ErrStalled
	case errors.Is(err, broker.ErrEmpty):
		return last.Offset + 1, nil
	}
	return min(entry.Offset, last.Offset+1), err
}

func timeText(at time.Time) string { return at.UTC().Format(time.RFC3339) }

package broker

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// Streams is a connection that no message shares, so a stream that is down delays none. It is
// never restored. It is safe for concurrent use.
type Streams interface {
	// Ensure declares a stream or, where it may not, checks that it exists.
	// An error that wraps ErrOtherLimits leaves the stream usable.
	Ensure(topology.Stream) error
	// Append returns nil once the stream has stored an entry. It waits for as long as an alarm lasts.
	Append(ctx context.Context, stream string, body []byte) error
	// Read starts to receive from a stream. That works during an alarm only before the first Append.
	Read(ctx context.Context, stream string, from Position) (Entries, error)
	Close()
}

// Entries yields a stream's entries, and waits for more. Its last yield is an error, also when the context of its Read ends.
type Entries = iter.Seq2[Entry, error]

// Entry is one message in a stream. Its timestamp is by its writer's clock, in whole seconds.
type Entry struct {
	Offset int64
	wire.Message
}

// Position is where reading starts. A few earlier entries may come too. The zero Position is the first entry.
type Position struct {
	Last   bool
	Offset int64
	Since  time.Time // by the broker's clock, in whole seconds
	// Prefetch bounds the entries that are held ahead of the reader. It is 0 for the default.
	Prefetch int
}

// The ways in which a stream fails.
var (
	// ErrRefused means that the broker's user may not use the stream, or that it is missing and may not be declared.
	ErrRefused = errors.New("the broker refuses the stream")
	// ErrOtherLimits means that the stream exists, and keeps more or less than was asked for.
	ErrOtherLimits = errors.New("the stream has other limits")
	// ErrEmpty means that no entry came.
	ErrEmpty = errors.New("the stream is empty, or lacks a majority of its nodes")
)

// chunkTime is how long the entries that the broker has stored together get to follow the first of them.
const chunkTime = 25 * time.Millisecond

// Last finds the end of a stream, for which AMQP cannot ask. It reads from the last chunk until
// nothing has come for quiet, or for four times that in all. It gives ErrEmpty if nothing comes for a while.
func Last(ctx context.Context, streams Streams, stream string, prefetch int, quiet time.Duration) (last Entry, err error) {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	entries, err := streams.Read(reading, stream, Position{Last: true, Prefetch: prefetch})
	if err != nil {
		return last, err
	}
	timer := time.AfterFunc(EmptyAfter, func() { stop(ErrEmpty) })
	defer timer.Stop()
	var deadline time.Time
	for entry, readErr := range entries {
		if err = readErr; err != nil {
			break
		}
		last, deadline = entry, cmp.Or(deadline, time.Now().Add(4*quiet))
		timer.Reset(min(quiet, time.Until(deadline)))
	}
	if !deadline.IsZero() && errors.Is(err, ErrEmpty) {
		return last, nil
	}
	return last, err
}

// First returns the entry at a position, or ErrEmpty if none comes in time.
func First(ctx context.Context, streams Streams, stream string, from Position, patience time.Duration) (Entry, error) {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	from.Prefetch = 1
	entries, err := streams.Read(reading, stream, from)
	if err != nil {
		return Entry{}, err
	}
	defer time.AfterFunc(patience, func() { stop(ErrEmpty) }).Stop()
	for entry, err := range entries {
		return entry, err
	}
	return Entry{}, ErrEmpty
}

const (
	// EmptyAfter is how long to wait for an entry that may not exist.
	EmptyAfter = 2 * time.Second
	// StalledAfter is how long to wait for one that does.
	StalledAfter = 10 * time.Second
	// ClockSlack is how far the clocks of the replicas and the broker may be apart.
	ClockSlack = 15 * time.Second
)

// ErrStalled means that an entry which is known to be there has not come.
var ErrStalled = errors.New("the broker has stopped sending the stream")

// Scan yields the entries from a time up to the present end, and at least the last one. It ends after an error.
func Scan(ctx context.Context, streams Streams, stream string, since time.Time) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		last, err := Last(ctx, streams, stream, 0, chunkTime)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		if latest := last.Timestamp.Add(-ClockSlack); since.After(latest) { // from past the end, nothing would come
			since = latest
		}
		reading, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		entries, err := streams.Read(reading, stream, Position{Since: since})
		if err != nil {
			yield(Entry{}, err)
			return
		}
		timer := time.AfterFunc(StalledAfter, func() { stop(ErrStalled) })
		defer timer.Stop()
		for entry, err := range entries {
			more := yield(entry, err)
			if !more || err != nil || entry.Offset >= last.Offset {
				return
			}
			timer.Reset(StalledAfter)
		}
	}
}

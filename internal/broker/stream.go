package broker

import (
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

// Position is where reading starts, and how it goes on. A few earlier entries may come too. The zero Position is the first entry.
type Position struct {
	Last   bool
	Next   bool // only the entries that are yet to be written
	Offset int64
	Since  time.Time // by the broker's clock, in whole seconds

	// Prefetch bounds the entries that are held ahead of the reader. It is 0 for the default.
	Prefetch int
	// Patience, unless it is 0, ends the entries with ErrEmpty once the broker has had nothing
	// to send for so long. Time that a slow network takes does not count.
	Patience time.Duration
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

// lastEntry finds the end of a stream. AMQP cannot ask for it, so it gives ErrEmpty if nothing comes for a while.
func lastEntry(ctx context.Context, streams Streams, stream string) (last Entry, err error) {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	entries, err := streams.Read(reading, stream, Position{Last: true})
	if err != nil {
		return last, err
	}
	timer := time.AfterFunc(emptyAfter, func() { stop(ErrEmpty) })
	defer timer.Stop()
	found := false
	for entry, readErr := range entries {
		if err = readErr; err != nil {
			break
		}
		if !found {
			timer.Reset(chunkTime)
		}
		last, found = entry, true
	}
	if found && errors.Is(err, ErrEmpty) {
		return last, nil
	}
	return last, err
}

const (
	// emptyAfter is how long a scan waits for its first entry, and stalledAfter for any other.
	emptyAfter, stalledAfter = 2 * time.Second, 10 * time.Second
	// ClockSlack is how far the clocks of the replicas and the broker may be apart.
	ClockSlack = 15 * time.Second
)

var errStalled = errors.New("the broker has stopped sending the stream")

// Scan yields the entries from a time up to the present end, and at least the last one. It ends after an error.
func Scan(ctx context.Context, streams Streams, stream string, since time.Time) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		last, err := lastEntry(ctx, streams, stream)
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
		timer := time.AfterFunc(stalledAfter, func() { stop(errStalled) })
		defer timer.Stop()
		for entry, err := range entries {
			more := yield(entry, err)
			if !more || err != nil || entry.Offset >= last.Offset {
				return
			}
			timer.Reset(stalledAfter)
		}
	}
}

package memory

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// maxStreamBytes is the most that a stream keeps, whatever its own limit.
const maxStreamBytes = 64 << 20

// streams implements [broker.Streams]. A stream exists from its first use.
type streams struct {
	mu     sync.Mutex
	byName map[string]*stream
}

// stream is guarded by the mutex of its streams.
type stream struct {
	limits  topology.Stream
	entries []stored
	next    int64 // offset
	bytes   int64
	grown   chan struct{} // closed and replaced with each entry
}

// stored is an entry, and when it came.
type stored struct {
	broker.Entry
	at time.Time
}

// DialStreams is a [broker.StreamDialer].
func (b *Broker) DialStreams(context.Context, string) (broker.Streams, error) { return &b.streams, nil }

// named needs mu to be held.
func (s *streams) named(name string) *stream {
	if s.byName == nil {
		s.byName = map[string]*stream{}
	}
	if s.byName[name] == nil {
		s.byName[name] = &stream{grown: make(chan struct{})}
	}
	return s.byName[name]
}

func (s *streams) Ensure(limits topology.Stream) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.named(limits.Name).limits = limits
	return nil
}

func (s *streams) Append(_ context.Context, name string, body []byte) error {
	s.append(name, wire.Message{Timestamp: time.Now(), Body: body})
	return nil
}

func (s *streams) append(name string, m wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.named(name)
	st.entries = append(st.entries, stored{broker.Entry{Offset: st.next, Message: m}, time.Now()})
	st.next, st.bytes = st.next+1, st.bytes+int64(len(m.Body))
	for len(st.entries) > 1 && st.isOverLimits() {
		st.bytes -= int64(len(st.entries[0].Body))
		st.entries[0], st.entries = stored{}, st.entries[1:]
	}
	close(st.grown)
	st.grown = make(chan struct{})
}

func (st *stream) isOverLimits() bool {
	return st.bytes > maxStreamBytes || st.limits.MaxBytes > 0 && st.bytes > st.limits.MaxBytes ||
		st.limits.MaxAge > 0 && time.Since(st.entries[0].at) > st.limits.MaxAge
}

func (s *streams) Read(ctx context.Context, name string, from broker.Position) (broker.Entries, error) {
	offset := s.offsetOf(name, from)
	return func(yield func(broker.Entry, error) bool) {
		for ctx.Err() == nil {
			entry, grown := s.entryFrom(name, offset)
			if grown != nil {
				var silence <-chan time.Time
				if from.Patience > 0 {
					silence = time.After(from.Patience)
				}
				select {
				case <-silence:
					yield(broker.Entry{}, broker.ErrEmpty)
					return
				case <-grown:
				case <-ctx.Done():
				}
				continue
			}
			more := yield(entry, nil)
			if !more {
				return
			}
			offset = entry.Offset + 1
		}
		yield(broker.Entry{}, context.Cause(ctx))
	}, nil
}

func (s *streams) offsetOf(name string, from broker.Position) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.named(name)
	switch {
	case from.Last:
		return st.next - 1
	case from.Next:
		return st.next
	case from.Offset > 0:
		return from.Offset
	}
	i, _ := slices.BinarySearchFunc(st.entries, from.Since, func(e stored, at time.Time) int { return e.at.Compare(at) })
	return st.next - int64(len(st.entries)-i)
}

// entryFrom returns the first entry at or after an offset. If there is none, it returns a channel to wait on instead.
func (s *streams) entryFrom(name string, offset int64) (broker.Entry, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.named(name)
	unread := min(st.next-offset, int64(len(st.entries)))
	if unread <= 0 {
		return broker.Entry{}, st.grown
	}
	return st.entries[int64(len(st.entries))-unread].Entry, nil
}

func (s *streams) len(name string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.named(name).entries))
}

func (s *streams) Close() {}

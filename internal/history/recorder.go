package history

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/status"
)

const (
	// A group that is not full waits for linger, and for spacing since the one before. A search
	// takes time for each group, so they should be few.
	linger, spacing = 100 * time.Millisecond, time.Second
	// keepAlive is how often an idle writer shows that it has nothing to write.
	keepAlive = 30 * time.Second
	// behindAfter is how long a group may go unconfirmed before the status says so.
	behindAfter = 2 * time.Second
)

// Recorder writes one replica's records.
type Recorder struct {
	// Others, if set before Run, returns the heartbeats of the other replicas.
	Others func() []status.Heartbeat

	dial    broker.StreamDialer
	stream  topology.Stream
	log     *slog.Logger
	replica string
	command bool
	began   time.Time
	buffer  *buffer

	mu          sync.Mutex
	written     heading // of the last group that the stream has confirmed
	unconfirmed *group
	failure     error
	otherLimits error
}

// NewRecorder returns a recorder that holds its records until [Recorder.Run] runs.
func NewRecorder(dial broker.StreamDialer, stream topology.Stream, replica string, log *slog.Logger) *Recorder {
	return &Recorder{dial: dial, stream: stream, log: log, replica: replica, began: time.Now(), buffer: newBuffer()}
}

// NewCommandRecorder is [NewRecorder] for what an operator does with a command.
func NewCommandRecorder(dial broker.StreamDialer, stream topology.Stream, log *slog.Logger) *Recorder {
	host, _ := os.Hostname() // it is only a label
	r := NewRecorder(dial, stream, "command on "+host, log)
	r.command = true
	return r
}

// Listen is an [event.Listener]. It never waits for the broker.
func (r *Recorder) Listen(_ context.Context, e event.Event) {
	if record, ok := recordOf(e); ok {
		r.buffer.add(record.appendTo(make([]byte, 0, 256)), record.At)
	}
}

// Run writes until ctx ends, and then gives what is left a few seconds.
func (r *Recorder) Run(ctx context.Context) {
	write := func(streams broker.Streams) error { return r.write(ctx, streams) }
	r.dial.Keep(ctx, "history", write, r.noteFailure)
	if !r.written.Last && r.Status().BehindSince.IsZero() { // ctx has ended before there was a connection
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), behindAfter)
		defer cancel()
		if err := r.dial.With(last, "history", write); err != nil {
			r.noteFailure(err)
		}
	}
	if _, isEmpty, _ := r.buffer.state(); !isEmpty || r.unconfirmed != nil && len(r.unconfirmed.records) > 0 {
		r.log.Warn("the last records of the history were not written")
	}
}

// write returns nil once it has written the last group.
func (r *Recorder) write(ctx context.Context, streams broker.Streams) error {
	err := streams.Ensure(r.stream)
	if err != nil && !errors.Is(err, broker.ErrOtherLimits) {
		return err
	}
	r.noteLimits(err)
	for {
		g := r.next(ctx.Err() != nil)
		if err := streams.Append(context.WithoutCancel(ctx), r.stream.Name, g.encode()); err != nil {
			return err
		}
		r.noteWritten()
		if g.Last {
			return nil
		}
		r.awaitGroup(ctx, g.Sent)
	}
}

// next returns a group again until it is confirmed. A search passes over repeats.
func (r *Recorder) next(stopping bool) group {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unconfirmed == nil {
		g, only := r.buffer.take()
		g.Replica, g.Command, g.Began, g.Number, g.Last = r.replica, r.command, r.began, r.written.Number+1, stopping && only
		if r.Others != nil {
			g.Others = gapsOf(r.Others(), g.UpTo)
		}
		r.unconfirmed = &g
	}
	r.unconfirmed.Sent = time.Now()
	return *r.unconfirmed
}

func (r *Recorder) awaitGroup(ctx context.Context, lastSent time.Time) {
	for due, lingering := time.After(keepAlive), false; ; {
		full, isEmpty, _ := r.buffer.state()
		if full > 0 {
			return
		}
		if !isEmpty && !lingering {
			due, lingering = time.After(max(linger, spacing-time.Since(lastSent))), true
		}
		select {
		case <-r.buffer.opened:
		case <-r.buffer.filled:
		case <-due:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (r *Recorder) noteWritten() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		r.log.Info("the history is written again")
	}
	r.written, r.unconfirmed, r.failure = r.unconfirmed.heading, nil, nil
}

func (r *Recorder) noteFailure(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.log.Warn("cannot write the history; messages flow as usual", "error", err)
	}
	r.failure = err
}

func (r *Recorder) noteLimits(otherLimits error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if otherLimits != nil && r.otherLimits == nil {
		r.log.Warn("the history does not keep what the routes ask for", "error", otherLimits)
	}
	r.otherLimits = otherLimits
}

var errUnconfirmed = errors.New("the broker does not confirm the records, as during a memory or disk alarm, or without a majority of its nodes")

// Status says whether the writing keeps up.
func (r *Recorder) Status() *status.History {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	_, isEmpty, dropped := r.buffer.state()
	state, failure := &status.History{Dropped: dropped, Groups: r.written.Number, WrittenTo: cmp.Or(r.written.UpTo, r.began)}, r.failure
	if r.unconfirmed != nil && time.Since(r.unconfirmed.Sent) > behindAfter {
		failure = cmp.Or(failure, errUnconfirmed)
	}
	if failure != nil {
		state.BehindSince = state.WrittenTo
	} else if isEmpty && r.unconfirmed == nil {
		state.WrittenTo = now
	}
	if problem := cmp.Or(failure, r.otherLimits); problem != nil {
		state.Problem = problem.Error()
	}
	return state
}

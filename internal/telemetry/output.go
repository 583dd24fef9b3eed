package telemetry

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const (
	// outputBuffer is how many bytes may wait behind the write under way.
	outputBuffer = 1 << 20
	// outputPatience is how long a line waits for room, so that a burst loses nothing to a reader that keeps up.
	outputPatience = 100 * time.Millisecond
	// outputFlush is how long the last lines may delay the exit.
	outputFlush = 2 * time.Second
)

// droppedLines counts for the whole process, as the standard streams belong to it.
var droppedLines atomic.Int64

// Output writes to a standard stream in the background. If the stream's reader stops, or
// goes away, it drops lines and counts them, so that the gateway never waits for a reader.
type Output struct {
	file *os.File

	mu         sync.Mutex
	waiting    []byte
	unreported int           // lines that were dropped since the last notice
	stalled    bool          // a line has waited in vain for the write under way
	taken      chan struct{} // closed when waiting is next emptied
	idle       chan struct{} // closed when all is written; nil if it is
}

// NewOutput wraps a stream. Call Flush before the program ends.
func NewOutput(file *os.File) *Output { return &Output{file: file, taken: make(chan struct{})} }

// Logger writes text to a terminal and JSON to anything else.
func Logger(out io.Writer, level slog.Level) *slog.Logger {
	file, _ := out.(*os.File)
	if output, ok := out.(*Output); ok {
		file = output.file
	}
	options := &slog.HandlerOptions{Level: level}
	if term.IsTerminal(int(file.Fd())) {
		return slog.New(slog.NewTextHandler(out, options))
	}
	return slog.New(slog.NewJSONHandler(out, options))
}

// Write takes whole lines, and never fails.
func (o *Output) Write(lines []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.waiting) >= outputBuffer && !o.stalled {
		o.awaitRoom()
	}
	if o.stalled {
		o.drop(lines)
		return len(lines), nil
	}
	o.waiting = append(o.waiting, lines...)
	if o.idle == nil {
		o.idle = make(chan struct{})
		go o.drain()
	}
	return len(lines), nil
}

// awaitRoom gives up the lock while it waits.
func (o *Output) awaitRoom() {
	taken := o.taken
	o.mu.Unlock()
	await(taken, outputPatience)
	o.mu.Lock()
	if taken == o.taken {
		o.stalled = true
	}
}

func (o *Output) drop(lines []byte) {
	count := bytes.Count(lines, []byte("\n"))
	o.unreported += count
	droppedLines.Add(int64(count))
}

// drain writes until nothing waits.
func (o *Output) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.waiting) > 0 {
		lines, dropped := o.waiting, o.unreported
		close(o.taken)
		o.waiting, o.stalled, o.taken = nil, false, make(chan struct{})

		o.mu.Unlock()
		written, err := o.file.Write(lines)
		if err == nil && dropped > 0 {
			err = o.report(dropped)
		}
		o.mu.Lock()

		o.drop(lines[written:])
		if err == nil {
			o.unreported -= dropped
		}
	}
	close(o.idle)
	o.idle = nil
}

// report writes straight to the stream, so that neither the log's level nor a full buffer hides the gap.
func (o *Output) report(dropped int) error {
	notice := slog.NewRecord(time.Now(), slog.LevelWarn, "dropped lines that could not be written", 0)
	notice.Add("lines", dropped)
	return Logger(o.file, slog.LevelWarn).Handler().Handle(context.Background(), notice)
}

// Flush waits a short while for the last lines to be written.
func (o *Output) Flush() {
	o.mu.Lock()
	idle := o.idle
	o.mu.Unlock()
	if idle != nil {
		await(idle, outputFlush)
	}
}

func await(done <-chan struct{}, atMost time.Duration) {
	select {
	case <-done:
	case <-time.After(atMost):
	}
}

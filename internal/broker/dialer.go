package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
)

// StreamDialer connects to the broker's streams. role names the connection.
type StreamDialer func(ctx context.Context, role string) (Streams, error)

// closeGrace is how long a connection stays open for a last write.
const closeGrace = 2 * time.Second

// With runs use on a new connection. Soon after ctx ends, it closes the connection, which ends every call on it.
func (dial StreamDialer) With(ctx context.Context, role string, use func(Streams) error) error {
	streams, err := dial(ctx, role)
	if err != nil {
		return err
	}
	var closing sync.WaitGroup
	defer closing.Wait()
	using, done := context.WithCancel(context.Background())
	defer done()
	closing.Go(func() {
		select {
		case <-ctx.Done():
			_ = backoff.Sleep(using, closeGrace)
		case <-using.Done():
		}
		streams.Close()
	})
	return use(streams)
}

var (
	redialBackoff = backoff.Doubling{First: 100 * time.Millisecond, Max: time.Second}
	// refusalBackoff is slower, because each refusal is a line in the broker's log.
	refusalBackoff = backoff.Doubling{First: 100 * time.Millisecond, Max: time.Minute}
)

// Keep runs use on one connection after another until ctx ends, and tells failed why each has ended early.
func (dial StreamDialer) Keep(ctx context.Context, role string, use func(Streams) error, failed func(error)) {
	for failures, refusals := 0, 0; ; {
		began := time.Now()
		err := dial.With(ctx, role, use)
		if ctx.Err() != nil {
			return
		}
		failed(err)
		if time.Since(began) > 10*redialBackoff.Max {
			failures, refusals = 0, 0
		}
		delay := redialBackoff.Delay(failures)
		failures++
		if errors.Is(err, ErrRefused) {
			delay = refusalBackoff.Delay(refusals)
			refusals++
		}
		if err := backoff.Sleep(ctx, delay); err != nil {
			return
		}
	}
}

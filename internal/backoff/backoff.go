// Package backoff spaces out repeated tries.
package backoff

import (
	"context"
	"time"
)

// Doubling is a wait that starts at First and doubles up to Max.
type Doubling struct{ First, Max time.Duration }

// Delay returns the next wait, given the number of earlier waits.
func (d Doubling) Delay(waits int) time.Duration {
	delay := d.First
	for range waits {
		delay *= 2
		if delay >= d.Max {
			return d.Max
		}
	}
	return delay
}

// Sleep waits for delay, and fails if ctx ends first.
func Sleep(ctx context.Context, delay time.Duration) error {
	if delay <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}

// Wake ends the wait of whoever reads a channel with room for one signal, or else its next wait. It never blocks.
func Wake(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

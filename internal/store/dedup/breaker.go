package dedup

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"
)

// cooldown is how long the store is skipped after a failure, so that a store that hangs does
// not slow every message down.
const cooldown = time.Second

var errCoolingDown = errors.New("the store has just failed")

// WithBreaker wraps a store in a circuit breaker, and logs when the store starts and stops
// failing. During a cooldown Get and Claim fail at once. Put always tries the store, because
// its failure dead-letters a delivery.
func WithBreaker(store Store, log *slog.Logger) Store { return &breaker{Store: store, log: log} }

type breaker struct {
	Store
	log      *slog.Logger
	failedAt atomic.Pointer[time.Time] // nil while all is well
}

func (b *breaker) Get(ctx context.Context, key string) (string, error) {
	if err := b.allow(); err != nil {
		return "", err
	}
	value, err := b.Store.Get(ctx, key)
	return value, b.record(ctx, err)
}

func (b *breaker) Claim(ctx context.Context, entries ...Entry) ([]string, error) {
	if err := b.allow(); err != nil {
		return nil, err
	}
	previous, err := b.Store.Claim(ctx, entries...)
	return previous, b.record(ctx, err)
}

func (b *breaker) Put(ctx context.Context, entries ...Entry) error {
	return b.record(ctx, b.Store.Put(ctx, entries...))
}

// allow fails during a cooldown. After it, one caller may try the store, and a new cooldown
// starts for the others.
func (b *breaker) allow() error {
	at := b.failedAt.Load()
	if at == nil {
		return nil
	}
	if time.Since(*at) < cooldown {
		return errCoolingDown
	}
	first := b.failedAt.CompareAndSwap(at, new(time.Now()))
	if !first {
		return errCoolingDown
	}
	return nil
}

// record notes a call's outcome, and returns err. A cancelled call says nothing about the store.
func (b *breaker) record(ctx context.Context, err error) error {
	switch {
	case err == nil:
		wasFailing := b.failedAt.Swap(nil) != nil
		if wasFailing {
			b.log.Info("the dedup store works again")
		}
	case !errors.Is(ctx.Err(), context.Canceled):
		wasFailing := b.failedAt.Swap(new(time.Now())) != nil
		if !wasFailing {
			b.log.Error("the dedup store fails; repeats go unnoticed, and deliveries cannot be marked", "error", err)
		}
	}
	return err
}

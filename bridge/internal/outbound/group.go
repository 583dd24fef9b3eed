package outbound

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/wire"
)

// group is the deliveries that one call carries, in their queue's order. Without batch it has one member.
type group []*delivery

// finish gives each member its result, and returns those that are to try again. It
// reuses g. Nothing may touch a finished member, whose own goroutine has gone on.
func (g group) finish(resultOf func(*delivery) result) (rest group) {
	return slices.DeleteFunc(g, func(d *delivery) bool {
		res := resultOf(d)
		switch {
		case res == tryAgain:
			return false
		case d.batchResult != nil:
			d.batchResult <- res
		default:
			d.callResult = res
		}
		return true
	})
}

func (g group) withoutTooOld() group {
	return g.finish(func(d *delivery) result {
		if d.isTooOld() {
			return tooOld
		}
		return tryAgain
	})
}

// expiry is the earliest of the members', or zero.
func (g group) expiry() (earliest time.Time) {
	for _, d := range g {
		if expiry := d.expiry(); !expiry.IsZero() && (earliest.IsZero() || expiry.Before(earliest)) {
			earliest = expiry
		}
	}
	return earliest
}

// awaitTurn waits until each member's retry is due, and each earlier delivery with a member's key is settled or in this group.
func (g group) awaitTurn(ctx context.Context) error {
	keys := map[string]bool{"": true}
	for _, d := range g {
		if err := backoff.Sleep(ctx, time.Until(d.notBefore)); err != nil {
			return err
		}
		if keys[d.orderKey] {
			continue
		}
		keys[d.orderKey] = true
		if err := d.keyTurn.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// asCaller describes the group to the limiter.
func (g group) asCaller() caller {
	c := caller{published: g[0].Timestamp, canPostpone: g[0].settings.Policy.UsesTiers()}
	for _, d := range g {
		if failed := d.lastFailure(); failed.After(c.failed) {
			c.failed = failed
		}
	}
	return c
}

func (g group) noteFailure(now time.Time) {
	for _, d := range g {
		d.firstFailed, d.lastFailed = cmp.Or(d.firstFailed, now), now
	}
}

// keep encrypts a failed call's response like the group's messages. A response may quote any of
// them, so none is kept if they are not all encrypted with the same keys.
func (g group) keep(response []byte) string {
	if len(response) == 0 {
		return ""
	}
	message := g[0].decoded.message
	if slices.ContainsFunc(g, func(d *delivery) bool { return d.decoded.message.Encryption != message.Encryption }) {
		return ""
	}
	return wire.KeepResponse(response, int(g[0].settings.KeepResponse), string(message.Encryption), message.Keyring)
}

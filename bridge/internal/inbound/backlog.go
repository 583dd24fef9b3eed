package inbound

import (
	"cmp"
	"errors"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/store/outbox"
)

// backlog is one message's entries on one shelf of the outbox, and how far the
// relay has come with them. No backlog holds up another.
type backlog struct {
	backlogKey
	after uint64 // the last parked entry that this round has tried

	// singlyUntil is the last entry that must be sent alone. One bad entry fails
	// all on its channel, and one is enough to find out whether the broker is back.
	singlyUntil uint64
	// suspectSince is when the first entry began to close every channel that it is sent on.
	suspectSince time.Time
}

type backlogKey struct {
	shelf   outbox.Shelf
	message string
}

// maxSuspicion leaves time for a repair of the topology. If an entry still closes
// its channel after that, the entry itself is the cause.
const maxSuspicion = 30 * time.Second

// isolate narrows a failed publish down to one entry, and reports whether that one
// is poison. A confirm that is merely late proves nothing, so an outage keeps the order.
func (b *backlog) isolate(entries []outbox.Entry, errs []error, now time.Time) (poison bool) {
	channelClosed := false
	for i, err := range errs {
		if errors.Is(err, broker.ErrUnconfirmed) && !isLate(err) {
			channelClosed, b.singlyUntil = true, max(b.singlyUntil, entries[i].Sequence)
		}
	}
	if isTransient(errs[0]) || errors.Is(errs[0], broker.ErrBlocked) {
		b.singlyUntil = max(b.singlyUntil, entries[0].Sequence)
	}
	if !channelClosed || len(entries) > 1 {
		b.suspectSince = time.Time{}
		return false
	}
	b.suspectSince = cmp.Or(b.suspectSince, now)
	if now.Sub(b.suspectSince) <= maxSuspicion {
		return false
	}
	b.suspectSince = time.Time{}
	return true
}

package inbound

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/store/outbox"
)

func TestOnlyAnEntryThatKeepsClosingItsChannelIsPoison(t *testing.T) {
	late := fmt.Errorf("%w: %w", broker.ErrUnconfirmed, context.DeadlineExceeded)
	batch := []outbox.Entry{{Sequence: 7}, {Sequence: 8}, {Sequence: 9}}
	for name, c := range map[string]struct {
		errs        []error // of the first entry alone, a minute apart, after the batch got the first
		poison      bool
		singlyUntil uint64
	}{
		"closed every time":   {[]error{broker.ErrUnconfirmed, broker.ErrUnconfirmed}, true, 9},
		"closed in an outage": {[]error{broker.ErrUnconfirmed, broker.ErrUnavailable, broker.ErrUnconfirmed}, false, 9},
		"only late":           {[]error{late, late, late}, false, 7},
		"confirmed":           {[]error{nil}, false, 0},
	} {
		b, now := &backlog{}, time.Now()
		poison := b.isolate(batch, slices.Repeat(c.errs[:1], len(batch)), now)
		for _, err := range c.errs {
			now = now.Add(time.Minute)
			isolated := b.isolate(batch[:1], []error{err}, now)
			poison = poison || isolated
		}
		if poison != c.poison || b.singlyUntil != c.singlyUntil {
			t.Errorf("%s: poison is %t, and singly until %d; want %t, %d", name, poison, b.singlyUntil, c.poison, c.singlyUntil)
		}
	}
}

func TestEntriesThatWereNotSentHideNoClosedChannel(t *testing.T) {
	b, batch := &backlog{}, []outbox.Entry{{Sequence: 1}, {Sequence: 2}, {Sequence: 3}}
	b.isolate(batch, []error{broker.ErrUnconfirmed, broker.ErrUnconfirmed, broker.ErrUnavailable}, time.Now())
	if b.singlyUntil != 2 {
		t.Errorf("singly until %d; want 2", b.singlyUntil)
	}
}

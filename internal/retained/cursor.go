package retained

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
)

// cursor reads one source, an entry ahead.
type cursor struct {
	source
	streams broker.Streams
	head    broker.Entry // the entry at next, once load has returned
	loaded  bool
	at      time.Time // of head; one that has no time of its own has that of the one before

	pull func() (broker.Entry, error, bool) // nil while the stream is not being read
	stop func()
}

// load reads the next entry, unless it has or the source has ended. It returns how many the broker had dropped before it.
func (c *cursor) load(ctx context.Context) (dropped int64, err error) {
	for !c.loaded && c.next < c.end {
		wasOpen := c.pull != nil
		entry, err := c.read(ctx)
		switch {
		case err != nil && wasOpen && ctx.Err() == nil: // the broker ends a reader that has waited for long
			c.close()
		case err != nil:
			return 0, fmt.Errorf("cannot read stream %q: %w", c.Stream, err)
		case entry.Offset >= c.next:
			dropped = min(entry.Offset, c.end) - c.next
			c.next += dropped
			c.head, c.loaded, c.at = entry, c.next < c.end, cmp.Or(entry.RetainedAt(), c.at)
		}
	}
	return dropped, nil
}

// take returns the entry that has been loaded.
func (c *cursor) take() broker.Entry {
	c.loaded = false
	c.next++
	return c.head
}

// stalledAfter is how long the broker may take to send an entry that it is known to have.
const stalledAfter = 10 * time.Second

func (c *cursor) read(ctx context.Context) (broker.Entry, error) {
	if c.pull == nil {
		entries, err := c.streams.Read(ctx, c.Stream, broker.Position{Offset: c.next, Prefetch: c.prefetch, Patience: stalledAfter})
		if err != nil {
			return broker.Entry{}, err
		}
		c.pull, c.stop = iter.Pull2(entries)
	}
	entry, err, _ := c.pull() // the last yield is an error
	return entry, err
}

func (c *cursor) close() {
	if c.pull != nil {
		c.stop()
		c.pull = nil
	}
}

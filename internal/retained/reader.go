package retained

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// A page ends with the first of these: its messages, their bytes, or the entries that were read for it.
const maxPageSize, maxPageBytes, maxPageScan = 500, 4 << 20, 5000

// page is what is sent together.
type page struct {
	messages []message
	next     []int64 // each source's offset after the page
	notes    []string
}

// message is a selected entry, and the index of its source.
type message struct {
	broker.Entry
	source int
}

// readUpTo returns each source's offset for going on with the i-th message.
func (p page) readUpTo(i int) []int64 {
	next := slices.Clone(p.next)
	for _, m := range p.messages[i:] {
		next[m.source] = min(next[m.source], m.Offset)
	}
	return next
}

// reader merges the sources by time, and selects from them.
type reader struct {
	routes   *model.Routes
	sub      *model.Subscription
	cursors  []*cursor
	pageSize int
	wanted   map[string]bool // the ids that are yet to be found; nil if none was asked for
}

func newReader(r *run, pageSize int) *reader {
	reader := &reader{routes: r.Routes, sub: r.Subscription, pageSize: pageSize}
	for _, s := range r.sources {
		reader.cursors = append(reader.cursors, &cursor{source: s, streams: r.streams})
	}
	if r.request.IDs != nil {
		reader.wanted = map[string]bool{}
		for _, id := range r.request.IDs {
			reader.wanted[id] = true
		}
	}
	return reader
}

// read sends pages until the sources have ended, or every id has been found.
func (r *reader) read(ctx context.Context, pages chan<- page) error {
	for _, c := range r.cursors {
		defer c.close()
	}
	for more := true; more; {
		var p page
		var err error
		if more, err = r.fill(ctx, &p); err != nil {
			return err
		}
		for _, c := range r.cursors {
			p.next = append(p.next, c.next)
		}
		select {
		case pages <- p:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *reader) fill(ctx context.Context, p *page) (more bool, err error) {
	for bytes, scanned := 0, 0; len(p.messages) < r.pageSize && bytes < maxPageBytes && scanned < maxPageScan; scanned++ {
		if r.wanted != nil && len(r.wanted) == 0 {
			return false, nil
		}
		earliest, err := r.earliest(ctx, p)
		if earliest < 0 {
			return false, err
		}
		c := r.cursors[earliest]
		entry := c.take()
		if entry.GivenID() == "" { // so that each replay gives it the same
			entry.ID = wire.DerivedID(c.Stream, strconv.FormatInt(entry.Offset, 10), entry.Timestamp.UTC().String(), string(entry.Body))
		}
		if r.selects(c, &entry.Message) {
			delete(r.wanted, entry.GivenID())
			p.messages, bytes = append(p.messages, message{entry, earliest}), bytes+len(entry.Body)
		}
	}
	return true, nil
}

// earliest returns the index of the cursor whose entry is next. It is -1 after an error, or if all have ended.
func (r *reader) earliest(ctx context.Context, p *page) (int, error) {
	earliest := -1
	for i, c := range r.cursors {
		dropped, err := c.load(ctx)
		if err != nil {
			return -1, err
		}
		if dropped > 0 {
			p.notes = append(p.notes, fmt.Sprintf("The broker had dropped %d of the messages of exchange %q, since they were past its retain.", dropped, c.Exchange))
		}
		if c.loaded && (earliest < 0 || c.at.Before(r.cursors[earliest].at)) {
			earliest = i
		}
	}
	return earliest, nil
}

func (r *reader) selects(c *cursor, m *wire.Message) bool {
	return (r.wanted == nil || r.wanted[m.GivenID()]) && c.takes(m) && !bridge.FiltersOut(r.routes, r.sub, m)
}

func (r *reader) missing() []string { return slices.Sorted(maps.Keys(r.wanted)) }

package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
)

// pauses follows the stream of pauses, and applies each order to this replica.
type pauses struct {
	stream string
	apply  func(queue string, paused bool)
	log    *slog.Logger

	mu      sync.Mutex
	applied map[string]order // by queue
}

// follow calls current once the stored orders are in force, and again after each new one.
func (p *pauses) follow(ctx context.Context, streams broker.Streams, current func()) error {
	end, err := p.findEnd(ctx, streams)
	if err != nil {
		return err
	}
	latest, caughtUp := map[string]order{}, false
	for entry, err := range streams.Read(ctx, p.stream, broker.Position{}) {
		if err != nil {
			return err
		}
		if o, ok := decodeOrder(entry.Body); ok {
			latest[o.Queue] = o
		}
		if entry.Offset < end {
			continue // applying the old ones one by one would resume what is paused
		}
		forgotten := p.obey(latest)
		current()
		if !caughtUp {
			caughtUp = true
			if err := p.restore(ctx, streams, forgotten); err != nil {
				return err
			}
		}
	}
	return nil
}

// findEnd cannot tell an empty stream from a slow one, so it adds a blank entry if none comes soon.
func (p *pauses) findEnd(ctx context.Context, streams broker.Streams) (offset int64, err error) {
	last, err := broker.LastEntry(ctx, streams, p.stream, 100*time.Millisecond)
	if errors.Is(err, broker.ErrEmpty) {
		if err = streams.Append(ctx, p.stream, order{}.encode()); err == nil {
			last, err = broker.LastEntry(ctx, streams, p.stream, storeTimeout)
		}
	}
	return last.Offset, err
}

// obey applies the orders that are new. It returns the pauses in force that the stream no longer has.
func (p *pauses) obey(latest map[string]order) (forgotten []order) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for queue, o := range latest {
		if p.applied[queue].ID != o.ID {
			p.apply(queue, o.Paused)
			p.applied[queue] = o
		}
	}
	for queue, o := range p.applied {
		if _, stored := latest[queue]; o.Paused && !stored {
			forgotten = append(forgotten, o)
		}
	}
	return forgotten
}

// restore stores pauses again after someone has deleted their stream.
func (p *pauses) restore(ctx context.Context, streams broker.Streams, orders []order) error {
	for _, o := range orders {
		if err := streams.Append(ctx, p.stream, o.encode()); err != nil {
			return err
		}
		p.log.Warn("stored a pause again, which its stream no longer had", "queue", o.Queue)
	}
	return nil
}

// ids returns the id of the order in force for each queue.
func (p *pauses) ids() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	ids := make(map[string]string, len(p.applied))
	for queue, o := range p.applied {
		ids[queue] = o.ID
	}
	return ids
}

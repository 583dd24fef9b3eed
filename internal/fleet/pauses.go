package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
)

// pauses follows the stream of pauses, and applies each order to this replica.
type pauses struct {
	stream topology.Stream
	apply  func(queue string, paused bool)
	log    *slog.Logger

	mu      sync.Mutex
	applied map[string]order // by queue; nil until the stream has been read once
}

// follow calls obeyed once the stored orders are in force, and again after each new one.
func (p *pauses) follow(ctx context.Context, streams broker.Streams, obeyed func()) error {
	if err := streams.Ensure(p.stream); err != nil {
		return err
	}
	entries, err := streams.Read(ctx, p.stream.Name, broker.Position{})
	if err != nil {
		return err
	}
	end, err := p.findEnd(ctx, streams)
	if err != nil {
		return err
	}
	latest, caughtUp := map[string]order{}, false
	for entry, err := range entries {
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
		obeyed()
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
// It does not wait for that write, which an alarm would block.
func (p *pauses) findEnd(ctx context.Context, streams broker.Streams) (offset int64, err error) {
	var adding sync.WaitGroup
	defer adding.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	entries, err := streams.Read(ctx, p.stream.Name, broker.Position{Last: true})
	if err != nil {
		return 0, err
	}
	adding.Go(func() {
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return
		}
		if err := streams.Append(ctx, p.stream.Name, order{}.encode()); err != nil {
			stop(err)
		}
	})
	for entry, readErr := range entries {
		offset, err = entry.Offset, readErr
		break
	}
	return offset, err
}

// obey applies the orders that are new. It returns the pauses in force that the stream no longer has.
func (p *pauses) obey(latest map[string]order) (forgotten []order) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isFirst := p.applied == nil
	if isFirst {
		p.applied = map[string]order{}
	}
	for queue, o := range latest {
		// An old resume must not end what an operator has since paused on this replica.
		if p.applied[queue].ID != o.ID && (o.Paused || !isFirst) {
			p.apply(queue, o.Paused)
		}
		p.applied[queue] = o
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
		if err := streams.Append(ctx, p.stream.Name, o.encode()); err != nil {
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

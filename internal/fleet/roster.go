package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/golang/snappy"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/status"
)

const (
	beatInterval = 2 * time.Second
	// A replica that misses its heartbeats is first shown as silent, and then forgotten.
	silentAfter, forgetAfter = 7 * time.Second, 2 * time.Minute
	beatVersion              = 1
	maxBeatSize              = 16 << 20
)

// beat is an entry of the fleet's stream, as JSON that is compressed with Snappy.
type beat struct {
	Version int `json:"v"`
	status.Heartbeat
	Goodbye bool `json:"goodbye,omitempty"`
}

func (b beat) encode() []byte {
	b.Version = beatVersion
	text, _ := json.Marshal(b) // its types cannot fail
	return snappy.Encode(nil, text)
}

func decodeBeat(entry []byte) (b beat, ok bool) {
	if size, err := snappy.DecodedLen(entry); err != nil || size > maxBeatSize {
		return b, false
	}
	text, err := snappy.Decode(nil, entry)
	ok = err == nil && json.Unmarshal(text, &b) == nil && b.Version == beatVersion
	return b, ok
}

// roster holds the latest heartbeat of each replica. The zero value is ready for use.
type roster struct {
	mu    sync.Mutex
	heard map[string]status.Heartbeat // by the replica's name
}

// hear takes a heartbeat that has just been sent for one of this moment, so that a replica
// with a wrong clock does not look silent.
func (r *roster) hear(entry broker.Entry, isFresh bool) {
	b, ok := decodeBeat(entry.Body)
	if !ok || time.Since(b.SeenAt) > forgetAfter {
		return
	}
	if isFresh {
		b.SeenAt = time.Now()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heard == nil {
		r.heard = map[string]status.Heartbeat{}
	}
	r.heard[b.Name] = b.Heartbeat
	maps.DeleteFunc(r.heard, func(name string, h status.Heartbeat) bool {
		return b.Goodbye && name == b.Name || time.Since(h.SeenAt) > forgetAfter
	})
}

// follow hears the recent heartbeats and all that come, and calls heard after each.
func (r *roster) follow(ctx context.Context, streams broker.Streams, service string, heard func()) (err error) {
	var entry broker.Entry
	for entry, err = range streams.Read(ctx, topology.FleetStream(service).Name, broker.Position{Since: time.Now().Add(-2 * beatInterval)}) {
		if err == nil {
			r.hear(entry, true)
			heard()
		}
	}
	return err
}

// catchUp hears the heartbeats of the last while.
func (r *roster) catchUp(ctx context.Context, streams broker.Streams, service string) error {
	for entry, err := range broker.Scan(ctx, streams, topology.FleetStream(service).Name, time.Now().Add(-2*broker.ClockSlack)) {
		if errors.Is(err, broker.ErrEmpty) {
			break
		}
		if err != nil {
			return err
		}
		r.hear(entry, false)
	}
	return nil
}

func (r *roster) heartbeats() (all []status.Heartbeat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.heard {
		if age := time.Since(h.SeenAt); age < forgetAfter {
			h.Silent = age > silentAfter
			all = append(all, h)
		}
	}
	return all
}

// Look returns the heartbeats of a service's running replicas, for a command that is none of them.
func Look(ctx context.Context, dial broker.StreamDialer, service string) ([]status.Heartbeat, error) {
	ctx, cancel := context.WithTimeout(ctx, obeyTimeout)
	defer cancel()
	var r roster
	err := dial.With(ctx, "fleet", func(streams broker.Streams) error { return r.catchUp(ctx, streams, service) })
	return r.heartbeats(), err
}

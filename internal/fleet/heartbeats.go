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
	heartbeatInterval = 2 * time.Second
	// A replica that misses its heartbeats is first shown as silent, and then forgotten.
	silentAfter, forgetAfter = 7 * time.Second, 2 * time.Minute
	heartbeatVersion         = 1
	maxHeartbeatSize         = 16 << 20
)

// storedHeartbeat is an entry of the fleet's stream, as JSON that is compressed with Snappy.
type storedHeartbeat struct {
	Version int `json:"v"`
	status.Heartbeat
}

func encodeHeartbeat(h status.Heartbeat) []byte {
	text, _ := json.Marshal(storedHeartbeat{heartbeatVersion, h}) // its types cannot fail
	return snappy.Encode(nil, text)
}

func decodeHeartbeat(entry []byte) (_ status.Heartbeat, ok bool) {
	var stored storedHeartbeat
	if size, err := snappy.DecodedLen(entry); err == nil && size <= maxHeartbeatSize {
		text, err := snappy.Decode(nil, entry)
		ok = err == nil && json.Unmarshal(text, &stored) == nil && stored.Version == heartbeatVersion
	}
	return stored.Heartbeat, ok
}

// heartbeatSet holds the latest heartbeat of each replica. The zero value is ready for use.
type heartbeatSet struct {
	mu    sync.Mutex
	heard map[string]status.Heartbeat // by the replica's name
}

// hear records a heartbeat. A fresh one gets this replica's time, so that a sender
// with a wrong clock does not look silent.
func (r *heartbeatSet) hear(entry broker.Entry, isFresh bool) {
	h, ok := decodeHeartbeat(entry.Body)
	if !ok || time.Since(h.SeenAt) > forgetAfter {
		return
	}
	if isFresh {
		h.SeenAt = time.Now()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heard == nil {
		r.heard = map[string]status.Heartbeat{}
	}
	r.heard[h.Name] = h
	maps.DeleteFunc(r.heard, func(_ string, h status.Heartbeat) bool { return time.Since(h.SeenAt) > forgetAfter })
}

// recently is where the latest heartbeat of every running replica starts.
func recently() broker.Position {
	return broker.Position{Since: time.Now().Add(-2 * heartbeatInterval)}
}

// follow calls heard after each heartbeat.
func (r *heartbeatSet) follow(entries broker.Entries, heard func()) error {
	for entry, err := range entries {
		if err != nil {
			return err
		}
		r.hear(entry, true)
		heard()
	}
	return nil
}

// catchUp hears the heartbeats of the last while.
func (r *heartbeatSet) catchUp(ctx context.Context, streams broker.Streams, service string) error {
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

func (r *heartbeatSet) heartbeats() (all []status.Heartbeat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.heard {
		if age := time.Since(h.SeenAt); age < forgetAfter {
			h.Silent = age > silentAfter && !h.Gone
			all = append(all, h)
		}
	}
	return all
}

// Look returns the heartbeats of a service's replicas, for a command that is none of them.
func Look(ctx context.Context, dial broker.StreamDialer, service string) ([]status.Heartbeat, error) {
	ctx, cancel := context.WithTimeout(ctx, obeyTimeout)
	defer cancel()
	var r heartbeatSet
	err := dial.With(ctx, "fleet", func(streams broker.Streams) error { return r.catchUp(ctx, streams, service) })
	return r.heartbeats(), err
}

package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
)

// order is an entry of the stream of pauses, as JSON. The last one for a queue holds.
type order struct {
	Version int       `json:"v"`
	ID      string    `json:"id,omitempty"`
	Queue   string    `json:"queue,omitempty"` // "" in an entry that only keeps the stream from being empty
	Paused  bool      `json:"paused,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

const orderVersion = 1

func (o order) encode() []byte {
	o.Version = orderVersion
	text, _ := json.Marshal(o) // its types cannot fail
	return text
}

func decodeOrder(entry []byte) (o order, ok bool) {
	err := json.Unmarshal(entry, &o)
	return o, err == nil && o.Version == orderVersion && o.Queue != ""
}

// Outcome is what a pause or a resume has led to.
type Outcome struct {
	Paused   bool              `json:"paused"`
	PausedBy []status.PausedBy `json:"paused_by,omitempty"`
	Replicas []Answer          `json:"replicas,omitzero"` // nil unless it was one of the fleet
	// Unheard says why the replicas could not be heard, and so may be missing from the list.
	Unheard string `json:"unheard,omitempty"`
}

// Answer is what one running replica has made of an order.
type Answer struct {
	Name     string            `json:"name"`
	Obeyed   bool              `json:"obeyed"`
	PausedBy []status.PausedBy `json:"paused_by,omitempty"`
}

const storeTimeout, obeyTimeout = 5 * time.Second, 3 * time.Second

// SetPaused stores a pause or a resume for every replica, present or future, and waits a few
// seconds for the running ones to obey. It fails only if the order may not have been stored.
func SetPaused(ctx context.Context, dial broker.StreamDialer, routes *model.Routes, sub *model.Subscription, paused bool) (outcome Outcome, err error) {
	o, service := order{ID: wire.NewID(), Queue: string(sub.Queue.Name), Paused: paused, At: time.Now().UTC()}, string(routes.Service)
	err = dial.With(ctx, "pause", func(streams broker.Streams) error {
		if err := store(ctx, streams, topology.PausesStream(service), o); err != nil {
			return err
		}
		var r heartbeatSet
		if err := r.awaitAnswers(ctx, streams, service, o); err != nil {
			outcome.Unheard = err.Error()
		}
		outcome.Replicas = answersOf(r.heartbeats(), o)
		return nil
	})
	if paused {
		outcome.PausedBy = append(outcome.PausedBy, status.ByFleet)
	}
	if sub.Paused && len(outcome.Replicas) == 0 {
		outcome.PausedBy = append(outcome.PausedBy, status.ByFile)
	}
	for _, replica := range outcome.Replicas {
		if replica.Obeyed {
			outcome.PausedBy = append(outcome.PausedBy, replica.PausedBy...)
		}
	}
	slices.Sort(outcome.PausedBy)
	outcome.PausedBy, outcome.Paused = slices.Compact(outcome.PausedBy), len(outcome.PausedBy) > 0
	return outcome, err
}

func store(ctx context.Context, streams broker.Streams, stream topology.Stream, o order) error {
	if err := streams.Ensure(stream); err != nil {
		return fmt.Errorf("nothing was stored: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	switch err := streams.Append(ctx, stream.Name, o.encode()); {
	case err == nil:
		return nil
	case errors.Is(err, broker.ErrRefused):
		return fmt.Errorf("nothing was stored: %w", err)
	case errors.Is(err, broker.ErrBlocked):
		return errors.New("the broker stores nothing during a memory or disk alarm, though this may still take effect when the alarm ends")
	default:
		return errors.New("the broker has not confirmed that it stored this, though it may still take effect; try again")
	}
}

// awaitAnswers listens until every replica has obeyed, or their time is up.
func (r *heartbeatSet) awaitAnswers(ctx context.Context, streams broker.Streams, service string, o order) error {
	allObey := func() bool {
		return !slices.ContainsFunc(answersOf(r.heartbeats(), o), func(answer Answer) bool { return !answer.Obeyed })
	}
	if err := streams.Ensure(topology.FleetStream(service)); err != nil {
		return err
	}
	if err := r.catchUp(ctx, streams, service); err != nil || allObey() {
		return err
	}
	waiting, stop := context.WithTimeout(ctx, obeyTimeout)
	defer stop()
	entries, err := streams.Read(waiting, topology.FleetStream(service).Name, recently())
	if err != nil {
		return err
	}
	_ = r.follow(entries, func() { // the answers show who has not been heard
		if allObey() {
			stop()
		}
	})
	return nil
}

// answersOf lists the replicas that have the order's queue.
func answersOf(heartbeats []status.Heartbeat, o order) []Answer {
	all := []Answer{}
	for _, h := range heartbeats {
		for _, sub := range h.Subscriptions {
			if sub.Source() == o.Queue {
				all = append(all, Answer{Name: h.Name, Obeyed: h.Orders[o.Queue] == o.ID, PausedBy: sub.PausedBy})
			}
		}
	}
	slices.SortFunc(all, func(a, b Answer) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

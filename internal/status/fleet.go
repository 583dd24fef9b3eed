package status

import (
	"cmp"
	"runtime/debug"
	"slices"
	"time"
)

// Replica is one member of a fleet.
type Replica struct {
	Name        string    `json:"name"`
	Version     string    `json:"version"`
	Routes      string    `json:"routes"` // their hash
	StaleRoutes bool      `json:"stale_routes,omitempty"`
	StartedAt   time.Time `json:"started_at"`
	SeenAt      time.Time `json:"seen_at"`
	Silent      bool      `json:"silent,omitempty"` // it has stopped reporting, without a goodbye
	NotReady    string    `json:"not_ready,omitempty"`
	History     *History  `json:"history,omitempty"`
}

// Version is that of this program, from its checkout's tag or commit.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// Heartbeat is what a replica tells the others.
type Heartbeat struct {
	Replica
	// Gone marks the last one of a replica that has stopped.
	Gone bool `json:"goodbye,omitempty"`
	// Orders holds, for each queue, the id of the last pause or resume of the fleet that it has obeyed.
	Orders        map[string]string `json:"orders,omitempty"`
	Delayed       *Delayed          `json:"delayed,omitempty"`
	Messages      []Message         `json:"messages"`
	Subscriptions []Subscription    `json:"subscriptions"`
}

// Merge makes a report the fleet's. It keeps what the routes and the broker say, and takes
// all else from the heartbeats, which must include that of the report's own replica.
func (r *Report) Merge(heartbeats []Heartbeat) {
	messages, subscriptions := map[string]*Message{}, map[string]*Subscription{}
	for i := range r.Messages {
		m := &r.Messages[i]
		messages[m.Name] = m
		m.Counts = zeroed(m.Counts)
	}
	for i := range r.Subscriptions {
		s := &r.Subscriptions[i]
		subscriptions[s.Name] = s
		s.Counts, s.Held, s.HeldBytes, s.InFlight = zeroed(s.Counts), 0, 0, 0
	}
	for _, heartbeat := range heartbeats {
		if heartbeat.Gone {
			continue
		}
		r.Replicas = append(r.Replicas, heartbeat.Replica)
		if heartbeat.Silent {
			continue
		}
		r.Delayed.merge(heartbeat.Delayed)
		for _, theirs := range heartbeat.Messages {
			if m := messages[theirs.Name]; m != nil {
				m.Counts, m.Rates = sum(m.Counts, theirs.Counts), sum(m.Rates, theirs.Rates)
			}
		}
		for _, theirs := range heartbeat.Subscriptions {
			if s := subscriptions[theirs.Name]; s != nil {
				s.merge(heartbeat.Name, theirs)
			}
		}
	}
	slices.SortFunc(r.Replicas, func(a, b Replica) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.StartedAt.Compare(b.StartedAt)) })
}

// merge does nothing if either is nil.
func (d *Delayed) merge(theirs *Delayed) {
	if d != nil && theirs != nil {
		d.Broken, d.Failure = cmp.Or(d.Broken, theirs.Broken), mergeFailures(d.Failure, theirs.Failure)
	}
}

func zeroed(counts Counts) Counts {
	zeros := make(Counts, len(counts))
	for count := range counts {
		zeros[count] = 0
	}
	return zeros
}

// worstFirst ends with Standby, which says only that another replica's state is the one that counts.
var worstFirst = []State{Broken, EndpointDown, NoConsumer, Failing, Paused, Running, Standby}

func (s *Subscription) merge(replica string, theirs Subscription) {
	if s.States == nil {
		s.States, s.State = map[string]State{}, theirs.State
	}
	s.States[replica] = theirs.State
	if slices.Index(worstFirst, theirs.State) < slices.Index(worstFirst, s.State) {
		s.State = theirs.State
	}
	s.Counts, s.Rates = sum(s.Counts, theirs.Counts), sum(s.Rates, theirs.Rates)
	s.Held, s.HeldBytes, s.InFlight = s.Held+theirs.Held, s.HeldBytes+theirs.HeldBytes, s.InFlight+theirs.InFlight
	s.PausedBy = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.PausedBy, theirs.PausedBy))))
	s.Broken, s.Trouble, s.Failure = cmp.Or(s.Broken, theirs.Broken), cmp.Or(theirs.Trouble, s.Trouble), mergeFailures(s.Failure, theirs.Failure)
	if !s.BacklogSince.IsZero() && theirs.BacklogSince.After(s.BacklogSince) {
		s.BacklogSince = theirs.BacklogSince
	}
}

// mergeFailures returns the later one, with the earlier start.
func mergeFailures(a, b *Failure) *Failure {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if b.At.After(a.At) {
		a, b = b, a
	}
	merged := *a
	if b.ongoing() && (!a.ongoing() || b.Since.Before(a.Since)) {
		merged.Since = b.Since
	}
	return &merged
}

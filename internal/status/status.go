// Package status is what a replica says of itself. The admin API, the console,
// the status command and the metrics all read the same [Report].
package status

import (
	"cmp"
	"time"
)

// Report is one replica at one moment or, after [Report.Merge], its fleet.
type Report struct {
	Service       string         `json:"service"`
	Replica       string         `json:"replica,omitempty"`
	Replicas      []Replica      `json:"replicas,omitempty"` // only of a fleet
	Alone         string         `json:"alone,omitempty"`    // why it does not hear from other replicas
	History       *History       `json:"history,omitempty"`
	NotReady      string         `json:"not_ready,omitempty"` // why, if /readyz?all fails
	Broker        Broker         `json:"broker"`
	Routes        Routes         `json:"routes"`
	Outbox        *Outbox        `json:"outbox,omitempty"`
	Delayed       *Delayed       `json:"delayed,omitempty"` // nil unless a message has max_delay
	Retained      []Retained     `json:"retained,omitempty"`
	Messages      []Message      `json:"messages"`
	Subscriptions []Subscription `json:"subscriptions"`
}

// Broker is the state of the connection, and its history since the start.
type Broker struct {
	InMemory   bool   `json:"in_memory,omitempty"`
	Connected  bool   `json:"connected"`
	Blocked    bool   `json:"blocked"`
	Fault      string `json:"fault,omitempty"` // why it cannot be used in full
	Blocks     int64  `json:"blocks"`
	Recoveries int64  `json:"recoveries"`
	Repairs    int64  `json:"repairs"` // of the topology
}

// Routes says which routes are running.
type Routes struct {
	Hash     string    `json:"hash,omitempty"`
	LoadedAt time.Time `json:"loaded_at,omitzero"`
	Error    string    `json:"error,omitempty"` // why the saved file is not
	Reloads  int64     `json:"reloads"`
	Refusals int64     `json:"refusals"`
}

// History is a replica's writing of the history.
type History struct {
	Dropped int64 `json:"dropped"`
	// BehindSince is the time up to which it has written. It is zero while the writing keeps up.
	BehindSince time.Time `json:"behind_since,omitzero"`
	Problem     string    `json:"problem,omitempty"`
	// Groups counts the stream's entries that it has written. They hold all of its records before WrittenTo.
	Groups    int64     `json:"groups"`
	WrittenTo time.Time `json:"written_to"`
}

// Outbox is what waits on this replica's disk.
type Outbox struct {
	Messages int64     `json:"messages"`
	Parked   int64     `json:"parked"`
	Bytes    int64     `json:"bytes"`
	MaxBytes int64     `json:"max_bytes"`
	Oldest   time.Time `json:"oldest,omitzero"`
}

// Message counts a message's publishes since the start.
type Message struct {
	Name   string `json:"name"`
	Counts Counts `json:"counts"`
	Rates  Rates  `json:"rates,omitempty"`
}

// Subscription is a subscription's state here, and its queues' on the broker.
type Subscription struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	// ExternalQueue is the one that it reads besides Queue, or "".
	ExternalQueue string   `json:"external_queue,omitempty"`
	Messages      []string `json:"messages"`
	Forward       string   `json:"forward,omitempty"`
	Broadcast     bool     `json:"broadcast,omitempty"`

	State     State            `json:"state"`
	States    map[string]State `json:"states,omitempty"` // by replica; only of a fleet
	PausedBy  []PausedBy       `json:"paused_by,omitempty"`
	Trouble   *Trouble         `json:"trouble,omitempty"`
	Broken    *Problem         `json:"broken,omitempty"` // also if it is paused
	Held      int64            `json:"held"`             // deliveries that this replica has not settled
	HeldBytes int64            `json:"held_bytes"`       // what those count towards server.memory
	InFlight  int64            `json:"in_flight"`        // webhook calls
	Failure   *Failure         `json:"last_failure,omitempty"`
	Counts    Counts           `json:"counts,omitempty"`
	Rates     Rates            `json:"rates,omitempty"`
	Depth     *Depth           `json:"depth,omitempty"` // nil if the broker did not say
	// BacklogSince is when the latest delivery came into its queue. No message that still waits is older.
	BacklogSince time.Time `json:"backlog_since,omitzero"`
}

// Source is the name of the queue that the routes give the subscription. A pause of the fleet goes by it.
func (s *Subscription) Source() string { return cmp.Or(s.ExternalQueue, s.Queue) }

// PausedBy says what has paused a subscription.
type PausedBy string

// The ways to pause a subscription.
const (
	ByFile    PausedBy = "file"
	ByReplica PausedBy = "replica"
	ByFleet   PausedBy = "fleet"
)

// Trouble needs attention, although the subscription's state may not show it.
type Trouble struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// State is what a subscription is doing.
type State string

// The states.
const (
	Running      State = "running"
	Failing      State = "failing"       // its last call failed
	EndpointDown State = "endpoint_down" // and so it only probes
	Paused       State = "paused"        // by the routes file or an operator
	Broken       State = "broken"        // something on the broker keeps it from working
	Standby      State = "standby"       // its queue delivers to another replica
	NoConsumer   State = "no_consumer"
	Unseen       State = "unknown" // only the broker was asked
)

// Problem is why a subscription is broken, and what to do about it.
type Problem struct {
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// Failure is a subscription's latest one.
type Failure struct {
	Code   string    `json:"code"`
	Detail string    `json:"detail,omitempty"` // what the code leaves unsaid, in words
	At     time.Time `json:"at"`
	// Since is when the failures began. It is zero once a call has succeeded.
	Since time.Time `json:"since,omitzero"`
}

// Depth counts the messages that wait in a subscription's queues. Those that a
// replica holds are not among them.
type Depth struct {
	Backlog   int64 `json:"backlog"`
	InRetry   int64 `json:"in_retry"`
	Dead      int64 `json:"dead"`
	Consumers int64 `json:"consumers"`
	// BeingRead says that someone holds dead letters, which the broker then does not count.
	BeingRead bool `json:"being_read,omitempty"`
}

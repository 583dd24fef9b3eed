package event

// Outcome is what became of a message. The names are label values of metrics.
type Outcome string

// The outcomes of a publish. A dedup store keeps Routed, Spooled and Delayed by these names.
const (
	Routed   Outcome = "routed"   // a queue has it
	Unrouted Outcome = "unrouted" // confirmed, but no queue took it
	Fired    Outcome = "fired"    // sent, and by choice not waited for
	Spooled  Outcome = "spooled"  // in the outbox, on this replica's disk
	Delayed  Outcome = "delayed"  // on the broker, until its time
	Repeated Outcome = "repeated" // answered from the dedup store
	Invalid  Outcome = "invalid"  // refused before it was sent
	Failed   Outcome = "failed"   // not published
	Unknown  Outcome = "unknown"  // sent, but it may or may not be in a queue
)

// SetAside is the outcome of a [Parked] event.
const SetAside Outcome = "parked"

// The outcomes of a [Release].
const (
	Released         Outcome = "released"
	ReleasedUnrouted Outcome = "released_unrouted" // no queue took it, which the routes allow
	Overdue          Outcome = "overdue"           // kept, and tried again
)

// The outcomes of a delivery.
const (
	Delivered    Outcome = "delivered"
	Retried      Outcome = "retried"
	DeadLettered Outcome = "dead_lettered"
	Filtered     Outcome = "filtered"
	Duplicate    Outcome = "duplicate"
	Expired      Outcome = "expired"     // a request past its deadline
	Refused      Outcome = "refused"     // a request that got a failure as its reply
	HandedBack   Outcome = "handed_back" // returned to its queue, at the cost of no attempt
	Postponed    Outcome = "postponed"   // sent to a tier during an outage, at the cost of no attempt
	Moved        Outcome = "moved"       // from an external queue to the subscription's own, at the cost of no attempt
)

// Excused is a call that failed during an outage. It costs no attempt, settles nothing, and is not counted.
const Excused Outcome = "excused"

// The outcomes of an [Intervention].
const (
	Replayed Outcome = "replayed"
	Mended   Outcome = "mended" // replayed with another body
	Purged   Outcome = "purged"
	Hastened Outcome = "hastened" // taken out of a retry tier before its time
	Resent   Outcome = "resent"   // from a retained stream
)

// The outcomes that each flow counts.
var (
	PublishOutcomes  = []Outcome{Routed, Unrouted, Fired, Spooled, Delayed, Repeated, Invalid, Failed, Unknown}
	ReleaseOutcomes  = []Outcome{Released, ReleasedUnrouted, Overdue}
	DeliveryOutcomes = []Outcome{Delivered, Retried, DeadLettered, Filtered, Duplicate, Expired, Refused, HandedBack, Postponed, Moved}
)

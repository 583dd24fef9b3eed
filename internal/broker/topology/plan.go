// Package topology describes the exchanges, queues and bindings that a routes
// file needs. It talks to no broker.
package topology

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"
)

// Plan is everything that must exist on the broker. All but a broadcast queue is durable.
type Plan struct {
	Exchanges     []Exchange
	Subscriptions []Subscription
	Ladders       []Ladder // none, unless a message can be delayed
}

// IsEmpty reports whether the plan asks for nothing.
func (p Plan) IsEmpty() bool { return len(p.Exchanges)+len(p.Subscriptions)+len(p.Ladders) == 0 }

// AlternateQueues lists the queues of the alternate exchanges, each once.
func (p Plan) AlternateQueues() (queues []Queue) {
	listed := map[string]bool{"": true}
	for _, e := range p.Exchanges {
		if !listed[e.Alternate] {
			listed[e.Alternate] = true
			queues = append(queues, e.AlternateQueue())
		}
	}
	return queues
}

// QueueType is the broker's x-queue-type.
type QueueType string

// The queue types.
const (
	Quorum  QueueType = "quorum"
	Classic QueueType = "classic"
	// StreamQueue is only for a [Stream] or a [Retention].
	StreamQueue QueueType = "stream"
)

// Choices lists the values that a routes file may use.
func (QueueType) Choices() []string { return []string{string(Quorum), string(Classic)} }

// Subscription describes a subscription's queues: the main one, its retry tiers and its
// dead-letter queue.
type Subscription struct {
	Queue        string
	Type         QueueType
	Bindings     []Binding
	Tiers        []time.Duration
	SingleActive bool
	// Extra holds the arguments that the routes file adds to the main queue's.
	Extra map[string]any
	// External is another program's queue that the subscription reads too, or nil.
	External *External
	// Broadcast gives each replica a main queue of its own, whose name starts with Queue.
	Broadcast bool
	// Unmerged holds the spellings of Bindings that earlier releases bound, such as a.#.# for
	// a.#. They are never bound, but may still be on the broker, and are unbound with the rest.
	Unmerged []Binding
}

// External is a queue that is only read. It is never declared, bound or deleted.
type External struct {
	Queue        string
	SingleActive bool
	// Presumed are the bindings that the subscription's messages call for. They are left to
	// the owner, except on the broker in memory, where there is none.
	Presumed []Binding
}

// Queue is a queue or a stream, as it is declared.
type Queue struct {
	Name string
	Type QueueType
	// Exchange is a fanout exchange that feeds this queue alone, or "".
	Exchange string
	// DeadLetterExchange is where the broker sends expired and rejected messages, or "".
	DeadLetterExchange string
	// KeepsKey leaves those messages their routing key.
	KeepsKey bool
	// Delay is how long a message stays before it expires, or 0 for no limit.
	Delay        time.Duration
	SingleActive bool
	// Exclusive ties the queue to the connection that declares it.
	Exclusive bool
	Extra     map[string]any // see [Subscription.Extra]
	// MovesTo is set only for an external queue. It names the subscription's main queue.
	MovesTo string
}

// IsExternal reports whether the queue is another program's.
func (q Queue) IsExternal() bool { return q.MovesTo != "" }

// ExternalQueue is for a subscription that has one. Its type is not known.
func (s Subscription) ExternalQueue() Queue {
	return Queue{Name: s.External.Queue, SingleActive: s.External.SingleActive, MovesTo: s.Queue}
}

// derivedName matches the names of a subscription's retry and dead-letter queues and exchanges.
var derivedName = regexp.MustCompile(`^(.+)\.(dlq|dlx|retry\.return|retry\.\d+(\.\d+)?)$`)

// MainOf returns the main queue from whose name another is derived, or "".
func MainOf(derived string) string {
	if match := derivedName.FindStringSubmatch(derived); match != nil {
		return match[1]
	}
	return ""
}

// Derives reports whether a name is that of one of the subscription's retry or dead-letter
// queues or exchanges. The prefix spares most deliveries the regular expression.
func (s Subscription) Derives(name string) bool {
	return strings.HasPrefix(name, s.Queue) && MainOf(name) == s.Queue
}

// MaxMainSize leaves room for the longest derived name within AMQP's 255 bytes.
const MaxMainSize = 230

// Sources lists the exchanges that the subscription is bound to.
func (s Subscription) Sources() []string {
	var exchanges []string
	for _, binding := range s.Bindings {
		exchanges = append(exchanges, binding.Exchange)
	}
	return exchanges
}

// Main is the subscription's own queue, which it consumes.
func (s Subscription) Main() Queue {
	main := Queue{Name: s.Queue, Type: s.Type, DeadLetterExchange: s.DeadLetters().Exchange, SingleActive: s.SingleActive, Extra: s.Extra}
	if s.Broadcast {
		main.Type, main.Exclusive = Classic, true
	}
	if len(s.Tiers) > 0 || s.External != nil {
		main.Exchange = s.Queue + ".retry.return"
	}
	return main
}

// DeadLetters is the queue for messages that the subscription gave up on.
func (s Subscription) DeadLetters() Queue {
	return Queue{Name: s.Queue + ".dlq", Type: s.Type, Exchange: s.Queue + ".dlx"}
}

// Tier is the queue in which a retry waits for the i-th delay, under its usual name.
func (s Subscription) Tier(i int) Queue {
	name := fmt.Sprintf("%s.retry.%d", s.Queue, i)
	return Queue{Name: name, Type: s.Type, Exchange: name, DeadLetterExchange: s.Main().Exchange, Delay: s.Tiers[i]}
}

// ExactTier is [Subscription.Tier] with the delay in its name. A queue's delay cannot be
// changed, so this name is used when the usual one exists with another delay. Retries are
// always addressed to this name, and package amqp maps it to the tier that exists.
func (s Subscription) ExactTier(i int) Queue {
	tier := s.Tier(i)
	tier.Name = fmt.Sprintf("%s.%d", tier.Name, tier.Delay.Milliseconds())
	tier.Exchange = tier.Name
	return tier
}

// The queue arguments that the gateway looks at.
const (
	ArgDelay       = "x-message-ttl"
	ArgMaxLength   = "x-max-length"
	ArgMaxBytes    = "x-max-length-bytes"
	ArgMaxPriority = "x-max-priority"
)

// unreachableDeliveryLimit stands in for "no limit". RabbitMQ 4 defaults to 20,
// which restarts and browsing reach, and 3.10 takes -1 to mean "drop at once".
const unreachableDeliveryLimit = int64(1_000_000_000)

// Arguments are the queue's x-arguments. A broker refuses to redeclare a queue
// with others, so a change here breaks every existing installation.
func (q Queue) Arguments() map[string]any {
	args := map[string]any{"x-queue-type": string(q.Type)}
	if q.Delay > 0 {
		args[ArgDelay] = q.Delay.Milliseconds()
	}
	if q.DeadLetterExchange != "" {
		args["x-dead-letter-exchange"] = q.DeadLetterExchange
	}
	if q.DeadLetterExchange != "" && !q.KeepsKey {
		args["x-dead-letter-routing-key"] = ""
	}
	if q.SingleActive {
		args["x-single-active-consumer"] = true
	}
	if q.Type == Quorum {
		args["x-delivery-limit"] = unreachableDeliveryLimit
	}
	if q.Type == Quorum && q.DeadLetterExchange != "" {
		args["x-dead-letter-strategy"] = "at-least-once"
		args["x-overflow"] = "reject-publish" // without it the strategy is silently ignored
	}
	if q.Type != StreamQueue && (q.Extra[ArgMaxLength] != nil || q.Extra[ArgMaxBytes] != nil) {
		args["x-overflow"] = "reject-publish" // the default drops the oldest message
	}
	maps.Copy(args, q.Extra)
	return args
}

// Package topology describes the exchanges, queues and bindings that a routes
// file needs. It talks to no broker.
package topology

import (
	"fmt"
	"time"
)

// Plan is everything that must exist on the broker. All but a broadcast queue is durable.
type Plan struct {
	Exchanges     []Exchange
	Subscriptions []Subscription
}

// Exchange is where messages are published.
type Exchange struct {
	Name string
	Type ExchangeType
}

// ExchangeType says how an exchange routes.
type ExchangeType string

// The exchange types.
const (
	Topic  ExchangeType = "topic"
	Direct ExchangeType = "direct"
	Fanout ExchangeType = "fanout"
)

// Choices lists the values that a routes file may use.
func (ExchangeType) Choices() []string {
	return []string{string(Topic), string(Direct), string(Fanout)}
}

// Binding routes an exchange's messages to a queue.
type Binding struct{ Exchange, Key string }

// QueueType is the broker's x-queue-type.
type QueueType string

// The queue types.
const (
	Quorum  QueueType = "quorum"
	Classic QueueType = "classic"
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
	// Broadcast gives each replica a main queue of its own, whose name starts with Queue.
	Broadcast bool
	// Unmerged holds the spellings of Bindings that earlier releases bound, such as a.#.# for
	// a.#. They are never bound, but may still be on the broker, and are unbound with the rest.
	Unmerged []Binding
}

// Queue is one of a [Subscription]'s queues.
type Queue struct {
	Name string
	Type QueueType
	// Exchange is a fanout exchange that feeds this queue alone, or "".
	Exchange string
	// DeadLetterExchange is where the broker sends expired and rejected messages, or "".
	DeadLetterExchange string
	// Delay is how long a message stays before it expires, or 0 for no limit.
	Delay        time.Duration
	SingleActive bool
	// Exclusive ties the queue to the connection that declares it.
	Exclusive bool
}

// Sources lists the exchanges that the subscription is bound to.
func (s Subscription) Sources() []string {
	var exchanges []string
	for _, binding := range s.Bindings {
		exchanges = append(exchanges, binding.Exchange)
	}
	return exchanges
}

// Main is the queue that the subscription consumes.
func (s Subscription) Main() Queue {
	main := Queue{Name: s.Queue, Type: s.Type, DeadLetterExchange: s.DeadLetters().Exchange, SingleActive: s.SingleActive}
	if s.Broadcast {
		main.Type, main.Exclusive = Classic, true
	}
	if len(s.Tiers) > 0 {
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

// ArgDelay is the queue argument that holds a tier's delay.
const ArgDelay = "x-message-ttl"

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
	return args
}

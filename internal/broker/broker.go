// Package broker says what the gateway needs from a message broker. Package amqp
// supplies that on RabbitMQ, and package memory within the process.
package broker

import (
	"context"
	"errors"
	"iter"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// Broker is what publishing and delivery need from a message broker. An implementation
// maintains its own connection and topology, and is safe for concurrent use.
type Broker interface {
	// Publish sends messages for one exchange, in order, and returns an error
	// for each. Nil means that a queue has stored the message durably, or that it is
	// Optional and no queue takes it. Any other error wraps one of this package's.
	Publish(ctx context.Context, batch ...*wire.Message) []error

	// Fire is Publish without the wait for confirms. Nil means only that
	// the message is on its way.
	Fire(ctx context.Context, batch ...*wire.Message) []error

	// Request publishes a message with a reply-to address, and waits until ctx ends for the
	// reply that has its correlation id.
	Request(ctx context.Context, m *wire.Message) (wire.Message, error)

	// Consume starts to receive from a queue, with at most prefetch deliveries
	// unacknowledged. Its error wraps ErrUnavailable if Ready or Problems explains it.
	Consume(queue topology.Queue, prefetch int) (Consumer, error)

	// Backlog counts the messages that wait in a queue. It gives 0 if the broker does not say.
	Backlog(queue string) int

	// Repair asks for the topology to be declared again soon. It does not wait.
	Repair()

	// Ready returns nil if the broker takes publishes, and otherwise the reason. At the start,
	// that may be the first check of a subscription, whose messages are held back until it ends.
	Ready() error

	// Problems says which parts of the topology do not work. It does not wait.
	Problems() Problems
}

// Consumer receives from one queue until it is lost or closed. It is never
// restored, so a delivery cannot be acknowledged on the wrong connection.
type Consumer interface {
	// Next waits for a delivery. It fails when ctx ends or the consumer is lost, or with ErrReplaced.
	Next(ctx context.Context) (Delivery, error)

	// Ack removes a delivery from its queue. It does not block.
	Ack(tag uint64) error

	// Standby reports whether the queue is thought to deliver only to another consumer for now.
	Standby() bool

	// Discard drops the deliveries that Next has not returned, and all that are still to come,
	// so that they take no memory. They go back to the queue at Close. Do not call Next after it.
	Discard()

	// Cancel tells the queue to send no more, and yields the deliveries that Next has not returned.
	// They can still be acknowledged. Do not call Next or Discard before it has ended.
	Cancel() iter.Seq[Delivery]

	// Close hands every unacknowledged delivery back to the queue.
	Close()
}

// Browser reads through a queue, a page at a time. What it has read is hidden from other
// readers until it closes.
type Browser interface {
	// Len is how many messages the queue held when the browser was opened.
	Len() int
	// CheckWritable finds out, without publishing anything, whether an exchange takes publishes now.
	CheckWritable(exchange string) error
	// Next returns up to limit more messages, or none at the end of the queue.
	Next(ctx context.Context, limit int) ([]Delivery, error)
	// Remove takes messages of the last page out of the queue for good. Call it once for each page.
	Remove(tags []uint64) error
	// Close returns once the other messages are back in the queue.
	Close()
}

// Delivery is a message that its queue keeps until it is acknowledged.
type Delivery struct {
	wire.Message
	Tag         uint64
	Redelivered bool
}

// The ways in which a publish fails.
var (
	// ErrUnavailable means that nothing was sent, because the connection or the topology is missing.
	ErrUnavailable = errors.New("the broker is unavailable")
	// ErrBlocked means that nothing was sent, because of a resource alarm.
	ErrBlocked = errors.New("the broker blocks publishers")
	// ErrOverloaded means that nothing was sent, because too many messages await a confirm.
	ErrOverloaded = errors.New("too many messages await the broker's confirm")
	// ErrRejected means that a queue refused the message.
	ErrRejected = errors.New("the broker refused the message")
	// ErrUnroutable means that no queue is bound for the message.
	ErrUnroutable = errors.New("no queue takes the message")
	// ErrForbidden means that the broker did not take the message, for lack of a permission.
	ErrForbidden = errors.New("the broker's user may not write to the exchange")
	// ErrTooLarge means that the broker did not take the message. It is a [*TooLargeError].
	ErrTooLarge = errors.New("the message is too large for the broker")
	// ErrUnconfirmed means that the message was sent, and may or may not be stored.
	ErrUnconfirmed = errors.New("the broker did not confirm the message")
)

var (
	// ErrStarting means that the first attempt to connect, or to check a queue, is still under way.
	ErrStarting = errors.New("not connected yet")
	// ErrNoQueue means that a queue cannot be browsed, because it is missing.
	ErrNoQueue = errors.New("does not exist")
	// ErrReplaced asks for a consumer to be closed, and another started. Its deliveries can still be acknowledged.
	ErrReplaced = errors.New("the consumer must be replaced")
	// ErrDropped is the loss of a consumer for which the broker gave no reason, and that may have returned messages to its queue.
	ErrDropped = errors.New("the connection has dropped")
)

// The ways in which a request that was sent goes unanswered.
var (
	ErrNoReply   = errors.New("no reply came in time")
	ErrReplyLost = errors.New("the connection to the broker was lost before the reply came")
)

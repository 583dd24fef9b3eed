package model

import (
	"net/url"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/expr"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/frame"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Message is one kind of event.
type Message struct {
	// The domain whose key encrypts the body, or "plaintext" for no encryption.
	Encryption Name `yaml:"encryption" required:"true"`
	// Your explanation of why the broker may read the body. It is required with "encryption:
	// plaintext".
	EncryptionReason string `yaml:"encryption_reason"`
	// The exchange to publish to. The default is the message's name.
	Exchange Short `yaml:"exchange"`
	// The type of the message's exchange. Messages that share an exchange must agree on it.
	ExchangeType topology.ExchangeType `yaml:"exchange_type" default:"topic"`
	// Whether the exchange is another program's. The gateway then only checks that it exists.
	External bool `yaml:"external" default:"false"`
	// The name of an exchange, and of its queue, for the events that no binding takes. The
	// gateway declares both.
	AlternateExchange Short `yaml:"alternate_exchange"`
	// The routing key to publish with, by default the message's name. A whole segment between
	// dots may be a field in braces, as in order.{body.region}.
	RoutingKey field.Template `yaml:"routing_key"`
	// The queue to send the message straight to, in place of "exchange", "exchange_type" and
	// "routing_key". This makes the message mandatory, and does not declare the queue.
	Queue Short `yaml:"queue"`
	// The name that identifies the message on the broker, by default the message's name. No
	// two messages may have the same type.
	Type Short `yaml:"type"`
	// A version label, which the webhook receives in the Hopgate-Version header.
	Version Short `yaml:"version"`
	// With "json", the body must be JSON. With "any", it may be any bytes, and the webhook
	// receives the publisher's content type.
	Content Content `yaml:"content" default:"json"`
	// A JSON Schema file that each published body must match.
	SchemaFile string `yaml:"schema"`
	// With "raw", the gateway publishes the body alone. With "envelope", it wraps the body in
	// a JSON envelope.
	Format Format `yaml:"format" default:"raw"`
	// The field that holds the sender's own id for the event, such as body.id or
	// header.x-event-id. The gateway uses it as it would an Idempotency-Key header.
	ID *field.Ref `yaml:"id"`
	// The field that holds the correlation id, such as body.order_id. If an event lacks the
	// field, the publisher must send an X-Correlation-Id header.
	CorrelationID *field.Ref `yaml:"correlation_id"`
	// The request headers that travel with the message to the webhook, as names or as globs such
	// as X-Tenant-*. They are not encrypted.
	Headers []ListedHeader `yaml:"headers"`
	// The AMQP properties and headers to publish with, for consumers other than Hopgate.
	AMQP *Properties `yaml:"amqp"`
	// Whether the gateway refuses a publish that no queue takes. The default is true if the
	// message is confirmed, and a subscription in this file with a shared queue binds every
	// routing key that the message can have, or one with an external queue lists the message.
	// It is false with "alternate_exchange" or "retain".
	Mandatory bool `yaml:"mandatory"`
	// Whether the gateway waits for the broker's confirm before it answers the publisher. With
	// false, the delivery guarantee does not apply.
	Confirm bool `yaml:"confirm" default:"true"`
	// How long one publish may take, including the gateway's own retries.
	Timeout time.Duration `yaml:"timeout" default:"15s" min:"1ms" max:"10m"`
	// The largest body that the gateway accepts. It can be at most 15MiB, which leaves room
	// for encryption under RabbitMQ 4's limit of 16MiB.
	MaxSize Size `yaml:"max_size" default:"1MiB" min:"1B" max:"15MiB"`
	// Whether the gateway writes an event to the outbox when the broker cannot take it. This
	// needs "outbox.path" at the top level.
	Outbox bool `yaml:"outbox" default:"false"`
	// The longest that a publisher may delay an event, with the header Hopgate-Delay or
	// Hopgate-Deliver-At. Without this key, the gateway refuses both headers.
	MaxDelay time.Duration `yaml:"max_delay" min:"1s" max:"365d"`
	// How long the broker keeps every event of the message's exchange, at least, for "gateway
	// replay". Messages that share an exchange must agree on it.
	Retain time.Duration `yaml:"retain" min:"1m" max:"3650d"`
	// The provider, such as GitHub, whose signed webhooks the message accepts. It changes the
	// defaults of "content", "max_size", "timeout" and "routing_key".
	Source *Source `yaml:"source"`
	// The queue to send the message's faults straight to, instead of to
	// "broker.fault_exchange". A fault is the message that announces a dead letter.
	FaultQueue Short `yaml:"fault_queue"`
	// The settings that make the message a request. The caller posts it to /request/<name> and
	// waits for the reply.
	Reply *Reply `yaml:"reply"` // nil unless it is a request

	Name        Name
	Keyring     frame.Keyring // nil for plaintext
	Schema      expr.Schema   // nil for none
	HeaderNames []string      // those in Headers, and the provider's event headers
	HeaderGlobs []HeaderGlob  // those in Headers
	// Retention is that of the message's exchange, or nil.
	Retention *topology.Retention
	// ReadsBody says that a publish reads a field of the body.
	ReadsBody bool
	// Fault is the message that announces this one's dead letters, or nil.
	Fault *Message
	// AlwaysBound says that a shared subscription in this file binds every routing key that the message can have.
	AlwaysBound bool
	// MayGoUnrouted says that the file expects some publishes to reach no queue: the
	// message has mandatory: false, or has subscribers and yet is not mandatory.
	MayGoUnrouted bool
	// Subscribers counts the subscriptions in this file that list it.
	Subscribers int
	// Bindings are those of the shared subscriptions that list it.
	Bindings []topology.Binding
}

// Properties are what a message is published with, for consumers that are not Hopgate.
type Properties struct {
	// The content type, such as application/json, or "publisher" to keep the request's. It is
	// only for a plaintext message.
	ContentType Short `yaml:"content_type"`
	// The priority: a number from 0 to 255, or a placeholder such as "{header.x-priority}". An
	// event that lacks the field has no priority.
	PriorityText string `yaml:"priority"`
	// How long the message may wait in a queue before the broker expires it.
	Expiration time.Duration `yaml:"expiration" min:"1ms" max:"3650d"`
	// Whether the broker writes the message to disk. With false, the delivery guarantee does
	// not apply.
	Persistent bool `yaml:"persistent" default:"true"`
	// The AMQP headers to set, in clear text and with their names' letter case. A value is text,
	// or one placeholder such as "{body.tenant}" or "{id}".
	HeaderTexts map[AMQPHeader]string `yaml:"headers"`

	Priority *field.Value // nil for none
	Headers  map[string]field.Value
}

// PublishersType is the [Properties.ContentType] that keeps the request's.
const PublishersType = "publisher"

// Reply says how a request is answered.
type Reply struct {
	// How long the gateway waits for the reply.
	Timeout time.Duration `yaml:"timeout" default:"30s" min:"1ms" max:"10m"`
	// The domain whose key encrypts the reply, by default the message's. It is required if the
	// message's domain is sealed.
	Encryption Name `yaml:"encryption"`
	// The name that identifies the reply on the broker. The default is the message's type,
	// followed by "Reply".
	Type Short `yaml:"type"`

	Keyring  frame.Keyring // nil for plaintext
	Readable bool          // false if the reply is sealed and this gateway lacks the private key
}

// DefaultReplyType is the type of a reply whose settings name none.
func (m *Message) DefaultReplyType() Short {
	if name := m.Type + "Reply"; wire.CheckShort(string(name)) == nil {
		return name
	}
	return "Reply"
}

// ReplySettings returns Reply, or defaults if that is nil. Another program may send a
// message as a request even though this file does not make it one.
func (m *Message) ReplySettings() *Reply {
	if m.Reply != nil {
		return m.Reply
	}
	return &Reply{Type: m.DefaultReplyType(), Keyring: m.Keyring}
}

// Route is the first segment of the path at which the message is posted.
func (m *Message) Route() string {
	if m.Reply != nil {
		return "request"
	}
	return "publish"
}

// FaultAddress is how an envelope names the message's fault queue, or "".
func (m *Message) FaultAddress() string {
	if m.FaultQueue == "" {
		return ""
	}
	return "queue:" + url.PathEscape(string(m.FaultQueue))
}

// Fields lists what the gateway reads from each event.
func (m *Message) Fields() []field.Ref {
	refs := slices.Clone(m.RoutingKey.Refs())
	for _, ref := range []*field.Ref{m.ID, m.CorrelationID} {
		if ref != nil {
			refs = append(refs, *ref)
		}
	}
	if m.AMQP != nil {
		for _, value := range Sorted(m.AMQP.Headers) {
			if ref := value.Ref; ref != nil && (ref.Header() != "" || ref.BodyKeys() != nil) {
				refs = append(refs, *ref)
			}
		}
	}
	return refs
}

// Document returns the JSON that the fields of an event are read from, in both directions.
// A provider's form is told by its body alone, since no provider signs Content-Type.
func (m *Message) Document(contentType string, body []byte) []byte {
	switch {
	case m.Content == JSON && len(body) == 0: // a CloudEvent without data
		return []byte("null")
	case m.Content == Opaque && (m.Source != nil || payload.IsFormType(contentType)):
		return payload.Document(body)
	}
	return payload.TrimBOM(body)
}

package model

import (
	"crypto/tls"
	"math"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/auth/signature"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/expr"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/policies"
)

// Subscription is a queue and the webhook that its messages go to.
type Subscription struct {
	// The messages to deliver, as names or as globs such as order.*. A subscription needs
	// either "messages" or "faults", unless its queue is external.
	Globs []Glob `yaml:"messages"`
	// The messages whose faults to deliver, as names or globs. A fault is the message that
	// announces a dead letter.
	FaultGlobs []Glob `yaml:"faults"`
	// The keys with which the queue is bound to its messages' exchanges. The default is each
	// message's routing key, with # in place of each field. On a headers exchange, each binding
	// is a map from header to value. With [], the queue is unbound, and only drains.
	Bind []BindRule `yaml:"bind" empty:"allowed"`
	// The webhook's http:// or https:// URL. Its path and query may hold placeholders, such as
	// {body.order_id}.
	URL WebhookURL `yaml:"url" required:"true"`
	// The HTTP method of each call. A GET has no body.
	Method Method `yaml:"method" default:"POST"`
	// The whsec_... secret with which the gateway signs each call, or a list of secrets to
	// sign with. "gateway keygen webhook" makes one.
	Secrets []signature.Secret `yaml:"secret"`
	// The headers to send with every call, such as Authorization, as a map from name to value.
	// A value may be a placeholder, such as {id}.
	Headers map[HeaderName]HeaderValue `yaml:"headers"`
	// A jq program that makes the body of each call from the message's.
	TransformText Expression `yaml:"transform"`
	// Text that the transform reads as $vars.name, as a map from name to value. Use it for secrets.
	VarTexts map[Name]SecretText `yaml:"vars"`
	// The Content-Type of each call. The default is the publisher's, or that of JSON for a
	// transform's result or a batch. Under any other type, a transform's string is sent as it is.
	ContentType ContentType `yaml:"content_type"`
	// With this section, each call carries many messages.
	Batch *Batch `yaml:"batch"`
	// How long after its publish or replay a message may still be delivered. An older one is
	// dead-lettered. By default there is no limit.
	MaxAge time.Duration `yaml:"max_age" min:"1s"`
	// How much of the webhook's answer to a failed call is kept, with the dead letter and in the
	// history. It is encrypted like its message. By default none is kept.
	KeepResponse Size `yaml:"keep_response" min:"1" max:"8KiB"`
	// The AMQP headers to send along to the webhook, as names or as globs such as x-tenant-*.
	PassHeaders []HeaderGlob `yaml:"pass_headers"`
	// The OAuth 2 client credentials with which the gateway gets an access token. It sends the
	// token with each call.
	OAuth2 *OAuth2 `yaml:"oauth2"`
	// The authority to trust, the client certificate and the server's name for calls to the webhook.
	TLSFiles WebhookTLS `yaml:"tls"`
	// The URL of the proxy for calls to the webhook and for tokens, or "none". By default
	// HTTPS_PROXY, HTTP_PROXY and NO_PROXY decide.
	Proxy *Proxy `yaml:"proxy"`
	// The policy that decides what happens after each call. The default is the one named
	// "default", or "in-process" for a subscription with "order_by" or a broadcast queue.
	PolicyName Name `yaml:"policy"`
	// The most calls that each replica makes at once.
	Concurrency int `yaml:"concurrency" default:"16" min:"1" max:"4096"`
	// The most messages that each replica holds from the queue at once. It must be at least
	// "concurrency", and the default is four times that. With "batch", the default is at
	// least twice the batch's size.
	Prefetch int `yaml:"prefetch" min:"1" max:"65535"`
	// How many calls each replica may make, such as 500/s, spread evenly over the period. By
	// default there is no limit.
	Rate Rate `yaml:"rate"`
	// A CEL expression. The gateway delivers only the messages for which it is true.
	FilterText Expression `yaml:"filter"`
	// Whether the gateway skips a message that the webhook has already accepted. This needs
	// "dedup.store".
	Idempotency bool `yaml:"idempotency" default:"false"`
	// A field, such as body.customer_id, or "correlation_id". Messages with the same value in
	// it are delivered one at a time, in order.
	OrderBy *OrderKey `yaml:"order_by"`
	// Whether the gateway sends the webhook's response back as the reply to a request.
	Reply bool `yaml:"reply" default:"false"`
	// The name of a message. The gateway publishes the webhook's response as that message.
	ForwardName Name `yaml:"forward"`
	// With "raw", the webhook receives the body as it was published. With "cloudevents", it
	// receives a CloudEvent.
	Format CallFormat `yaml:"format" default:"raw"`
	// With true, the gateway delivers nothing, and the queue fills.
	Paused bool `yaml:"paused" default:"false"`
	// The name and kind of the subscription's queue.
	Queue Queue `yaml:"queue"`

	Name     Name
	Messages []*Message
	// Verbatim stands for whatever comes, if the subscription lists no messages. It has no name.
	Verbatim *Message
	TLS      *tls.Config // nil for the system's defaults
	Policy   *policies.Policy
	Filter   expr.Filter // nil for none
	Forward  *Message
	Topology topology.Subscription

	Target       *field.URL           // the path and the query of URL
	HeaderFields map[string]field.Ref // those of Headers that are placeholders
	// WrittenHeaders are the others as the file has them, with their variables not replaced.
	WrittenHeaders map[string]SecretText
	Transform      expr.Transform // nil for none
	Vars           Vars
}

// Queue is a subscription's main queue.
type Queue struct {
	// The queue's name on the broker. The default is the subscription's name.
	Name Short `yaml:"name"`
	// Whether the queue is another program's. The gateway then only reads it, and keeps retries
	// and dead letters in queues named hopgate.<service>.<subscription>.
	External bool `yaml:"external" default:"false"`
	// The type of the queues that the gateway declares. A quorum queue is replicated, and a
	// classic queue lives on one node.
	Type topology.QueueType `yaml:"type" default:"quorum"`
	// With "shared", the replicas share one queue, and each message goes to one of them. With
	// "broadcast", each replica has a queue of its own and gets every message.
	Pattern Pattern `yaml:"pattern" default:"shared"`
	// Whether the broker delivers to one replica at a time, while the others stand by.
	// "order_by" turns it on. For an external queue, it says that the owner has set this.
	SingleActive bool `yaml:"single_active" default:"false"`
	// Further arguments of the queue, such as x-max-length. The gateway refuses any that would
	// drop messages unseen.
	Arguments map[string]string `yaml:"arguments"`
}

// BindRule is one item of bind: a key, or else the headers to match.
type BindRule struct {
	Key     OptionalShort
	Headers map[Short]string // nil for a key
}

// UnmarshalText reads a key.
func (r *BindRule) UnmarshalText(text []byte) error { return r.Key.UnmarshalText(text) }

// Mapping is where the decoder puts a rule that is written as a mapping.
func (r *BindRule) Mapping() any { return &r.Headers }

// OnlyDrains reports whether the subscription has bind: [].
func (sub *Subscription) OnlyDrains() bool { return sub.Bind != nil && len(sub.Bind) == 0 }

// MaxSize is that of the subscription's largest message.
func (sub *Subscription) MaxSize() Size {
	if sub.Verbatim != nil {
		return sub.Verbatim.MaxSize
	}
	largest := Size(1)
	for _, message := range sub.Messages {
		largest = max(largest, message.MaxSize)
	}
	return largest
}

// OrderKey says which messages must keep their order among themselves.
type OrderKey struct {
	Field *field.Ref // nil for the correlation id
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *OrderKey) UnmarshalText(text []byte) error {
	if strings.EqualFold(strings.ReplaceAll(string(text), "-", "_"), "correlation_id") {
		return nil
	}
	k.Field = new(field.Ref)
	return k.Field.UnmarshalText(text)
}

// Ordered reports whether a message waits for earlier ones. That is so with order_by,
// and also with a concurrency of 1 and retries in process.
func (sub *Subscription) Ordered() bool {
	return sub.OrderBy != nil || sub.Concurrency == 1 && sub.Policy.Retry == policies.InProcess
}

// Pause returns the policy's pause settings. With retries in process, failing messages
// stay in the gateway, so After is capped at the number of calls that Prefetch can fill.
func (sub *Subscription) Pause() policies.Pause {
	pause := sub.Policy.Pause
	calls := sub.Prefetch
	if sub.Batch != nil {
		calls = max(calls/sub.Batch.Size, 1)
	}
	if sub.Policy.Retry == policies.InProcess {
		pause.After = min(pause.After, calls)
	}
	return pause
}

// usualMaxSize is presumed of the messages of a subscription that lists none, until they prove larger.
const usualMaxSize Size = 1 << 20

// SafePrefetch is how many of the subscription's largest messages fit into memory, and at least 1.
func (sub *Subscription) SafePrefetch(memory Size) int {
	largest := sub.MaxSize()
	if sub.Verbatim != nil {
		largest = usualMaxSize
	}
	return int(min(max(memory/largest, 1), math.MaxUint16))
}

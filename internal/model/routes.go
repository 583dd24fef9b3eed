// Package model is the loaded routes file: one immutable value that the rest of
// the gateway runs on. A reload builds another, and swaps it in.
//
// Package config fills it. A field with a yaml tag is a key of the file, and the
// tags default, min, max and required constrain it. The other fields are derived.
//
// The comment above a key's field is copied into routes.schema.json, and editors show
// it as a tooltip. Write it for whoever edits the routes file, and then run
// "go generate ./...". A remark for Go readers goes at the end of the field's line.
package model

import (
	"crypto/tls"
	"time"

	"github.com/hopgate/hopgate/internal/wire/frame"
	"github.com/hopgate/hopgate/policies"
)

// Routes is a loaded routes file.
type Routes struct {
	// The version of the file's format.
	Version int `yaml:"version" default:"1" min:"1" max:"1"`
	// The name of this deployment. It appears in the names of broker connections, in each
	// message's app-id property, in dead letters and in traces.
	Service Name `yaml:"service" default:"gateway"`
	// The files that add clients, encryption, messages, subscriptions and policies, as paths or
	// as globs such as teams/*.yaml. A relative path starts from this file's folder.
	Include []string `yaml:"include"`
	// The listener for publishers.
	Server Server `yaml:"server"`
	// The listener for operators, which serves the console, the admin API and /metrics.
	Admin Admin `yaml:"admin"`
	// The connection to RabbitMQ.
	Broker Broker `yaml:"broker"`
	// The store that remembers publishes and deliveries, so that the gateway can skip a
	// repeat.
	Dedup Dedup `yaml:"dedup"`
	// The file that keeps events while the broker cannot take them. Only messages with
	// "outbox: true" use it.
	Outbox Outbox `yaml:"outbox"`
	// With this section, the gateway records what becomes of each message, in a stream on the
	// broker. "gateway trace" and the console search it.
	History *History `yaml:"history"` // nil for none
	// The programs that may publish, by name. Each has a token, a JWT or a certificate.
	Clients map[Name]*Client `yaml:"clients"`
	// The encryption domains, by name. A domain is a set of keys with which messages are
	// encrypted.
	Encryption map[Name]*Domain `yaml:"encryption"`
	// The kinds of event, by name. Publishers post each to /publish/<name>.
	Messages map[Name]*Message `yaml:"messages"`
	// The subscriptions, by name. Each is a queue, and the webhook to which the gateway
	// delivers that queue's messages.
	Subscriptions map[Name]*Subscription `yaml:"subscriptions"`
	// The rules for retries and dead letters, by name. A key that a policy leaves unset comes
	// from the built-in policy of the same name, or else from the policy named "default".
	Policies map[Name]*policies.Policy `yaml:"policies" deferred:"true"`

	// ByType holds the messages and their faults, by the type that they have on the broker.
	ByType map[string]*Message
	// Included lists the files that Include has brought in.
	Included []string
	// Hash tells apart versions of the routes file and its included files. No variable's value is part of it.
	Hash string
	// Warnings are problems in the file that do not stop the gateway.
	Warnings []string
}

// Server is the listener for publishers.
type Server struct {
	// The host and port on which the gateway accepts publishes.
	Listen Address `yaml:"listen" default:"127.0.0.1:8080"`
	// Whether anyone may publish without a token. It applies only to a file with no clients.
	Anonymous bool `yaml:"anonymous" default:"false"`
	// The certificate and key with which the gateway serves HTTPS. Without them it serves
	// plain HTTP.
	TLSFiles ServerTLS `yaml:"tls"`
	// How long the gateway waits for work under way when it shuts down.
	Drain time.Duration `yaml:"drain" default:"30s" min:"0s"`
	// The target for the memory that all deliveries in a replica take together. The gateway
	// meets it by lowering the prefetch of subscriptions with large bodies.
	Memory Size `yaml:"memory" default:"256MiB" min:"1MiB"`

	TLS *tls.Config // nil for plain HTTP
	// MaxHold is [MaxHold], except in tests.
	MaxHold time.Duration
}

// MaxHold is how long a delivery may be held before it goes back to a queue. With the longest
// call on top of it, that stays under the broker's consumer timeout of 30 minutes.
const MaxHold = 18 * time.Minute

// Admin is the listener for the console, the admin API and /metrics.
type Admin struct {
	// The host and port of the console, the admin API and /metrics, all in plain HTTP. If this
	// is unset and the default address is in use, the gateway runs without them.
	Listen Address `yaml:"listen" default:"127.0.0.1:9090"`
	// The bearer token for the console and the admin API, or a list of tokens. It is required
	// unless "listen" is a loopback address.
	Tokens []Token `yaml:"token"`

	Chosen bool // Listen was set by the file, a variable or a flag
}

// Broker says how to reach RabbitMQ and how to publish to it.
type Broker struct {
	// An amqp:// or amqps:// URL, or a list with one for each node of a cluster. With
	// memory:// the broker runs inside the gateway, and loses everything when the gateway
	// stops.
	URLs []BrokerURL `yaml:"url" required:"true"`
	// The authority to trust and the client certificate for amqps:// URLs.
	TLSFiles ClientTLS `yaml:"tls"`
	// With "declare", the gateway creates and repairs its exchanges, queues and bindings. With
	// "verify", it only checks them.
	Topology TopologyMode `yaml:"topology" default:"declare"`
	// The interval of the AMQP heartbeats, which show that a connection is alive.
	Heartbeat time.Duration `yaml:"heartbeat" default:"10s" min:"1s" max:"1h"`
	// How long the gateway waits to connect to a node and finish the handshake. It waits as
	// long for the broker's answer when it declares something, or starts to consume.
	DialTimeout time.Duration `yaml:"dial_timeout" default:"10s" min:"1ms"`
	// The most AMQP channels on which the gateway publishes one message. It opens them as it
	// needs them.
	Channels int `yaml:"channels" default:"4" min:"1" max:"64"`
	// How long a publishing channel may be idle before the gateway closes it.
	IdleTTL time.Duration `yaml:"idle_ttl" default:"5m" min:"10ms"`
	// How long one publish attempt waits for the broker's confirm.
	ConfirmTimeout time.Duration `yaml:"confirm_timeout" default:"5s" min:"1ms"`
	// The most times that the gateway tries one publish.
	PublishAttempts int `yaml:"publish_attempts" default:"5" min:"1" max:"100"`
	// The exchange for faults, the messages that announce a dead letter. With "", the gateway
	// publishes faults only for messages that have a "fault_queue".
	FaultExchange OptionalShort `yaml:"fault_exchange" default:"Fault.Exchange"`

	TLS *tls.Config // nil for the system's defaults
}

// Dedup says where publishes and deliveries are remembered.
type Dedup struct {
	// A local file, such as file:dedup.db, or Redis, as redis://..., redis+cluster://... or
	// redis+sentinel://... For TLS, write rediss in place of redis.
	Store *StoreURL `yaml:"store"` // nil for none
	// The authority to trust and the client certificate for a "store" that starts with rediss.
	TLSFiles ClientTLS `yaml:"tls"`
	// How long the store remembers a publish or a delivery.
	Window time.Duration `yaml:"window" default:"24h" min:"1s"`
	// What follows when a delivered message cannot be marked in the store. With "dead_letter",
	// the gateway tries for 30 s and then dead-letters it. With "ack", it counts and logs the
	// failure, and goes on.
	OnFailure MarkFailure `yaml:"on_failure" default:"dead_letter"`

	TLS *tls.Config // nil for the system's defaults
}

// Outbox is the file for messages that the broker cannot take.
type Outbox struct {
	// The outbox's file. A relative path starts from the folder of the routes file.
	Path string `yaml:"path"` // "" for none
	// The largest total size of the events in the outbox.
	MaxSize Size `yaml:"max_size" default:"1GiB" min:"1KiB"`
}

// History says how much of the records the broker keeps.
type History struct {
	// How long the broker keeps a record, at least, while there is room.
	Keep time.Duration `yaml:"keep" default:"7d" min:"1m"`
	// The size at which the broker drops the oldest records.
	MaxSize Size `yaml:"max_size" default:"5GiB" min:"1MiB"`
}

// Domain is a set of keys that messages are encrypted with.
type Domain struct {
	// With "symmetric", the same key encrypts and decrypts. With "sealed", a public key
	// encrypts, and only its private key decrypts.
	Mode DomainMode `yaml:"mode" default:"symmetric"`
	// The id of the key that encrypts new messages, which is required if there are several
	// keys. The other keys still decrypt.
	Active KID `yaml:"active"`

	// For a symmetric domain: a map from key id to a key of 32 bytes in base64. "gateway
	// keygen symmetric" makes a key.
	Keys map[KID]SymmetricKey `yaml:"keys"`
	// For a symmetric domain: the associated data for AES-GCM, which ties an encrypted body to
	// this domain. The default is d2/<domain>.
	AAD string `yaml:"aad"`

	// For a sealed domain: the name of the service that reads the messages, in up to 64
	// lower-case letters, digits and hyphens.
	Recipient Recipient `yaml:"recipient"`
	// For a sealed domain: a map from key id to a P-256 public key. "gateway keygen sealed"
	// makes a key pair.
	PublicKeys map[KID]PublicKey `yaml:"public_keys"`
	// For a sealed domain: a map from key id to a P-256 private key. A gateway that only
	// publishes needs none.
	PrivateKeys map[KID]PrivateKey `yaml:"private_keys"`

	Keyring frame.Keyring
}

// ServerTLS names a listener's certificate.
type ServerTLS struct {
	// The PEM file of the HTTPS certificate. Set both "cert" and "key", or neither.
	Cert string `yaml:"cert"`
	// The PEM file of the certificate's private key.
	Key string `yaml:"key"`
	// The PEM file of the authorities that issue the certificates of clients. The gateway then
	// asks each caller for a certificate, but requires none.
	ClientCA string `yaml:"client_ca"`
}

// ClientTLS names the authority to trust, and a certificate to present.
type ClientTLS struct {
	// The PEM file of the certificate authorities to trust. By default the gateway trusts the
	// system's.
	CA string `yaml:"ca"`
	// The PEM file of the client certificate that the gateway presents. Set both "cert" and
	// "key", or neither.
	Cert string `yaml:"cert"`
	// The PEM file of the client certificate's private key.
	Key string `yaml:"key"`
}

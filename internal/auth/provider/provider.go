// Package provider knows how other services prove and describe their webhooks.
package provider

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/wire"
)

// Provider describes one service.
type Provider struct {
	// Timeout bounds the publish, so that the answer comes within the provider's deadline.
	Timeout time.Duration
	// NeedsOK says that the provider takes no status but 200 for a success.
	NeedsOK bool
	// Headers names the request headers that describe an event, and are published with it.
	Headers []string
	// Credentials names the request headers that prove who the sender is.
	Credentials []string

	// schemes are the ways in which a request may prove itself. One is enough.
	schemes []Scheme
	// parseKey reads a secret. If it is nil, the secret's text is the key.
	parseKey func(secret string) (Key, error)
	// A header whose name starts with alias stands in for a missing one that starts with usual.
	alias, usual string

	// idHeader holds the event's id. Without it, the id is the one that describe finds.
	idHeader string
	// describe reads what a request says of its event.
	describe func(*request) (id, eventType string)
	// batches says that a JSON array holds an event in each element.
	batches bool
	// isUnsignedHandshake recognises a check of the endpoint that the provider does not sign. It may be nil.
	isUnsignedHandshake func(*request) bool
	// answer returns what the provider expects in place of a receipt, or nil. It may be nil.
	answer func(*request) (*Answer, error)
}

// Name is a provider's name in a routes file.
type Name string

// The names that take keys of their own in a routes file.
const (
	// The routes file describes these two. See [Describe].
	HMACName  Name = "hmac"
	TokenName Name = "token"

	TwilioName Name = "twilio"
	MetaName   Name = "meta"
)

// Choices lists the values that a routes file may use.
func (Name) Choices() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq([]string{string(HMACName), string(TokenName)}, maps.Keys(providers))))
}

// Provider returns the built-in provider of this name, or nil.
func (n Name) Provider() *Provider { return providers[string(n)] }

// Describe returns a provider that proves itself by a [Signature] or a [Token], and
// that has an event's id and type in these fields, which may be zero.
func Describe(proof Scheme, id, eventType field.Ref) *Provider {
	p := &Provider{
		Timeout: 3 * time.Second, // few senders wait less than 5 s
		schemes: []Scheme{proof}, Credentials: []string{strings.ToLower(proof.header())}, idHeader: id.Header(),
		describe: func(r *request) (string, string) { return r.read(id), r.read(eventType) },
	}
	for _, name := range slices.Compact([]string{id.Header(), eventType.Header()}) {
		if name != "" && wire.CanTravel(name) {
			p.Headers = append(p.Headers, name)
		}
	}
	return p
}

// Timestamp returns the field that holds the time which the provider signs, or nil.
func (p *Provider) Timestamp() *field.Ref {
	if signature, ok := p.schemes[0].(Signature); ok {
		return signature.Timestamp
	}
	return nil
}

// Package wire says what a message looks like on the broker: its properties,
// its headers, and the copies made of it for retries and dead letters.
//
// D2 and Vulthil, named throughout, are other projects whose message formats the
// gateway shares. See docs/reference/wire.md.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Message is an AMQP message. It has only the properties that are safe to copy:
// a foreign user-id, say, would close the channel that republished it.
type Message struct {
	Exchange   string
	RoutingKey string
	// Optional publishes without the mandatory flag, so it is no error if no queue takes the
	// message. Replies need it, since the broker's returns of them are unreliable.
	Optional bool

	ID              string
	Type            string
	AppID           string
	CorrelationID   string
	ReplyTo         string
	ContentType     string
	ContentEncoding string
	Priority        uint8
	Timestamp       time.Time
	// Expiration is how long the message may wait in a queue, or 0 for no limit.
	Expiration time.Duration
	// Transient lets the broker keep the message in memory alone.
	Transient bool

	Headers Headers
	Body    []byte

	isCopy bool
}

// PropertiesSize is at least the number of bytes that the properties and the headers take on the wire.
func (m *Message) PropertiesSize() int {
	const fixed = 64 // flags, lengths, numbers and the expiration
	return fixed + len(m.ID) + len(m.Type) + len(m.AppID) + len(m.CorrelationID) + len(m.ReplyTo) + len(m.ContentType) + len(m.ContentEncoding) + m.Headers.Size()
}

// TimesReturned is how often a quorum queue has taken the message back from a consumer.
func (m *Message) TimesReturned() int { return m.Headers.count(headerDeliveryCount) }

// ContentType is the content-type property of what the gateway publishes, as D2 defines it.
// Unencrypted envelopes and faults are JSON instead.
const ContentType = "application/octet-stream"

// maxShortSize bounds routing keys, properties and header names, which are AMQP short
// strings. The client library closes the connection on a longer one.
const maxShortSize = 255

// CheckShort returns an error if text cannot be a routing key or a property. The error does
// not quote the text.
func CheckShort(text string) error {
	if len(text) > maxShortSize {
		return fmt.Errorf("is over AMQP's limit of %d bytes", maxShortSize)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("must be UTF-8 text without control characters")
	}
	return nil
}

// Types returns the names that the publisher gave to the message's type, best first.
func (m *Message) Types() [2]string { return [2]string{m.Type, m.Headers.Get(HeaderProtoType)} }

// TypeName is the first of [Message.Types] that the message has.
func (m *Message) TypeName() string {
	if m.Type != "" {
		return m.Type
	}
	return m.Headers.Get(HeaderProtoType)
}

// PublishedAt knows nothing of a message whose producer has sent zero, or milliseconds.
func (m *Message) PublishedAt() (_ time.Time, known bool) {
	year := m.Timestamp.Year()
	return m.Timestamp, year > 1970 && year <= 9999
}

// Origin returns the exchange and routing key of the first publish, which a
// trip through a retry tier or a dead-letter exchange overwrites.
func (m *Message) Origin() (exchange, routingKey string) {
	exchange, routingKey = m.Headers.Get(HeaderExchange), m.Headers.Get(HeaderRoutingKey)
	if exchange != "" || routingKey != "" {
		return exchange, routingKey
	}
	deaths := m.deaths()
	if len(deaths) == 0 {
		return m.Exchange, m.RoutingKey
	}
	first := deaths[len(deaths)-1]
	if keys, _ := first["routing-keys"].([]any); len(keys) > 0 {
		routingKey, _ = keys[0].(string)
	}
	return first.Get("exchange"), routingKey
}

// Attempts returns how many attempts the message has used on a queue: the larger of the
// gateway's own count and that in x-death. x-death includes the attempts of other programs
// that share the queue, but RabbitMQ 4 resets it on every republish.
func (m *Message) Attempts(queue string) int {
	fromDeaths := 0
	for _, death := range m.deaths() {
		reason, from := death.Get("reason"), death.Get("queue")
		if reason == "expired" && strings.HasPrefix(from, queue+".retry.") || reason == "rejected" && from == queue {
			fromDeaths += death.count("count")
		}
	}
	if m.Headers.Get(HeaderAttempts) == "0" {
		fromDeaths-- // its wait in a retry tier did not count as an attempt
	}
	return max(fromDeaths, m.Headers.count(HeaderAttempts))
}

// LastDeath returns why and when the broker itself last dead-lettered the message.
func (m *Message) LastDeath() (reason string, at time.Time) {
	if deaths := m.deaths(); len(deaths) > 0 {
		at, _ = deaths[0]["time"].(time.Time)
		return deaths[0].Get("reason"), at
	}
	return "", at
}

// deaths returns the broker's record of dead-letterings, newest first.
func (m *Message) deaths() []Headers {
	entries, _ := m.Headers[headerDeath].([]any)
	var deaths []Headers
	for _, entry := range entries {
		if death, ok := entry.(Headers); ok {
			deaths = append(deaths, death)
		}
	}
	return deaths
}

// GivenID is the id that a message came with, as a property or as a header, or "".
func (m *Message) GivenID() string { return cmp.Or(m.ID, m.Headers.Get(HeaderMessageID)) }

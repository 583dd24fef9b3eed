package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The headers shared with D2 and W3C Trace Context.
const (
	HeaderProtoType     = "x-proto-type"
	HeaderKID           = "x-d2-encryption-kid"
	HeaderContext       = "x-d2-context"
	HeaderFailureReason = "x-d2-failure-reason"
	HeaderMessageID     = "message-id"
	HeaderTraceParent   = "traceparent"
	HeaderTraceState    = "tracestate"
)

// The gateway's own headers. They have no "x-" prefix, which RabbitMQ 4 keeps for itself.
const (
	HeaderVersion        = "hopgate-version"
	HeaderContentType    = "hopgate-content-type"
	HeaderCausationID    = "hopgate-causation-id"
	HeaderConversationID = "hopgate-conversation-id"
	HeaderAttempts       = "hopgate-attempts"
	HeaderExchange       = "hopgate-exchange"
	HeaderRoutingKey     = "hopgate-routing-key"
	HeaderFirstFailedAt  = "hopgate-first-failed-at"
	HeaderReplayedAt     = "hopgate-replayed-at"
	HeaderFailedAt       = "hopgate-failed-at"
	// HeaderRetryAt and HeaderRetryCode say when a message in a retry tier is due, and why it waits.
	HeaderRetryAt   = "hopgate-retry-at"
	HeaderRetryCode = "hopgate-retry-code"
	// HeaderResponse holds a dead letter's [KeptResponse].
	HeaderResponse = "hopgate-response"
	// HeaderUnreadable marks a message from which headers were removed because they could not be read.
	HeaderUnreadable = "hopgate-unreadable-headers"
	// HeaderRenewedBy names the last look at a dead letter.
	HeaderRenewedBy = "hopgate-renewed-by"
)

// The broker's own headers.
const (
	HeaderStreamOffset  = "x-stream-offset"
	headerDeath         = "x-death"
	headerDeliveryCount = "x-delivery-count"
)

// Headers is an AMQP table. A nested table is a Headers too, and an array a []any.
type Headers map[string]any

// Get returns a header as text, whichever scalar type its publisher chose.
// A table, an array or a missing header gives "".
func (h Headers) Get(name string) string {
	switch value := h[name].(type) {
	case string:
		return value
	case nil, Headers, []any:
		return ""
	case []byte:
		return string(value)
	case time.Time:
		return value.UTC().Format(time.RFC3339)
	case float64: // which is how JavaScript sends many whole numbers
		return strconv.FormatFloat(value, 'f', -1, 64)
	case float32:
		return strconv.FormatFloat(float64(value), 'f', -1, 32)
	default:
		return fmt.Sprint(value)
	}
}

// Text is [Headers.Get], but gives a table or an array as JSON.
func (h Headers) Text(name string) string {
	switch value := h[name].(type) {
	case Headers, []any:
		text, err := json.Marshal(value)
		if err != nil { // it holds a NaN, or a time past the year 9999
			return fmt.Sprint(value)
		}
		return string(text)
	}
	return h.Get(name)
}

// Decimal is AMQP's decimal number: Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

func (d Decimal) String() string {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(d.Scale)), nil)
	return new(big.Rat).SetFrac(big.NewInt(int64(d.Value)), power).FloatString(int(d.Scale))
}

// MarshalJSON implements [json.Marshaler].
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// Find is [Headers.Get] without regard to case, for headers that other programs write. name
// must be in lower case.
func (h Headers) Find(name string) string {
	if _, exact := h[name]; !exact {
		for other := range h {
			if strings.EqualFold(other, name) {
				return h.Get(other)
			}
		}
	}
	return h.Get(name)
}

// Set stores a header, unless value is empty.
func (h Headers) Set(name, value string) {
	if value != "" {
		h[name] = value
	}
}

// Time reads a header in RFC 3339. Any other value gives the zero time.
func (h Headers) Time(name string) (at time.Time) {
	if text := h.Get(name); text != "" {
		at, _ = time.Parse(time.RFC3339, text)
	}
	return at
}

// Keys lists the names, which makes Headers an OpenTelemetry carrier.
func (h Headers) Keys() []string { return slices.Collect(maps.Keys(h)) }

// count reads a whole number, clamped to the range 0 to 2^31-1. Any other value gives 0.
func (h Headers) count(name string) int {
	if h[name] == nil {
		return 0
	}
	n, _ := strconv.ParseInt(h.Get(name), 10, 64)
	return int(min(max(n, 0), math.MaxInt32))
}

// MaxHeadersSize bounds the headers of what the gateway publishes.
const MaxHeadersSize = 16 << 10

// Size is at least the number of bytes that the table takes on the wire.
func (h Headers) Size() int {
	size := 0
	for name, value := range h {
		size += 1 + len(name) + valueSize(value)
	}
	return size
}

func valueSize(value any) int {
	const prefix = 1 + 4 // type and length
	switch value := value.(type) {
	case string:
		return prefix + len(value)
	case []byte:
		return prefix + len(value)
	case Headers:
		return prefix + value.Size()
	case []any:
		size := prefix
		for _, item := range value {
			size += valueSize(item)
		}
		return size
	default:
		return 1 + 8
	}
}

// IsCredential reports whether an HTTP header proves who the caller is, and so
// must never reach the broker.
func IsCredential(name string) bool {
	switch strings.ToLower(name) {
	case "authorization", "proxy-authorization", "cookie", "set-cookie", "x-api-key", "api-key", "x-auth-token":
		return true
	}
	return false
}

var brokerHeader = regexp.MustCompile(`^(b?cc|message-id|x-(proto-type|death|(first|last)-death-.*|(delivery|acquired)-count|stream-.*|amqp-.*|opt-.*|delay|received-from|routed-by|shovelled.*)|timestamp_in_ms)$`)

// IsReservedAMQP reports whether the broker or D2 gives a header of this name a meaning.
func IsReservedAMQP(name string) bool { return brokerHeader.MatchString(strings.ToLower(name)) }

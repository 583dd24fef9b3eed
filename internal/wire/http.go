package wire

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The HTTP headers that carry a message's context, in and out.
const (
	HTTPRequestID      = "X-Request-Id"
	HTTPContext        = "X-D2-Context"
	HTTPCorrelationID  = "X-Correlation-Id"
	HTTPCausationID    = "X-Causation-Id"
	HTTPConversationID = "X-Conversation-Id"
)

// The HTTP headers that delay a publish.
const (
	HTTPDelay     = "Hopgate-Delay"
	HTTPDeliverAt = "Hopgate-Deliver-At"
)

// The HTTP headers that describe a delivery.
const (
	HTTPMessage     = "Hopgate-Message"
	HTTPType        = "Hopgate-Type"
	HTTPPublishedAt = "Hopgate-Published-At"
	HTTPRoutingKey  = "Hopgate-Routing-Key"
	HTTPVersion     = "Hopgate-Version"
	HTTPAttempt     = "Hopgate-Attempt"
)

var (
	reservedPrefixes = []string{"hopgate-", "webhook-", "x-d2-"}
	reservedHTTP     = []string{
		"connection", "content-encoding", "content-length", "content-type", "expect", "host", "keep-alive",
		"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
		"traceparent", "tracestate",
	}
	contextHTTP = []string{"x-causation-id", "x-conversation-id", "x-correlation-id", "x-request-id"}
)

// IsReservedHTTP reports whether the gateway or HTTP itself sets this header on a webhook call.
func IsReservedHTTP(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(contextHTTP, name) || isAlwaysOurs(name)
}

// CanTravel reports whether a request's header, named in lower case, may go to the broker.
func CanTravel(name string) bool {
	return !IsCredential(name) && !IsReservedAMQP(name) && !IsReservedHTTP(name) && CheckShort(name) == nil
}

// CanPass reports whether an AMQP header, named in lower case, may go to a webhook.
func CanPass(name string) bool {
	return httpguts.ValidHeaderFieldName(name) && !IsCredential(name) && !isAlwaysOurs(name) && name != "user-agent"
}

func isAlwaysOurs(name string) bool {
	return slices.Contains(reservedHTTP, name) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

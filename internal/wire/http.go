package wire

import (
	"slices"
	"strings"
)

// The HTTP headers that carry a message's context, in and out.
const (
	HTTPRequestID      = "X-Request-Id"
	HTTPContext        = "X-D2-Context"
	HTTPCorrelationID  = "X-Correlation-Id"
	HTTPCausationID    = "X-Causation-Id"
	HTTPConversationID = "X-Conversation-Id"
)

// The HTTP headers that describe a delivery.
const (
	HTTPMessage    = "Hopgate-Message"
	HTTPRoutingKey = "Hopgate-Routing-Key"
	HTTPVersion    = "Hopgate-Version"
	HTTPAttempt    = "Hopgate-Attempt"
)

var (
	reservedPrefixes = []string{"hopgate-", "webhook-", "x-d2-"}
	reservedHTTP     = []string{
		"connection", "content-encoding", "content-length", "content-type", "expect", "host", "keep-alive",
		"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
		"traceparent", "tracestate", "x-causation-id", "x-conversation-id", "x-correlation-id", "x-request-id",
	}
)

// IsReservedHTTP reports whether the gateway or HTTP itself sets this header on a webhook call.
func IsReservedHTTP(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(reservedHTTP, name) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

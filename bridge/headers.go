package bridge

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// contextToWire copies the request headers that travel with a message.
func contextToWire(event Event, out *wire.Message) error {
	var failure error
	read := func(name string) string {
		value := event.Header.Get(name)
		if err := wire.CheckShort(value); err != nil && failure == nil {
			failure = problem.New(problem.InvalidHeader, "the header %s %v", name, err)
		}
		return value
	}
	out.CorrelationID = read(wire.HTTPCorrelationID)
	out.Headers.Set(wire.HeaderCausationID, read(wire.HTTPCausationID))
	out.Headers.Set(wire.HeaderConversationID, read(wire.HTTPConversationID))
	if event.Message.Content == config.Opaque {
		out.Headers.Set(wire.HeaderContentType, read("Content-Type"))
	}
	return failure
}

// webhookHeader describes a delivery to its webhook.
func webhookHeader(in *opened, attempt int) http.Header {
	header := make(http.Header, 12)
	set := func(name, value string) {
		// Another program may have put anything there, and HTTP would refuse the call for ever.
		if !httpguts.ValidHeaderFieldValue(value) {
			value = url.PathEscape(value)
		}
		if value != "" {
			header[name] = []string{value}
		}
	}
	_, routingKey := in.Origin()
	set("Content-Type", in.contentType())
	set(wire.HTTPMessage, string(in.message.Name))
	set(wire.HTTPRoutingKey, routingKey)
	set(wire.HTTPAttempt, strconv.Itoa(attempt))
	set(wire.HTTPCorrelationID, in.CorrelationID)
	set(wire.HTTPCausationID, in.Headers.Get(wire.HeaderCausationID))
	set(wire.HTTPConversationID, in.Headers.Get(wire.HeaderConversationID))
	return header
}

func (in *opened) contentType() string {
	if in.message.Content == config.JSON {
		return "application/json"
	}
	return cmp.Or(in.Headers.Get(wire.HeaderContentType), in.ContentType, wire.ContentType)
}

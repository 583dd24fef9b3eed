package outbound

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
)

// buildRequest returns the call that makes a delivery's next attempt.
func buildRequest(ctx context.Context, service model.Name, d *delivery) webhook.Request {
	in := d.decoded
	request := webhook.Request{ID: in.webhookID(), Attempt: d.attempts + 1, Header: webhookHeader(in), Body: in.Body}
	spans.InjectHTTP(ctx, request.Header)
	if d.settings.Format == model.CloudEvents {
		asCloudEvent(service, in, &request)
	}
	return request
}

// setHeader escapes a value that HTTP would refuse on every attempt. Other programs may send such values.
func setHeader(header http.Header, name, value string) {
	if !httpguts.ValidHeaderFieldValue(value) {
		value = url.PathEscape(value)
	}
	if value != "" {
		header[name] = []string{value}
	}
}

// webhookHeader describes a delivery to its webhook.
func webhookHeader(in *decoded) http.Header {
	header := make(http.Header, 12)
	set := func(name, value string) { setHeader(header, name, value) }
	requestContext := wire.DecodeContext(in.Headers.Get(wire.HeaderContext))
	set("Content-Type", in.contentType())
	set(wire.HTTPMessage, string(in.message.Name))
	set(wire.HTTPRoutingKey, in.routingKey)
	set(wire.HTTPVersion, in.Headers.Get(wire.HeaderVersion))
	set(wire.HTTPCorrelationID, in.CorrelationID)
	set(wire.HTTPCausationID, in.Headers.Get(wire.HeaderCausationID))
	set(wire.HTTPConversationID, in.Headers.Get(wire.HeaderConversationID))
	set(wire.HTTPRequestID, requestContext.RequestID())
	set(wire.HTTPContext, requestContext.Encode())
	if types := in.Types(); cmp.Or(types[:]...) != string(in.message.Name) {
		set(wire.HTTPType, cmp.Or(types[:]...))
	}
	if year := in.Timestamp.Year(); year > 1970 && year <= 9999 { // some producers send zero, or milliseconds
		set(wire.HTTPPublishedAt, in.Timestamp.UTC().Format(time.RFC3339))
	}
	if encoding := in.Encoding(); in.message.Content == model.Opaque && (encoding == "br" || encoding == "zstd") {
		set("Content-Encoding", encoding)
	}
	for _, name := range model.CarriedOf(in.message, in.Headers) {
		set(http.CanonicalHeaderKey(name), in.Headers.Find(name))
	}
	if in.sub.PassHeaders != nil {
		passHeaders(in, header)
	}
	return header
}

// passHeaders adds the AMQP headers that pass_headers lists, and replaces none that is set.
func passHeaders(in *decoded, header http.Header) {
	for name := range in.Headers {
		if in.sub.Passes(strings.ToLower(name)) && header.Get(name) == "" {
			setHeader(header, http.CanonicalHeaderKey(name), in.Headers.Text(name))
		}
	}
}

func (in *decoded) contentType() string {
	if in.message.Content == model.JSON {
		return cmp.Or(in.Headers.Get(wire.HeaderContentType), wire.JSON)
	}
	return cmp.Or(in.Headers.Get(wire.HeaderContentType), in.ContentType, wire.ContentType)
}

// webhookID is the message's id, or a stand-in for one that HTTP would alter or refuse.
func (in *decoded) webhookID() string {
	if wire.CheckShort(in.ID) != nil || strings.TrimSpace(in.ID) != in.ID {
		return wire.DerivedID(in.ID)
	}
	return in.ID
}

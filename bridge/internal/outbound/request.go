package outbound

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
)

// buildRequest returns the call that makes a group's next attempt.
func buildRequest(ctx context.Context, service model.Name, g group) webhook.Request {
	d := g[0]
	sub, in := d.settings, d.decoded
	if sub.Batch != nil {
		return batchRequest(g)
	}
	request := webhook.Request{ID: in.webhookID(), Attempt: d.attempts + 1, Target: d.rendered.target, Header: webhookHeader(in), Body: in.Body}
	spans.InjectHTTP(ctx, request.Header)
	if sub.Format == model.CloudEvents {
		asCloudEvent(service, in, &request)
	}
	maps.Copy(request.Header, d.rendered.header)
	switch {
	case sub.Method == http.MethodGet:
		request.Body = nil
		delete(request.Header, "Content-Type")
		delete(request.Header, "Content-Encoding")
	case sub.Transform != nil:
		request.Body = d.rendered.body
		setHeader(request.Header, "Content-Type", cmp.Or(string(sub.ContentType), wire.JSON))
		delete(request.Header, "Content-Encoding")
	case sub.ContentType != "":
		setHeader(request.Header, "Content-Type", string(sub.ContentType))
	}
	return request
}

// batchRequest has none of the headers that describe one message.
func batchRequest(g group) webhook.Request {
	sub := g[0].settings
	attempts, size, ids := 0, len("[]"), make([]string, len(g))
	for i, d := range g {
		attempts, size, ids[i] = max(attempts, d.attempts), size+len(d.rendered.body)+1, d.decoded.ID
	}
	slices.Sort(ids)

	start, separator, end, contentType := "[", ",", "]", wire.JSON
	if sub.Batch.Format == model.JSONLines {
		start, separator, end, contentType = "", "\n", "\n", "application/x-ndjson"
	}
	body := append(make([]byte, 0, size), start...)
	for _, d := range g {
		body = append(append(body, d.rendered.body...), separator...)
	}
	body = append(body[:len(body)-len(separator)], end...)
	header := http.Header{"Content-Type": {cmp.Or(string(sub.ContentType), contentType)}}
	return webhook.Request{ID: wire.DerivedID(append(ids, "batch")...), Attempt: attempts + 1, Header: header, Body: body}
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
	if name := in.TypeName(); name != string(in.message.Name) {
		set(wire.HTTPType, name)
	}
	if published, known := in.PublishedAt(); known {
		set(wire.HTTPPublishedAt, published.UTC().Format(time.RFC3339))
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
	switch declared := in.Headers.Get(wire.HeaderContentType); {
	case in.isDataless():
		return declared
	case in.message.Content == model.JSON:
		return cmp.Or(declared, wire.JSON)
	default:
		return cmp.Or(declared, in.ContentType, wire.ContentType)
	}
}

// webhookID is the message's id, or a stand-in for one that HTTP would alter or refuse.
func (in *decoded) webhookID() string {
	if wire.CheckShort(in.ID) != nil || strings.TrimSpace(in.ID) != in.ID {
		return wire.DerivedID(in.ID)
	}
	return in.ID
}

package inbound

import (
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// reservedHeaderBytes is the room kept for the key id and the trace context, which are added later.
const reservedHeaderBytes = 700

// copyContext copies what travels with a message besides its body.
func copyContext(post Post, source field.Source, out *wire.Message) error {
	var failure error
	short := func(name string) string {
		value := post.Header.Get(name)
		if err := wire.CheckShort(value); err != nil {
			failure = problem.New(problem.InvalidHeader, "the header %s %v", name, err)
		}
		return value
	}
	out.CorrelationID = short(wire.HTTPCorrelationID)
	out.Headers.Set(wire.HeaderVersion, string(post.Message.Version))
	out.Headers.Set(wire.HeaderCausationID, short(wire.HTTPCausationID))
	out.Headers.Set(wire.HeaderConversationID, short(wire.HTTPConversationID))
	if post.Message.Content == model.Opaque {
		out.Headers.Set(wire.HeaderContentType, short("Content-Type"))
	}
	if failure != nil {
		return failure
	}
	if err := copyCorrelationID(post.Message.CorrelationID, source, out); err != nil {
		return err
	}
	if err := copyRequestContext(post.Header, out); err != nil {
		return err
	}
	if err := copyListedHeaders(post, out); err != nil {
		return err
	}
	return copyCloudEvent(post, out)
}

// copyCorrelationID lets the message's own field beat X-Correlation-Id, which a proxy may have made up.
func copyCorrelationID(ref *field.Ref, source field.Source, out *wire.Message) error {
	if ref == nil {
		return nil
	}
	id, err := ref.Read(source)
	switch {
	case err != nil && out.CorrelationID != "":
		return nil
	case err != nil:
		return err
	}
	if err := wire.CheckShort(id); err != nil {
		return problem.New(problem.InvalidField, "%s is the correlation id, which %v", ref, err)
	}
	out.CorrelationID = id
	return nil
}

func copyRequestContext(header http.Header, out *wire.Message) error {
	context := wire.DecodeContext(header.Get(wire.HTTPContext))
	if id := header.Get(wire.HTTPRequestID); id != "" {
		var allowed bool
		context, allowed = context.WithRequestID(id)
		if !allowed {
			return problem.New(problem.InvalidHeader, "the header %s must be UTF-8 text of at most %d characters", wire.HTTPRequestID, wire.MaxRequestID)
		}
	}
	out.Headers.Set(wire.HeaderContext, context.Encode())
	return nil
}

func copyListedHeaders(post Post, out *wire.Message) error {
	for _, name := range model.CarriedOf(post.Message, post.Header) {
		value := strings.Join(post.Header.Values(name), ", ")
		if !utf8.ValidString(value) {
			return problem.New(problem.InvalidHeader, "the header %s must be UTF-8 text", name)
		}
		out.Headers.Set(name, value)
		if err := checkHeadersSize(out, name); err != nil {
			return err
		}
	}
	return nil
}

func checkHeadersSize(out *wire.Message, latest string) error {
	if out.Headers.Size() > wire.MaxHeadersSize-reservedHeaderBytes {
		return problem.New(problem.InvalidHeader, "with %s, the headers that travel with the message are over 16 KiB; move the data into the body", latest)
	}
	return nil
}

package outbound

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/hopgate/hopgate/internal/expr"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// rendered is what a subscription's placeholders and transform make of a message. It
// is the same for each attempt. Each part is empty if the subscription has no use for it.
type rendered struct {
	target string // the URL's path and query
	header http.Header
	body   []byte // the transform's result, or the message's part of a batch
}

var errNotJSON = errors.New("a batch holds JSON, and this body is none")

// render stops a message from which no call can be made.
func (s *subscription) render(_ context.Context, d *delivery) result {
	var err error
	if d.rendered, err = render(d.intake, d.settings, d.decoded); err != nil {
		return resultOfRender(err)
	}
	if d.settings.Transform != nil {
		s.state.memory.add(&d.memory, int64(len(d.rendered.body)))
	}
	return proceed
}

func resultOfRender(err error) result {
	if failure, ok := errors.AsType[*expr.TransformError](err); ok {
		return deadLetter(wire.HandlerException, "TRANSFORM").because(failure.Error())
	}
	if failure, ok := errors.AsType[*problem.Error](err); ok {
		return deadLetter(wire.HandlerException, "FIELD").because(failure.Detail)
	}
	if errors.Is(err, errNotJSON) {
		return deadLetter(invalidJSON.cause, invalidJSON.code).because(err.Error())
	}
	return handBack // the intake has ended
}

func render(ctx context.Context, sub *model.Subscription, in *decoded) (r rendered, err error) {
	if len(sub.Target.Refs()) > 0 || len(sub.HeaderFields) > 0 {
		if r, err = fillPlaceholders(sub, in.fields()); err != nil {
			return r, err
		}
	}
	switch {
	case sub.Transform != nil:
		input := in.input()
		input.Vars = sub.Vars.Reveal()
		r.body, err = sub.Transform.Apply(ctx, input)
		if sub.Batch != nil {
			r.body = bytes.TrimSuffix(r.body, []byte("\n")) // the batch ends each line
		}
	case sub.Batch != nil:
		r.body, err = batchPart(sub.Batch.Format, in)
	}
	return r, err
}

func fillPlaceholders(sub *model.Subscription, from field.Source) (r rendered, err error) {
	if r.target, err = sub.Target.Expand(from); err != nil {
		return r, err
	}
	r.header = http.Header{}
	for name, ref := range sub.HeaderFields {
		value, err := ref.ReadForCall(from)
		if err != nil {
			return r, err
		}
		setHeader(r.header, name, value)
	}
	return r, nil
}

// batchPart returns a body that has no transform, as it can stand beside others.
func batchPart(format model.BatchFormat, in *decoded) ([]byte, error) {
	body := in.document()
	if in.message.Content != model.JSON && !payload.Valid(body) {
		return nil, errNotJSON
	}
	if format == model.JSONArray || bytes.IndexByte(body, '\n') < 0 && bytes.IndexByte(body, '\r') < 0 { // far quicker than ContainsAny
		return body, nil
	}
	var line bytes.Buffer
	if err := json.Compact(&line, body); err != nil {
		return nil, errNotJSON
	}
	return line.Bytes(), nil
}

// document is the JSON that fields, filters and transforms read.
func (in *decoded) document() []byte { return in.message.Document(in.contentType(), in.Body) }

func (in *decoded) fields() field.Source {
	return field.Source{Body: in.document(), Header: webhookHeader(in), ID: in.ID, Message: string(in.message.Name), RoutingKey: in.routingKey}
}

func (in *decoded) input() expr.Input {
	return expr.Input{
		Body: in.document(), Header: webhookHeader(in), ID: in.ID, Message: string(in.message.Name), RoutingKey: in.routingKey, KeyIsLost: in.keyIsLost,
	}
}

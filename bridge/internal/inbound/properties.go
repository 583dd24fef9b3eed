package inbound

import (
	"cmp"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// setProperties gives a message what its amqp section, which may be nil, asks for.
func setProperties(p *model.Properties, source field.Source, out *wire.Message) (err error) {
	if p == nil {
		return nil
	}
	contentType := string(p.ContentType)
	if contentType == model.PublishersType {
		contentType = source.Header.Get("Content-Type")
	}
	if err := wire.CheckShort(contentType); err != nil {
		return problem.New(problem.InvalidHeader, "the header Content-Type %v", err)
	}
	out.ContentType, out.Expiration, out.Transient = cmp.Or(contentType, out.ContentType), p.Expiration, !p.Persistent
	if out.Priority, err = readPriority(p.Priority, source); err != nil {
		return err
	}
	for name, value := range model.Sorted(p.Headers) {
		text, err := value.Read(source)
		if err != nil {
			return err
		}
		if !utf8.ValidString(text) {
			return problem.New(problem.InvalidField, "what goes into the AMQP header %s must be UTF-8 text", name)
		}
		out.Headers[name] = text
	}
	return checkHeadersSize(out, "the message's amqp.headers")
}

func readPriority(value *field.Value, source field.Source) (uint8, error) {
	if value == nil {
		return 0, nil
	}
	text, err := value.Read(source)
	if failure, ok := errors.AsType[*problem.Error](err); ok && failure.Code == problem.MissingField {
		return 0, nil
	}
	priority, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return 0, problem.New(problem.InvalidField, "%s is the priority, which must be a whole number from 0 to 255", value.Ref)
	}
	return uint8(priority), nil
}

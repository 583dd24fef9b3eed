package inbound

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Forward publishes a webhook's response as a new message, with a given id. The
// caller supplies send, because it alone knows how long the broker may be tried.
// The error wraps a [*problem.Error], and any error from send.
func (p *Publisher) Forward(ctx context.Context, target *model.Message, id string, header http.Header, body []byte, send func(*wire.Message) error) error {
	post := Post{Message: target, Header: header, id: id, began: time.Now()}
	d, err := compose(p.service, post, payload.Item{Body: body})
	if err != nil {
		return err
	}
	span := p.tracer.StartPublish(ctx, header, &d.Message)
	err = send(&d.Message)
	receipt := receiptFor(target, &d.Message, err)
	endSpan(span, receipt.Failure)
	if receipt.Failure != nil {
		return errors.Join(receipt.Failure, err)
	}
	p.emit(ctx, post.event(&d.Message, receipt, err))
	return nil
}

package outbound

import (
	"context"
	"errors"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// maxFaultPayload is the size from which only the dead letter holds the payload.
const maxFaultPayload = 256 << 10

// publishFault announces a dead letter, in clear text. It tries once, since the dead letter is already safe.
func publishFault(ctx context.Context, parts *Parts, d *delivery, res result) {
	if in := d.decoded; in == nil || in.message.Fault == nil {
		return // it is undecodable, or a fault itself, or faults are off
	}
	out := faultOf(parts.Service, d, res)
	spans.Inject(ctx, out)

	err := parts.Broker.Publish(ctx, out)[0]
	nobodySubscribes := errors.Is(err, broker.ErrUnroutable) && out.Exchange != ""
	if err != nil && !nobodySubscribes {
		parts.Log.Warn("cannot publish a dead letter's fault", "id", d.ID, "error", err)
	}
}

func faultOf(service model.Name, d *delivery, res result) *wire.Message {
	in := d.decoded
	fault := wire.Fault{
		ExceptionType:    res.cause,
		ExceptionMessage: res.code,
		FaultedAt:        time.Now().UTC(),
		OriginalContext:  in.FaultContext(in.envelope, d.attempts),
		Subscription:     string(d.settings.Name),
	}
	if in.message.Keyring == nil && len(in.Body) < maxFaultPayload && payload.Valid(in.Body) {
		fault.Message = in.Body
	}
	kind := in.message.Fault
	out := wire.NewMessage(string(service), string(kind.Type), fault.Encode())
	out.ID, out.ContentType = wire.NewID(), wire.JSON
	if wire.CheckShort(d.ID) == nil { // and not an envelope's own id, which may have been encrypted
		out.Headers.Set(wire.HeaderCausationID, d.ID)
	}
	out.Exchange, out.RoutingKey = string(kind.Exchange), kind.RoutingKey.Binding()
	if queue := in.envelope.FaultQueue(); queue != "" {
		out.Exchange, out.RoutingKey = "", queue
	}
	return &out
}

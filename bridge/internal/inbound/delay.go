package inbound

import (
	"net/http"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// deliveryTime reads the headers that delay a post. It is zero for a post that has neither.
func deliveryTime(message *model.Message, header http.Header, now time.Time) (at time.Time, err error) {
	delays, times := header[wire.HTTPDelay], header[wire.HTTPDeliverAt]
	refuse := func(format string, args ...any) (time.Time, error) {
		return time.Time{}, problem.New(problem.InvalidHeader, format, args...)
	}
	name := wire.HTTPDelay
	if len(delays) == 0 {
		name = wire.HTTPDeliverAt
	}
	switch {
	case len(delays)+len(times) == 0:
		return time.Time{}, nil
	case len(delays) > 0 && len(times) > 0:
		return refuse("send either %s or %s, not both", wire.HTTPDelay, wire.HTTPDeliverAt)
	case message.Reply != nil:
		return refuse("a request cannot be delayed; leave out %s", name)
	case message.MaxDelay == 0:
		return refuse("message %s has no max_delay, so it cannot be delayed; leave out %s, or give it max_delay in the routes file", message.Name, name)
	case len(delays)+len(times) > 1:
		return refuse("%s must be sent once", name)
	case len(delays) > 0:
		delay, err := model.ParseDuration(delays[0])
		if err != nil || delay < 0 {
			return refuse("%s must be a duration with a unit, such as 90s, 72h or 3d, and not negative", name)
		}
		at = now.Add(delay)
	default:
		if at, err = time.Parse(time.RFC3339, strings.ToUpper(times[0])); err != nil {
			return refuse("%s must be a time in RFC 3339, with its zone, such as 2026-01-31T08:00:00Z", name)
		}
	}
	if at.Sub(now) > message.MaxDelay {
		return refuse("%s is past the message's max_delay of %s; ask for less, or raise max_delay", name, model.FormatDuration(message.MaxDelay))
	}
	if at.Before(now) {
		at = now
	}
	return at.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC(), nil // rounded up, so that it is never early
}

// intoLadder returns a delayed message as it starts to wait for what is left of its time.
func intoLadder(ladder topology.Ladder, m *wire.Message, now time.Time) *wire.Message {
	return m.WaitingCopy(ladder.Address(m.DeliverAt().Sub(now)))
}

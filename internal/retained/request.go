package retained

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// Request selects retained messages. Every condition that is set must hold.
type Request struct {
	// Since and Until go by when the broker stored a message, and are widened to whole seconds.
	Since model.Since `json:"since,omitzero"`
	Until model.Since `json:"until,omitzero"`
	// Resume is a [Progress.Resume], in place of the two.
	Resume string `json:"resume,omitempty"`
	// IDs are each sent once.
	IDs    []string `json:"ids,omitempty"`
	DryRun bool     `json:"dry_run,omitempty"`
	// Rate is the most messages that are sent in a second, or 0 for no limit.
	Rate float64 `json:"rate,omitempty"`
}

// RequestError refuses a replay that cannot work as it was asked for.
type RequestError string

func (e RequestError) Error() string { return string(e) }

func (r Request) check() error {
	since, until := r.Since.Time, r.Until.Time
	switch {
	case r.IDs != nil && len(r.IDs) == 0 || slices.Contains(r.IDs, ""):
		return RequestError("an empty id selects nothing")
	case r.Resume != "" && (!since.IsZero() || !until.IsZero()):
		return RequestError("resume already says where to start and to stop; leave out since and until")
	case r.Resume == "" && since.IsZero() && r.IDs == nil:
		return RequestError("nothing is selected; give since, such as 24h, or an id")
	case !until.IsZero() && until.Before(since):
		return RequestError("until is before since; a duration counts back from now, so that of until must be the shorter")
	case r.Rate < 0:
		return RequestError("rate cannot be negative")
	}
	return nil
}

// start is zero for the start of the stream. Generated ids tell when their messages were published.
func (r Request) start() time.Time {
	if !r.Since.Time.IsZero() {
		return r.Since.Time.Truncate(time.Second)
	}
	earliest := time.Now()
	for _, id := range r.IDs {
		made, ok := wire.TimeOfID(id)
		if !ok {
			return time.Time{}
		}
		if made.Before(earliest) {
			earliest = made
		}
	}
	return earliest.Add(-broker.ClockSlack).Truncate(time.Second)
}

// limiter's burst is the size of a page.
func (r Request) limiter() *rate.Limiter {
	if r.Rate == 0 || r.DryRun {
		return rate.NewLimiter(rate.Inf, maxPageSize)
	}
	return rate.NewLimiter(rate.Limit(r.Rate), int(min(max(r.Rate/10, 1), maxPageSize)))
}

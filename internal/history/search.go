package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
)

// Query names a message by its id, or else messages by their correlation id.
type Query struct {
	ID, Correlation string
	Since           time.Time
	Full            bool // search on after the story has finished
	Decrypt         bool
}

// Trace is what a search has found, and the time that it can speak for.
type Trace struct {
	Records []Record  `json:"records"`
	From    time.Time `json:"from,omitzero"` // zero, as is To, if no time was covered
	To      time.Time `json:"to,omitzero"`
	Gaps    []Gap     `json:"gaps"`
	Stopped Stop      `json:"stopped,omitempty"`
}

// Stop is why a search has ended before the stream did.
type Stop string

// The reasons to stop.
const (
	Finished Stop = "finished"
	Limit    Stop = "limit"
)

// ErrOff refuses a search under routes without a history.
var ErrOff = errors.New(`the routes have no history; add "history: {keep: 7d}" to the routes file, and restart the gateway`)

// readAfterFinish is how many bytes of the stream are still read after a story has finished, for repeats
// and late effects. Each group counts as at least minGroupCost, which reflects the time that it takes.
const readAfterFinish, minGroupCost = 8 << 20, 4 << 10

// Search reads the history from the query's start. A stream that cannot be read is a gap, not
// an error. replicas returns the running ones, once the reading is over.
func Search(ctx context.Context, dial broker.StreamDialer, routes *model.Routes, query Query, replicas func() []status.Heartbeat) (Trace, error) {
	if routes.History == nil {
		return Trace{}, ErrOff
	}
	s := &search{routes: routes, query: query, since: query.start(), story: story{correlation: clip(query.Correlation)}}
	if query.ID != "" {
		s.story.ids = map[string]bool{clip(query.ID): true}
	}
	var reachedEnd time.Time
	began := time.Now()
	err := dial.With(ctx, "trace", func(streams broker.Streams) error { return s.read(ctx, streams) })
	switch {
	case ctx.Err() != nil:
		return Trace{}, ctx.Err()
	case err != nil:
		s.coverage.gaps = append(s.coverage.gaps, Gap{From: later(s.since, s.coverage.latest), Reason: "the history cannot be read: " + err.Error()})
	case s.stopped == "":
		reachedEnd = began
	}

	trace := Trace{Records: append([]Record{}, s.story.records...), Stopped: s.stopped}
	trace.From, trace.To, trace.Gaps = s.coverage.conclude(s.since, reachedEnd, replicas())
	trace.Gaps = append([]Gap{}, trace.Gaps...)
	slices.SortStableFunc(trace.Records, func(a, b Record) int { return a.At.Compare(b.At) })
	for i, record := range trace.Records {
		trace.Records[i].Response = status.ShowResponse(routes, record.kept, query.Decrypt)
	}
	return trace, nil
}

// start is zero for a search of the whole stream. A generated id tells when its message was published.
func (q Query) start() time.Time {
	if made, ok := wire.TimeOfID(q.ID); ok && q.Since.IsZero() && time.Until(made) < broker.ClockSlack {
		return made
	}
	return q.Since
}

type search struct {
	routes   *model.Routes
	query    Query
	since    time.Time
	story    story
	coverage coverage
	stopped  Stop
}

func (s *search) read(ctx context.Context, streams broker.Streams) error {
	finished, sinceFound := false, 0
	// Starting early shows each writer that was running at the time, even an idle one.
	for entry, err := range broker.Scan(ctx, streams, s.routes.HistoryStream().Name, s.since.Add(-lostAfter)) {
		if err != nil {
			return err
		}
		g, err := decodeGroup(entry.Body)
		if err != nil {
			s.coverage.addUnreadable()
			continue
		}
		isNew := s.coverage.add(g.heading, entry.Offset)
		if !isNew {
			continue
		}
		sinceFound += max(len(entry.Body), minGroupCost)
		found := s.story.add(g)
		if found {
			finished, sinceFound = !s.query.Full && s.story.isFinished(s.routes), 0
		}
		switch {
		case s.story.isFull():
			s.stopped = Limit
			return nil
		case finished && sinceFound > readAfterFinish:
			s.stopped = Finished
			return nil
		}
	}
	return nil
}

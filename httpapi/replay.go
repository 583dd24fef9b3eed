package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/time/rate"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/retained"
)

// maxReplays bounds the memory and the connections that replays take.
const maxReplays = 2

// replayLine is one line of a replay's answer. Only the last has Finished or Error.
type replayLine struct {
	retained.Progress
	Finished bool      `json:"finished,omitempty"`
	Error    *document `json:"error,omitempty"`
}

// replay answers with lines of JSON as it goes on, since it may take hours. It stops if the caller hangs up.
func (a *admin) replay(w http.ResponseWriter, r *http.Request) error {
	routes, name := a.Routes(), model.Name(chi.URLParam(r, "subscription"))
	if routes.Subscriptions[name] == nil {
		return unknownSubscription(name)
	}
	request, err := replayRequestOf(r)
	if err != nil {
		return err
	}
	select {
	case a.replays <- struct{}{}:
		defer func() { <-a.replays }()
	default:
		return problem.New(problem.Overloaded, `this replica runs %d replays already; wait for one, or use "gateway replay"`, maxReplays)
	}

	lines := &lineWriter{w: w}
	often := rate.Sometimes{Interval: 250 * time.Millisecond}
	progress, err := retained.Replay{
		Routes: routes, Subscription: routes.Subscriptions[name], Streams: a.Streams, Publish: a.Broker.Publish, Emit: a.Emit,
		Report: func(p retained.Progress) { often.Do(func() { lines.write(replayLine{Progress: p}) }) },
	}.Run(r.Context(), request)
	if !request.DryRun && lines.begun {
		a.Log.Info("an operator replayed retained messages", "subscription", name, "count", progress.Done, "resume", progress.Resume, "from", r.RemoteAddr)
	}

	last := replayLine{Progress: progress, Finished: err == nil}
	switch _, isInvalid := errors.AsType[retained.RequestError](err); {
	case isInvalid:
		return problem.New(problem.InvalidField, "%v", err)
	case err != nil && !lines.begun:
		return problem.New(problem.BrokerUnavailable, "%v", err)
	case err != nil:
		last.Error = new(a.document(problem.New(problem.BrokerUnavailable, "%v", err)))
	}
	lines.write(last)
	return nil
}

func replayRequestOf(r *http.Request) (request retained.Request, _ error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, 1<<20)) // to its end, after which the server notices a hang-up
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields() // a misspelt condition would select more than was meant
	if err := errors.Join(err, decoder.Decode(&request)); err != nil {
		return request, problem.New(problem.InvalidJSON, "the body must be an object with some of since, until, resume, ids, dry_run and rate; a time is a duration such as 24h, or in RFC 3339")
	}
	return request, nil
}

// lineWriter begins its answer with the first line.
type lineWriter struct {
	w     http.ResponseWriter
	begun bool
}

// write ignores errors, since a caller that has left ends the request's context.
func (l *lineWriter) write(line any) {
	if !l.begun {
		begin(l.w, http.StatusOK, "application/x-ndjson")
		l.begun = true
	}
	controller := http.NewResponseController(l.w)
	_ = controller.SetWriteDeadline(time.Now().Add(time.Minute))
	_ = json.NewEncoder(l.w).Encode(line)
	_ = controller.Flush()
}

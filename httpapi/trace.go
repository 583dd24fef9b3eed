package httpapi

import (
	"errors"
	"net/http"

	"github.com/hopgate/hopgate/internal/history"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/status"
)

// maxSearches bounds the memory and the connections that searches take. Further ones wait.
const maxSearches = 2

func (a *admin) trace(w http.ResponseWriter, r *http.Request) error {
	values := r.URL.Query()
	query := history.Query{ID: values.Get("id"), Correlation: values.Get("correlation"), Full: values.Get("full") == "true", Decrypt: values.Get("decrypt") == "true"}
	if (query.ID == "") == (query.Correlation == "") {
		return problem.New(problem.InvalidQuery, "give either id or correlation")
	}
	since, err := sinceOf(r)
	if err != nil {
		return err
	}
	query.Since = since.Time

	select {
	case a.searches <- struct{}{}:
		defer func() { <-a.searches }()
	case <-r.Context().Done():
		return nil
	}
	trace, err := history.Search(r.Context(), a.Streams, a.Routes(), query, func() []status.Heartbeat { return a.Heartbeats(a.Report(r.Context())) })
	switch {
	case errors.Is(err, history.ErrOff):
		return problem.New(problem.NotFound, "%v", err)
	case err != nil:
		return problem.New(problem.BrokerUnavailable, "%v", err)
	case query.Decrypt:
		a.Log.Info("an operator decrypted kept responses", "id", query.ID, "correlation_id", query.Correlation, "from", r.RemoteAddr)
	}
	return respond(w, http.StatusOK, trace)
}

func sinceOf(r *http.Request) (since model.Since, _ error) {
	if query := r.URL.Query(); query.Has("since") {
		if err := since.UnmarshalText([]byte(query.Get("since"))); err != nil {
			return since, problem.New(problem.InvalidQuery, "since %v", err)
		}
	}
	return since, nil
}

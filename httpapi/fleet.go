package httpapi

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate/internal/fleet"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
)

func isForFleet(r *http.Request) (bool, error) {
	switch r.URL.Query().Get("scope") {
	case "", "replica":
		return false, nil
	case "fleet":
		return true, nil
	}
	return false, problem.New(problem.InvalidQuery, "scope must be replica or fleet")
}

func (a *admin) status(w http.ResponseWriter, r *http.Request) error {
	forFleet, err := isForFleet(r)
	if err != nil {
		return err
	}
	report := a.Report(r.Context())
	if forFleet {
		report.Merge(a.Heartbeats(report))
	}
	return respond(w, http.StatusOK, report)
}

func (a *admin) setPaused(paused bool) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		routes, name := a.Routes(), model.Name(chi.URLParam(r, "subscription"))
		var outcome fleet.Outcome
		found := routes.Subscriptions[name] != nil
		forFleet, err := isForFleet(r)
		switch {
		case err != nil:
			return err
		case !forFleet:
			outcome.PausedBy, found = a.SetPaused(name, paused)
			outcome.Paused = len(outcome.PausedBy) > 0
		case found:
			if outcome, err = fleet.SetPaused(r.Context(), a.Streams, routes, routes.Subscriptions[name], paused); err != nil {
				return problem.New(problem.BrokerUnavailable, "%v", err)
			}
		}
		if !found {
			return unknownSubscription(name)
		}
		a.Log.Info("an operator paused or resumed a subscription", "subscription", name, "paused", paused, "from", r.RemoteAddr, "fleet", forFleet)
		return respond(w, http.StatusOK, outcome)
	}
}

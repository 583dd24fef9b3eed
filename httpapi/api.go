// Package httpapi is the gateway's HTTP interface for publishers, as
// openapi.yaml describes it.
package httpapi

import (
	"io"
	"log/slog"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate"
	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/problem"
)

type api struct {
	routes *config.Routes
	bridge *bridge.Bridge
	guard  *guard
	log    *slog.Logger
	router chi.Router
}

// New returns the handler for the publishers' listener.
func New(routes *config.Routes, b *bridge.Bridge, log *slog.Logger) http.Handler {
	a := &api{routes: routes, bridge: b, guard: newGuard(routes), log: log, router: chi.NewRouter()}
	a.router.Post("/publish/{message}", a.handle(a.publish))
	a.router.Post("/publish/{message}/batch", a.handle(a.publishBatch))
	a.router.Post("/request/{message}", a.handle(a.request))
	for path, h := range map[string]handler{"/healthz": alive, "/readyz": a.ready, "/openapi.yaml": contract} {
		a.router.Get(path, a.handle(h))
		a.router.Head(path, a.handle(h))
	}
	a.router.NotFound(a.handle(notFound))
	a.router.MethodNotAllowed(a.handle(a.wrongMethod))
	return a.router
}

type status struct {
	Status string `json:"status"`
}

func alive(w http.ResponseWriter, _ *http.Request) error {
	return respond(w, http.StatusOK, status{"alive"})
}

func (a *api) ready(w http.ResponseWriter, _ *http.Request) error {
	if err := a.bridge.Ready(); err != nil {
		return problem.New(problem.NotReady, "%v", err)
	}
	return respond(w, http.StatusOK, status{"ready"})
}

func contract(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, hopgate.OpenAPI) // a caller that has left needs no answer
	return nil
}

func notFound(http.ResponseWriter, *http.Request) error {
	return problem.New(problem.NotFound, "there is no such route; POST events to /publish/<message>, and see /openapi.yaml for the rest")
}

func (a *api) wrongMethod(w http.ResponseWriter, r *http.Request) error {
	allowed := "GET, HEAD"
	if a.router.Match(chi.NewRouteContext(), http.MethodPost, r.URL.Path) {
		allowed = http.MethodPost
	}
	w.Header().Set("Allow", allowed)
	return problem.New(problem.MethodNotAllowed, "this route takes only %s", allowed)
}

// Package httpapi is the gateway's HTTP interface, for publishers and for operators, as
// openapi.yaml describes it.
package httpapi

import (
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate"
	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
)

// API is the handler for the publishers' listener.
type API struct {
	http.Handler
	responder
	bridge *bridge.Bridge
	guard  atomic.Pointer[guard]
}

// New returns the handler for the publishers' listener.
func New(routes *model.Routes, b *bridge.Bridge, log *slog.Logger) *API {
	router, bodies := chi.NewRouter(), &budget{}
	a := &API{Handler: router, responder: responder{log}, bridge: b}
	a.guard.Store(newGuard(routes, &guard{routes: &model.Routes{}}))
	router.Post("/publish/{message}", a.handle(bodies.lend(a.publish)))
	router.Post("/publish/{message}/batch", a.handle(bodies.lend(a.publishBatch)))
	router.Post("/request/{message}", a.handle(bodies.lend(a.request)))
	for path, h := range map[string]handler{"/healthz": alive, "/readyz": a.ready, "/openapi.yaml": contract} {
		router.Get(path, a.handle(h))
		router.Head(path, a.handle(h))
	}
	router.NotFound(a.handle(notFound))
	router.MethodNotAllowed(a.handle(wrongMethod(router)))
	return a
}

// Swap puts other routes in force. Requests under way finish under the old ones.
func (a *API) Swap(routes *model.Routes) { a.guard.Store(newGuard(routes, a.guard.Load())) }

type health struct {
	Status string `json:"status"`
}

func alive(w http.ResponseWriter, _ *http.Request) error {
	return respond(w, http.StatusOK, health{"alive"})
}

func (a *API) ready(w http.ResponseWriter, r *http.Request) error {
	check := a.bridge.CanPublish
	if r.URL.Query().Has("all") {
		check = a.bridge.Ready
	}
	if err := check(); err != nil {
		return problem.New(problem.NotReady, "%v", err)
	}
	return respond(w, http.StatusOK, health{"ready"})
}

func contract(w http.ResponseWriter, _ *http.Request) error {
	begin(w, http.StatusOK, "application/yaml")
	_, _ = io.WriteString(w, hopgate.OpenAPI) // a caller that has left needs no answer
	return nil
}

func notFound(http.ResponseWriter, *http.Request) error {
	return problem.New(problem.NotFound, "there is no such route; POST events to /publish/<message>, and see /openapi.yaml for the rest")
}

func wrongMethod(router chi.Router) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		allowed := http.MethodGet
		if router.Match(chi.NewRouteContext(), http.MethodPost, r.URL.Path) {
			allowed = http.MethodPost
		}
		w.Header().Set("Allow", allowed)
		return problem.New(problem.MethodNotAllowed, "this route takes only %s", allowed)
	}
}

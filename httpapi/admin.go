package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/auth"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/status"
)

// Replica is the gateway that the admin listener shows.
type Replica struct {
	Routes func() *model.Routes
	Report func(context.Context) status.Report
	// Heartbeats returns those of the fleet, with this replica's own made from its report.
	Heartbeats func(status.Report) []status.Heartbeat
	SetPaused  func(model.Name, bool) (by []status.PausedBy, found bool)
	Broker     deadletter.Broker
	Streams    broker.StreamDialer
	Emit       event.Listener // is told what operators do to messages; nil for none
	Metrics    http.Handler
	Log        *slog.Logger
}

type admin struct {
	Replica
	responder
	browsing sync.Map      // a lock for each subscription, since one reader hides dead letters from another
	searches chan struct{} // holds a token for each search of the history
	replays  chan struct{} // and one for each replay of retained messages
}

// NewAdmin returns the handler for the admin listener: the console, /api/ and /metrics.
func NewAdmin(replica Replica) http.Handler {
	a := &admin{Replica: replica, responder: responder{replica.Log, []string{"Bearer"}}, searches: make(chan struct{}, maxSearches), replays: make(chan struct{}, maxReplays)}
	router := chi.NewRouter()
	guarded := func(h handler) http.HandlerFunc {
		return a.handle(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Cache-Control", "no-store")
			if err := auth.CheckOperator(r, a.Routes().Admin); err != nil {
				return err
			}
			return h(w, r)
		})
	}
	router.Method(http.MethodGet, "/metrics", replica.Metrics)
	router.Get("/", a.handle(a.console))
	router.Get("/api/status", guarded(a.status))
	router.Get("/api/trace", guarded(a.trace))
	router.Get("/api/topology", guarded(a.topology))
	router.Post("/api/messages/{message}/explain", guarded(new(budget).lend(a.explain)))
	router.Post("/api/subscriptions/{subscription}/pause", guarded(a.setPaused(true)))
	router.Post("/api/subscriptions/{subscription}/resume", guarded(a.setPaused(false)))
	router.Post("/api/subscriptions/{subscription}/replay", guarded(a.replay))
	const deadLetters = "/api/subscriptions/{subscription}/dead-letters"
	router.Get(deadLetters, guarded(a.withDeadLetters(list(deadletter.Queue.List))))
	router.Get(deadLetters+"/show", guarded(a.withDeadLetters(a.show)))
	router.Post(deadLetters+"/replay", guarded(a.withDeadLetters(a.change("replayed dead letters", deadletter.Queue.Replay))))
	router.Post(deadLetters+"/purge", guarded(a.withDeadLetters(a.change("purged dead letters", deadletter.Queue.Purge))))
	const retries = "/api/subscriptions/{subscription}/retries"
	router.Get(retries, guarded(a.withDeadLetters(list(deadletter.Queue.ListRetries))))
	router.Post(retries+"/now", guarded(a.withDeadLetters(a.change("hastened retries", deadletter.Queue.RetryNow))))
	router.NotFound(guarded(func(http.ResponseWriter, *http.Request) error {
		return problem.New(problem.NotFound, "there is no such route; this is the admin listener, and events go to server.listen")
	}))
	router.MethodNotAllowed(guarded(wrongMethod(router)))
	return ignoreTrailingSlash(router)
}

func (a *admin) topology(w http.ResponseWriter, _ *http.Request) error {
	routes := a.Routes()
	return respond(w, http.StatusOK, routes.Definitions(routes.Broker.Vhost()))
}

func (a *admin) explain(w http.ResponseWriter, r *http.Request, memory *share) (err error) {
	routes := a.Routes()
	post := bridge.Post{Header: r.Header}
	if post.Message, err = findMessage(routes, r); err != nil {
		return err
	}
	if r.ContentLength != 0 {
		if post.Events, err = memory.readEvent(w, r, post.Message); err != nil {
			return err
		}
	}
	explanation, err := bridge.Explain(routes, post)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, explanation)
}

func unknownSubscription(name model.Name) error {
	return problem.New(problem.NotFound, "there is no subscription %.200q", name)
}

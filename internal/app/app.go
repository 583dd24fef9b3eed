// Package app puts a gateway together, and takes it apart in the right order.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/httpapi"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/dedup"
	"github.com/hopgate/hopgate/internal/memory"
)

// Broker is a bridge's broker that needs a goroutine.
type Broker interface {
	bridge.Broker
	Run(ctx context.Context) error
}

// App is a gateway that is listening.
type App struct {
	Broker Broker
	// URL is where publishers on this machine reach it.
	URL string

	routes   *config.Routes
	log      *slog.Logger
	bridge   *bridge.Bridge
	store    dedup.Store // nil for none
	listener net.Listener
}

// New binds the listener and opens the store. Nothing else happens until [App.Run].
func New(routes *config.Routes, log *slog.Logger, traces trace.TracerProvider) (*App, error) {
	listener, url, err := Listen(routes.Server.Listen, routes.Server.TLS)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen or server.listen", err)
	}
	a := &App{URL: url, routes: routes, log: log, listener: listener}
	if routes.Dedup.Store != nil {
		store, err := openStore(&routes.Dedup)
		if err != nil {
			listener.Close()
			return nil, fmt.Errorf("dedup.store: %w", err)
		}
		a.store = dedup.Watched(store, log)
	}
	if routes.Broker.InMemory() {
		log.Warn("the broker is in memory: messages are lost when the gateway stops")
		a.Broker = memory.New(routes.Plan())
	} else {
		a.Broker = amqp.New(routes, log)
	}
	a.bridge = bridge.New(routes, a.Broker, a.store, log, traces)
	return a, nil
}

func openStore(settings *config.Dedup) (dedup.Store, error) {
	if settings.Store.File != "" {
		return dedup.OpenFile(settings.Store.File, settings.Window)
	}
	url := settings.Store.Reveal()
	return dedup.OpenRedis(url.String(), settings.Window)
}

// closeGrace is how long, after the drain, consumers get to close in good order.
const closeGrace = 2 * time.Second

// Run serves until ctx ends or the broker contradicts the routes file. Both flows
// drain first, and the broker, which they need for that, closes last.
func (a *App) Run(ctx context.Context) error {
	if a.store != nil {
		defer a.store.Close()
	}
	all, ctx := errgroup.WithContext(ctx)
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	drain := a.routes.Server.Drain
	a.log.Info("listening", "url", a.URL)

	all.Go(func() error { return a.Broker.Run(connected) })
	all.Go(func() error {
		defer disconnect()
		flows, ctx := errgroup.WithContext(ctx)
		flows.Go(func() error { return Serve(ctx, a.listener, httpapi.New(a.routes, a.bridge, a.log), drain, a.log) })
		flows.Go(func() error { a.bridge.Deliver(ctx); return nil })
		<-ctx.Done()
		a.log.Info("draining", "for", drain.String())
		defer time.AfterFunc(drain+closeGrace, disconnect).Stop() // a silent broker must not hold up the exit
		return flows.Wait()
	})
	return all.Wait()
}

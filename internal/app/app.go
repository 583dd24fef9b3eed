// Package app assembles a gateway, runs it, and shuts it down in the right order.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/httpapi"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/memory"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/fleet"
	"github.com/hopgate/hopgate/internal/history"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/store/dedup"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/telemetry"
)

// Broker is [broker.Broker], plus what is needed to run, reload and inspect a gateway.
type Broker interface {
	broker.Broker
	deadletter.Broker
	// Run maintains the connection and the topology until ctx ends.
	Run(ctx context.Context) error
	// Extend declares what new routes add to the topology, and makes their plan current.
	Extend(*model.Routes) error
	// Trim removes the bindings that remaining subscriptions have dropped since an older plan.
	Trim(old topology.Plan)
	DialStreams(ctx context.Context, role string) (broker.Streams, error)
	Status() status.Broker
	Depths([]topology.Subscription) ([]*status.Depth, error)
	Lengths() status.Lengths
}

// Options are what a gateway needs besides its routes.
type Options struct {
	Log       *slog.Logger
	Telemetry *telemetry.Telemetry
	// Watcher must be the one that loaded the routes. It reloads them when they change.
	Watcher *config.Watcher
	// Reload triggers a reload with each signal. It may be nil.
	Reload <-chan os.Signal
}

// App is a gateway that is listening.
type App struct {
	Broker Broker
	// URL and AdminURL reach the gateway from this host. AdminURL is "" without an admin listener.
	URL, AdminURL string

	Options
	routes          atomic.Pointer[model.Routes]
	reloads         atomic.Pointer[status.Routes]
	depths          depthCache
	bridge          *bridge.Bridge
	fleet           *fleet.Member
	history         *history.Recorder // nil for none
	api             *httpapi.API
	listener, admin net.Listener
	opened          []io.Closer
}

// New binds the listeners and opens the files. Nothing else happens until [App.Run].
func New(routes *model.Routes, options Options) (*App, error) {
	a := &App{Options: options}
	a.routes.Store(routes)
	a.reloads.Store(&status.Routes{LoadedAt: time.Now()})
	store, err := a.openStore(&routes.Dedup)
	var box *outbox.Outbox
	if err == nil {
		box, err = a.openOutbox(&routes.Outbox)
	}
	if err == nil {
		err = a.listen(routes)
	}
	if err != nil {
		a.close()
		return nil, err
	}
	if routes.Broker.InMemory() {
		a.Log.Warn("the broker is in memory: messages are lost when the gateway stops")
		a.Broker = memory.New(routes.Plan())
	} else {
		a.Broker = amqp.New(routes, a.Log)
	}
	name := a.replicaName()
	if routes.History != nil {
		a.history = history.NewRecorder(a.Broker.DialStreams, routes.HistoryStream(), name, a.Log)
	}
	a.bridge = bridge.New(routes, bridge.Parts{
		Broker: a.Broker, Store: store, Outbox: box, History: a.recordHistory(),
		Log: a.Log, Traces: a.Telemetry.Traces, Meter: a.Telemetry.Meter,
	})
	a.fleet = fleet.New(fleet.Parts{
		Service: string(routes.Service), Name: name, Dial: a.Broker.DialStreams,
		Report: a.ownReport, SetPaused: a.bridge.SetFleetPaused, Log: a.Log,
	})
	if a.history != nil {
		a.history.Others = a.fleet.Others
	}
	a.api = httpapi.New(routes, a.bridge, a.Log)
	return a, a.Telemetry.Observe(a.report)
}

// replicaName includes the port, since replicas may share a host.
func (a *App) replicaName() string {
	host, _ := os.Hostname() // without one, the port is all there is
	_, port, _ := net.SplitHostPort(a.listener.Addr().String())
	return host + ":" + port
}

// recordHistory returns nil without a history.
func (a *App) recordHistory() event.Listener {
	if a.history == nil {
		return nil
	}
	return a.history.Listen
}

func (a *App) openStore(settings *model.Dedup) (store dedup.Store, err error) {
	switch {
	case settings.Store == nil:
		return nil, nil
	case settings.Store.File != "":
		store, err = dedup.OpenFile(settings.Store.File, settings.Window)
	default:
		var tlsConfig func() *tls.Config
		if settings.TLS != nil { // a reload may bring another certificate
			tlsConfig = func() *tls.Config { return a.routes.Load().Dedup.TLS }
		}
		store, err = dedup.OpenRedis(settings.Store.Reveal(), tlsConfig, settings.Window)
	}
	if err != nil {
		return nil, fmt.Errorf("dedup.store: %w", err)
	}
	a.opened = append(a.opened, store)
	return dedup.WithBreaker(store, a.Log), nil
}

func (a *App) openOutbox(settings *model.Outbox) (*outbox.Outbox, error) {
	if settings.Path == "" {
		return nil, nil
	}
	box, err := outbox.Open(settings.Path, int64(settings.MaxSize))
	if err != nil {
		return nil, fmt.Errorf("outbox.path: %w", err)
	}
	a.opened = append(a.opened, box)
	return box, nil
}

func (a *App) listen(routes *model.Routes) (err error) {
	var tlsConfig *tls.Config
	if routes.Server.TLS != nil { // a reload may bring another certificate
		tlsConfig = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return a.routes.Load().Server.TLS, nil }}
	}
	if a.listener, a.URL, err = Listen(routes.Server.Listen, tlsConfig); err != nil {
		return fmt.Errorf("%w; choose another address with --listen or server.listen", err)
	}
	a.opened = append(a.opened, a.listener)

	if a.admin, a.AdminURL, err = Listen(routes.Admin.Listen, nil); err == nil {
		a.opened = append(a.opened, a.admin)
		return nil
	}
	err = fmt.Errorf("%w; choose another address with --admin or admin.listen", err)
	if routes.Admin.Chosen {
		return err
	}
	// Prometheus or a second replica may hold the default port, which is no reason not to serve.
	a.Log.Error("running without the console, the admin API and /metrics", "error", err)
	return nil
}

func (a *App) close() {
	for _, opened := range a.opened {
		if err := opened.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
			a.Log.Warn("cannot close", "error", err)
		}
	}
}

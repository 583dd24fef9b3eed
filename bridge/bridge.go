// Package bridge holds the gateway's two flows, each of which reads top to
// bottom in one function:
//
//	in:  validate, address, encrypt, publish, confirm                  [Bridge.Publish]
//	out: decrypt, cap attempts, filter, dedup, call, decide, settle    shift.handle
//
// It knows a broker only through [Broker].
package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/dedup"
)

// Bridge runs both flows for one routes file.
type Bridge struct {
	routes        *config.Routes
	broker        Broker
	store         dedup.Store // nil for none
	log           *slog.Logger
	tracer        trace.Tracer
	byType        map[string]*config.Message
	subscriptions []*subscription
	publishing    lanes // by message id
}

// New returns a bridge that can publish at once, and delivers once [Bridge.Deliver] runs.
func New(routes *config.Routes, broker Broker, store dedup.Store, log *slog.Logger, traces trace.TracerProvider) *Bridge {
	b := &Bridge{
		routes: routes,
		broker: broker,
		store:  store,
		log:    log,
		tracer: traces.Tracer("github.com/hopgate/hopgate/bridge"),
		byType: map[string]*config.Message{},
	}
	for _, message := range routes.Messages {
		b.byType[string(message.Type)] = message
		if fault := message.Fault; fault != nil && fault.Type != "" {
			b.byType[string(fault.Type)] = fault
		}
	}
	for _, sub := range config.Sorted(routes.Subscriptions) {
		b.subscriptions = append(b.subscriptions, newSubscription(b, sub))
	}
	return b
}

// Deliver runs the subscriptions until ctx ends. Webhook calls under way then
// get server.drain to finish, and everything else goes back to its queue.
func (b *Bridge) Deliver(ctx context.Context) {
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var running sync.WaitGroup
	for _, sub := range b.subscriptions {
		running.Go(func() { sub.run(ctx, work) })
	}
	<-ctx.Done()
	defer time.AfterFunc(b.routes.Server.Drain, abort).Stop()
	running.Wait()
}

// Ready returns why messages cannot flow both ways, or nil. A failing webhook is no such reason.
func (b *Bridge) Ready() error {
	if err := b.broker.Ready(); err != nil {
		return err
	}
	for _, sub := range b.subscriptions {
		if !sub.Paused && !sub.consuming.Load() {
			return fmt.Errorf("subscription %s has no consumer yet", sub.Name)
		}
		if sub.unplaced.Load() > 0 {
			return fmt.Errorf("subscription %s cannot place a retry, a dead letter or a forward; the log says why", sub.Name)
		}
	}
	return nil
}

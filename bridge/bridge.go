// Package bridge joins the gateway's two flows, and what listens to them.
// Package inbound takes posted events to the broker, and package outbound takes
// queued messages to webhooks. Both know a broker only through [Broker].
package bridge

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/hopgate/hopgate/bridge/internal/inbound"
	"github.com/hopgate/hopgate/bridge/internal/outbound"
	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/store/dedup"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/telemetry"
)

type (
	// Post is what a publisher sent: one event, or a batch of them.
	Post = inbound.Post
	// Receipt says what became of one event.
	Receipt = inbound.Receipt
	// Reply is a responder's successful answer.
	Reply = inbound.Reply
)

// Parts are what a bridge works with.
type Parts struct {
	Broker  Broker
	Store   dedup.Store    // nil for none
	Outbox  *outbox.Outbox // nil for none
	History event.Listener // nil for none
	Log     *slog.Logger
	Traces  trace.TracerProvider
	Meter   metric.Meter
}

// Bridge runs both flows.
type Bridge struct {
	broker        Broker
	publisher     *inbound.Publisher
	subscriptions *outbound.Set
	counters      status.Counters

	mu     sync.RWMutex // keeps a report from seeing half of a swap
	routes *model.Routes
}

// New returns a bridge that can publish at once, and delivers once [Bridge.Deliver] runs.
func New(routes *model.Routes, parts Parts) *Bridge {
	b := &Bridge{broker: parts.Broker, routes: routes}
	listeners := []event.Listener{b.counters.Listen, telemetry.TimeEvents(parts.Meter), telemetry.LogEvents(parts.Log)}
	if parts.History != nil {
		listeners = append(listeners, parts.History)
	}
	emit := event.Broadcast(listeners...)
	tracer := spans.NewTracer(parts.Traces)
	b.publisher = inbound.New(routes, inbound.Parts{
		Broker: parts.Broker, Store: parts.Store, Outbox: parts.Outbox,
		Emit: emit, Log: parts.Log, Tracer: tracer,
	})
	b.subscriptions = outbound.NewSet(routes, outbound.Parts{
		Service: routes.Service, Drain: routes.Server.Drain, MaxHold: routes.Server.MaxHold, Memory: routes.Server.Memory, Dedup: routes.Dedup,
		Broker: parts.Broker, Store: parts.Store, Inbound: b.publisher,
		Emit: emit, Log: parts.Log, Tracer: tracer,
	})
	return b
}

// Publish returns a receipt for each event once the broker has answered for all.
// After an error, which is a [*problem.Error], none was published.
func (b *Bridge) Publish(ctx context.Context, post Post) ([]Receipt, error) {
	return b.publisher.Publish(ctx, post)
}

// Request publishes a post's one event, once, and waits for its reply. Its error is a [*problem.Error].
func (b *Bridge) Request(ctx context.Context, post Post, wait time.Duration) (Reply, error) {
	return b.publisher.Request(ctx, post, wait)
}

// Relay publishes what is in the outbox, if there is one, until ctx ends.
func (b *Bridge) Relay(ctx context.Context) { b.publisher.Relay(ctx) }

// Release publishes delayed messages when their time has come, until ctx ends.
func (b *Bridge) Release(ctx context.Context) { b.publisher.Release(ctx) }

// Deliver runs the subscriptions until ctx ends, and returns when all have stopped.
func (b *Bridge) Deliver(ctx context.Context) { b.subscriptions.Run(ctx) }

// Swap puts other routes in force. A subscription that delivers as before goes on
// uninterrupted, with the new messages and keys. The topology must be in place.
func (b *Bridge) Swap(routes *model.Routes) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range routes.Subscriptions {
		if b.routes.Subscriptions[name] == nil {
			b.counters.ResetSubscription(name) // an earlier one may have had its name
		}
	}
	b.routes = routes
	b.publisher.Swap(routes)
	b.subscriptions.Swap(routes)
}

// SetPaused stops or starts a subscription on this replica, until its "paused" key changes or
// the replica restarts. It returns what then holds the subscription.
func (b *Bridge) SetPaused(name model.Name, paused bool) (by []status.PausedBy, found bool) {
	return b.subscriptions.SetPaused(name, paused)
}

// SetFleetPaused applies a pause or a resume of the fleet to the subscription that has a queue.
func (b *Bridge) SetFleetPaused(queue string, paused bool) {
	b.subscriptions.SetFleetPaused(queue, paused)
}

// Package inbound takes posted events to the broker, and says what became of
// each. [Publisher.Publish] names the steps.
package inbound

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/hopgate/hopgate/bridge/internal/spans"
	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/deadline"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/store/dedup"
	"github.com/hopgate/hopgate/internal/store/outbox"
)

// Parts are what a publisher works with.
type Parts struct {
	Broker broker.Broker
	Store  dedup.Store    // nil for none
	Outbox *outbox.Outbox // nil for none
	Emit   event.Listener
	Log    *slog.Logger
	Tracer spans.Tracer
}

// Publisher runs the inbound flow.
type Publisher struct {
	service model.Name
	routes  atomic.Pointer[model.Routes]
	emit    event.Listener
	log     *slog.Logger
	tracer  spans.Tracer
	// detached takes the place of a caller's context, and never ends.
	detached context.Context

	dedup    *deduplicator
	sender   *sender
	spool    *spool // nil without an outbox
	releaser *releaser
}

// New returns a publisher that is ready for use.
func New(routes *model.Routes, parts Parts) *Publisher {
	p := &Publisher{
		service:  routes.Service,
		emit:     parts.Emit,
		log:      parts.Log,
		tracer:   parts.Tracer,
		detached: deadline.Root(),
		dedup:    &deduplicator{service: routes.Service, store: parts.Store, emit: parts.Emit},
		sender:   &sender{broker: parts.Broker, ladder: routes.DelayLadder(), maxAttempts: routes.Broker.PublishAttempts, emit: parts.Emit},
	}
	if parts.Outbox != nil {
		p.spool = &spool{outbox: parts.Outbox, sender: p.sender, changed: make(chan struct{}, 1)}
	}
	p.releaser = &releaser{broker: parts.Broker, routes: p.routes.Load, emit: parts.Emit, log: parts.Log, swapped: make(chan struct{}, 1)}
	p.Swap(routes)
	return p
}

// Swap puts other routes in force for the messages in the outbox and the ladders. A post brings its own message.
func (p *Publisher) Swap(routes *model.Routes) {
	p.routes.Store(routes)
	backoff.Wake(p.releaser.swapped)
}

// CanSpool reports whether some message can be taken while the broker is away.
func (p *Publisher) CanSpool() bool {
	for _, message := range p.routes.Load().Messages {
		if message.Outbox {
			return p.spool != nil && p.spool.outbox.Usable()
		}
	}
	return false
}

// OutboxStatus returns nil if there is no outbox.
func (p *Publisher) OutboxStatus() *status.Outbox {
	if p.spool == nil {
		return nil
	}
	return p.spool.outbox.Status()
}

package telemetry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hopgate/hopgate/internal/status"
)

// The metrics that are read from a report. A counter's name ends in _total for Prometheus.
var (
	counters = map[string]string{
		"hopgate.publishes":          "Events that were posted, by what became of them.",
		"hopgate.publish.attempts":   "Tries to hand an event to the broker.",
		"hopgate.releases":           "Delayed events whose time had come, by what became of them.",
		"hopgate.returns":            "Events that the broker returned, because no queue took them.",
		"hopgate.broker.blocks":      "Times that a resource alarm blocked publishing.",
		"hopgate.broker.recoveries":  "Times that a lost connection was replaced.",
		"hopgate.topology.repairs":   "Times that a missing exchange, queue or binding was found and put back.",
		"hopgate.unmarked":           "Deliveries that were acknowledged without a mark in the dedup store.",
		"hopgate.deliveries":         "Deliveries, by what became of them.",
		"hopgate.dead_letters":       "Dead letters that this replica made, by cause.",
		"hopgate.redeliveries":       "Deliveries that the broker had handed out before.",
		"hopgate.ack.failures":       "Acknowledgements that could not be sent.",
		"hopgate.republish.failures": "Retries, dead letters and forwards that the broker did not take at once.",
		"hopgate.pauses":             "Times that an endpoint was found to be down.",
		"hopgate.history.dropped":    "Records that there was no room for while the history could not be written.",
		"hopgate.reloads":            "Reloads of the routes, by outcome.",
	}
	gauges = map[string]string{
		"hopgate.ready":                     "1 while /readyz?all answers 200.",
		"hopgate.broker.connected":          "1 while there is a connection to the broker.",
		"hopgate.broker.blocked":            "1 while a resource alarm blocks publishing.",
		"hopgate.routes.stale":              "1 while the saved routes are refused, and older ones run.",
		"hopgate.endpoint.down":             "1 while a subscription only probes its endpoint.",
		"hopgate.broken":                    "1 while something on the broker keeps a subscription from working.",
		"hopgate.held.bytes":                "What the held deliveries count towards server.memory.",
		"hopgate.paused":                    "1 while a subscription is paused by its file or an operator.",
		"hopgate.calls.in_flight":           "Webhook calls under way.",
		"hopgate.held.messages":             "Deliveries that this replica has not settled.",
		"hopgate.outbox.messages":           "Messages that wait in this replica's outbox.",
		"hopgate.outbox.parked":             "Messages in the outbox that the broker has refused or returned.",
		"hopgate.outbox.bytes":              "The size of the outbox's messages.",
		"hopgate.outbox.max_bytes":          "The size at which the outbox is full.",
		"hopgate.outbox.oldest_age_seconds": "The age of the outbox's oldest message, or 0.",
		"hopgate.history.behind_seconds":    "How long the history has not been written, or 0.",
		"hopgate.backlog.age_seconds":       "An estimate of the age of the oldest message in a subscription's queue, or 0.",
		"hopgate.delayed.messages":          "Delayed events on the broker, by state. Every replica reports the same.",
		"hopgate.retained.messages":         "Events in an exchange's stream. Every replica reports the same.",
		"hopgate.queue.messages":            "Messages that wait in a subscription's queue. Every replica reports the same.",
		"hopgate.retry.messages":            "Messages in a subscription's retry tiers. Every replica reports the same.",
		"hopgate.dead.messages":             "Messages in a subscription's dead-letter queue. Every replica reports the same.",
	}
)

// Observe reads the counters and gauges from a report, whenever they are collected.
func (t *Telemetry) Observe(report func(context.Context) status.Report) error {
	byName := map[string]metric.Int64Observable{}
	var all []metric.Observable
	var failure error
	add := func(name string, instrument metric.Int64Observable, err error) {
		byName[name], all, failure = instrument, append(all, instrument), errors.Join(failure, err)
	}
	for name, description := range counters {
		counter, err := t.Meter.Int64ObservableCounter(name, metric.WithDescription(description))
		add(name, counter, err)
	}
	for name, description := range gauges {
		gauge, err := t.Meter.Int64ObservableGauge(name, metric.WithDescription(description))
		add(name, gauge, err)
	}
	_, err := t.Meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		read(report(ctx), func(name string, value int64, labels ...attribute.KeyValue) {
			observer.ObserveInt64(byName[name], value, metric.WithAttributes(labels...))
		})
		return nil
	}, all...)
	return errors.Join(failure, err)
}

type observer func(name string, value int64, labels ...attribute.KeyValue)

func read(r status.Report, observe observer) {
	observe("hopgate.ready", one(r.NotReady == ""))
	observe("hopgate.broker.connected", one(r.Broker.Connected))
	observe("hopgate.broker.blocked", one(r.Broker.Blocked))
	observe("hopgate.broker.blocks", r.Broker.Blocks)
	observe("hopgate.broker.recoveries", r.Broker.Recoveries)
	observe("hopgate.topology.repairs", r.Broker.Repairs)
	observe("hopgate.routes.stale", one(r.Routes.Error != ""))
	observe("hopgate.reloads", r.Routes.Reloads, attribute.String("outcome", "applied"))
	observe("hopgate.reloads", r.Routes.Refusals, attribute.String("outcome", "refused"))
	if box := r.Outbox; box != nil {
		observe("hopgate.outbox.messages", box.Messages)
		observe("hopgate.outbox.parked", box.Parked)
		observe("hopgate.outbox.bytes", box.Bytes)
		observe("hopgate.outbox.max_bytes", box.MaxBytes)
		observe("hopgate.outbox.oldest_age_seconds", secondsSince(box.Oldest))
	}
	if history := r.History; history != nil {
		observe("hopgate.history.dropped", history.Dropped)
		observe("hopgate.history.behind_seconds", secondsSince(history.BehindSince))
	}
	readDelaysAndRetention(r, observe)
	for _, m := range r.Messages {
		message := attribute.String("message", m.Name)
		for _, outcome := range status.PublishOutcomes {
			observe("hopgate.publishes", m.Counts[outcome], message, attribute.String("outcome", string(outcome)))
		}
		observe("hopgate.publish.attempts", m.Counts[status.Attempts], message)
		observe("hopgate.returns", m.Counts[status.Returns], message)
	}
	for _, s := range r.Subscriptions {
		sub := attribute.String("subscription", s.Name)
		for _, outcome := range status.DeliveryOutcomes {
			observe("hopgate.deliveries", s.Counts[outcome], sub, attribute.String("outcome", string(outcome)))
		}
		for _, cause := range status.Causes {
			observe("hopgate.dead_letters", s.Counts[cause], sub, attribute.String("cause", string(cause)))
		}
		observe("hopgate.redeliveries", s.Counts[status.Redeliveries], sub)
		observe("hopgate.ack.failures", s.Counts[status.AckFailures], sub)
		observe("hopgate.republish.failures", s.Counts[status.RepublishFailures], sub)
		observe("hopgate.pauses", s.Counts[status.Pauses], sub)
		observe("hopgate.endpoint.down", one(s.State == status.EndpointDown), sub)
		observe("hopgate.paused", one(s.State == status.Paused), sub)
		observe("hopgate.broken", one(s.Broken != nil), sub)
		observe("hopgate.held.bytes", s.HeldBytes, sub)
		observe("hopgate.unmarked", s.Counts[status.Unmarked], sub)
		observe("hopgate.calls.in_flight", s.InFlight, sub)
		observe("hopgate.held.messages", s.Held, sub)
		if s.Depth != nil {
			observe("hopgate.queue.messages", s.Depth.Backlog, sub)
			observe("hopgate.backlog.age_seconds", secondsSince(s.BacklogSince), sub)
			observe("hopgate.retry.messages", s.Depth.InRetry, sub)
			observe("hopgate.dead.messages", s.Depth.Dead, sub)
		}
	}
}

// readDelaysAndRetention reads the metrics of delayed and retained messages.
func readDelaysAndRetention(r status.Report, observe observer) {
	for _, retained := range r.Retained {
		if retained.Count != nil {
			observe("hopgate.retained.messages", *retained.Count, attribute.String("exchange", retained.Exchange))
		}
	}
	if r.Delayed == nil {
		return
	}
	if depth := r.Delayed.Depth; depth != nil {
		for state, count := range map[string]int64{"waiting": depth.Waiting, "due": depth.Due, "overdue": depth.Overdue} {
			observe("hopgate.delayed.messages", count, attribute.String("state", state))
		}
	}
	for _, m := range r.Messages {
		for _, outcome := range status.ReleaseOutcomes {
			observe("hopgate.releases", m.Counts[outcome], attribute.String("message", m.Name), attribute.String("outcome", string(outcome)))
		}
	}
}

// secondsSince gives 0 for the zero time.
func secondsSince(at time.Time) int64 {
	return int64(max(time.Since(cmp.Or(at, time.Now())), 0).Seconds())
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

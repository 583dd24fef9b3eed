package telemetry

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
)

// The bounds of the buckets, in seconds.
var (
	callBounds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15}
	waitBounds = []float64{.005, .025, .1, .5, 1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 24 * 3600}
)

// TimeEvents returns a listener that records how long publishes and deliveries take.
func TimeEvents(meter metric.Meter) event.Listener {
	posts := newHistogram(meter, "hopgate.publish.duration", "message", "How long a publish or a batch takes, from its body to its answer.", callBounds)
	confirms := newHistogram(meter, "hopgate.confirm.duration", "message", "How long the broker takes to answer a publish.", callBounds)
	calls := newHistogram(meter, "hopgate.webhook.duration", "subscription", "How long a webhook call takes.", callBounds)
	latencies := newHistogram(meter, "hopgate.delivery.latency", "subscription", "The time from a message's publish to its delivery.", waitBounds)
	return func(ctx context.Context, e event.Event) {
		switch e := e.(type) {
		case event.PublishAttempt:
			if e.Took > 0 {
				confirms.record(ctx, e.Message, e.Took)
			}
		case event.Post:
			posts.record(ctx, e.Message, e.Took)
		case event.Delivery:
			if e.Outcome == event.Delivered && !e.Published.IsZero() {
				latencies.record(ctx, e.Subscription, max(time.Since(e.Published), 0))
			}
		case event.Call:
			calls.record(ctx, e.Subscription, e.Took)
		}
	}
}

// histogram holds durations, under one label.
type histogram struct {
	seconds metric.Float64Histogram
	label   string
	options sync.Map // model.Name to []metric.RecordOption, which is too costly to build for each message
}

func newHistogram(meter metric.Meter, name, label, description string, bounds []float64) *histogram {
	seconds, _ := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), // only a bad name fails
		metric.WithExplicitBucketBoundaries(bounds...))
	return &histogram{seconds: seconds, label: label}
}

func (h *histogram) record(ctx context.Context, name model.Name, took time.Duration) {
	options, ok := h.options.Load(name)
	if !ok {
		options = []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(attribute.String(h.label, string(name))))}
		h.options.Store(name, options)
	}
	h.seconds.Record(ctx, took.Seconds(), options.([]metric.RecordOption)...)
}

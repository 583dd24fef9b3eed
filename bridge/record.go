package bridge

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/status"
)

// record is the part of a subscription that outlasts an edit or a pause.
type record struct {
	gauge
	replica    string // random
	copies     lanes  // by dedup mark
	handedBack handedBack
	known      sync.Map // of knownKind

	held, calls atomic.Int64
	lastFailure atomic.Pointer[status.Failure]
}

func newRecord(b *Bridge, sub *config.Subscription) *record {
	return &record{gauge: newGauge(status.SubscriptionTally(), b.webhookTime, "subscription", sub.Name), replica: rand.Text()}
}

func (r *record) noteFailure(code string) {
	failure := status.Failure{Code: code, At: time.Now(), Since: time.Now()}
	if last := r.lastFailure.Load(); last != nil && !last.Since.IsZero() {
		failure.Since = last.Since
	}
	r.lastFailure.Store(&failure)
}

func (r *record) noteSuccess() {
	if last := r.lastFailure.Load(); last != nil && !last.Since.IsZero() {
		r.lastFailure.CompareAndSwap(last, &status.Failure{Code: last.Code, At: last.At})
	}
}

// gauge counts and times one message or subscription. Its labels are built once.
type gauge struct {
	tally  status.Tally
	timer  metric.Float64Histogram
	labels []metric.RecordOption
}

func newGauge(tally status.Tally, timer metric.Float64Histogram, label string, name config.Name) gauge {
	return gauge{tally, timer, []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(attribute.String(label, string(name))))}}
}

func (g *gauge) timeSince(ctx context.Context, began time.Time) {
	g.timer.Record(ctx, time.Since(began).Seconds(), g.labels...)
}

type meters struct {
	confirmTime, webhookTime metric.Float64Histogram
	messages                 sync.Map // config.Name to *gauge
}

func (m *meters) startMeters(meter metric.Meter) {
	seconds := func(name, description string) metric.Float64Histogram {
		histogram, _ := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), // only a bad name fails
			metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15))
		return histogram
	}
	m.confirmTime = seconds("hopgate.confirm.duration", "How long the broker takes to answer a publish.")
	m.webhookTime = seconds("hopgate.webhook.duration", "How long a webhook call takes.")
}

func (m *meters) of(message *config.Message) *gauge {
	found, ok := m.messages.Load(message.Name)
	if !ok {
		found, _ = m.messages.LoadOrStore(message.Name, new(newGauge(status.MessageTally(), m.confirmTime, "message", message.Name)))
	}
	return found.(*gauge)
}

// Report says what the bridge knows: nothing of the broker or its queues.
func (b *Bridge) Report() status.Report {
	now := b.roster.Load()
	report := now.routes.BlankReport()
	if err := b.Ready(); err != nil {
		report.NotReady = err.Error()
	}
	if b.relay != nil {
		report.Outbox = b.relay.outbox.Status()
	}
	for i, message := range report.Messages {
		report.Messages[i].Counts = b.of(now.routes.Messages[config.Name(message.Name)]).tally.Read()
	}
	for i := range report.Subscriptions {
		entry := &report.Subscriptions[i]
		sub := now.subscriptions[config.Name(entry.Name)]
		entry.Held, entry.InFlight, entry.Counts = sub.held.Load(), sub.calls.Load(), sub.tally.Read()
		entry.State, entry.Failure = sub.state(), sub.lastFailure.Load()
	}
	return report
}

func (s *subscription) state() status.State {
	switch last := s.lastFailure.Load(); {
	case s.paused:
		return status.Paused
	case !s.consuming.Load():
		return status.NoConsumer
	case s.gate.isDown():
		return status.EndpointDown
	case last != nil && !last.Since.IsZero():
		return status.Failing
	default:
		return status.Running
	}
}

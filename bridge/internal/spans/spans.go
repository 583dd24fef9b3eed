// Package spans traces messages through the two flows, in OpenTelemetry's terms for messaging.
package spans

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// w3c carries traceparent and tracestate, whether or not spans are recorded.
var w3c propagation.TraceContext

var (
	producerKind = trace.WithSpanKind(trace.SpanKindProducer)
	consumerKind = trace.WithSpanKind(trace.SpanKindConsumer)

	noSpan trace.Span = noop.Span{}
)

// maxTraceState is the length past which W3C Trace Context lets a tracestate be cut.
const maxTraceState = 512

// Tracer starts the spans of the two flows. The zero Tracer records none, and only passes a trace on.
type Tracer struct{ recorder trace.Tracer }

// NewTracer returns a tracer whose spans go to a provider.
func NewTracer(provider trace.TracerProvider) Tracer {
	if _, discards := provider.(noop.TracerProvider); discards {
		return Tracer{} // which spares each message a span's name and context
	}
	return Tracer{provider.Tracer("github.com/hopgate/hopgate/bridge")}
}

// StartPublish continues the trace in the caller's headers, and passes it on in the message.
func (t Tracer) StartPublish(ctx context.Context, caller http.Header, out *wire.Message) (span trace.Span) {
	if caller["Traceparent"] != nil { // Extract would allocate to look for it
		ctx = w3c.Extract(ctx, propagation.HeaderCarrier(caller))
	}
	span = noSpan
	if t.recorder != nil {
		ctx, span = t.recorder.Start(ctx, publishName(out), producerKind)
	}
	if span.IsRecording() {
		describe(span, out, semconv.MessagingOperationTypeSend, semconv.MessagingOperationName("publish"))
	}
	Inject(ctx, out)
	if len(out.Headers.Get(wire.HeaderTraceState)) > maxTraceState {
		delete(out.Headers, wire.HeaderTraceState)
	}
	return span
}

// publishName holds only what the routes file fixes. A routing key may hold an event's
// fields, except on the default exchange, where it names a queue.
func publishName(out *wire.Message) string {
	if out.Exchange == "" {
		return "publish /" + out.RoutingKey
	}
	return "publish " + out.Exchange + "/" + out.Type
}

// StartReceive continues the publisher's trace. A message that came without one
// takes this span's, so that its retries stay in one trace.
func (t Tracer) StartReceive(ctx context.Context, sub *model.Subscription, in *broker.Delivery, attempt int) (context.Context, trace.Span) {
	ctx = w3c.Extract(ctx, in.Headers)
	if t.recorder == nil {
		return ctx, noSpan
	}
	traced := trace.SpanContextFromContext(ctx).IsValid()
	ctx, span := t.recorder.Start(ctx, "receive "+string(sub.Queue.Name), consumerKind)
	if span.IsRecording() {
		describe(span, &in.Message, semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName("receive"),
			semconv.MessagingDestinationSubscriptionName(string(sub.Name)),
			attribute.Int("hopgate.attempt", attempt), attribute.Bool("hopgate.redelivered", in.Redelivered))
	}
	if !traced {
		Inject(ctx, &in.Message)
	}
	return ctx, span
}

func describe(span trace.Span, m *wire.Message, more ...attribute.KeyValue) {
	subject := event.SubjectOf(m)
	exchange, _ := m.Origin()
	if subject.CorrelationID != "" {
		more = append(more, semconv.MessagingMessageConversationID(subject.CorrelationID))
	}
	span.SetAttributes(append(more,
		semconv.MessagingSystemRabbitMQ,
		attribute.String("hopgate.message.type", subject.Type),
		semconv.MessagingRabbitMQDestinationRoutingKey(subject.RoutingKey),
		semconv.MessagingDestinationName(exchange),
		semconv.MessagingMessageID(m.ID),
		semconv.MessagingMessageBodySize(len(m.Body)),
	)...)
}

// Fail marks a span with an error code. An empty code marks nothing.
func Fail(span trace.Span, code string) {
	if code != "" {
		span.SetAttributes(semconv.ErrorTypeKey.String(code))
		span.SetStatus(codes.Error, code)
	}
}

// Inject passes ctx's trace on in a message.
func Inject(ctx context.Context, m *wire.Message) { w3c.Inject(ctx, m.Headers) }

// InjectHTTP passes ctx's trace on in HTTP headers.
func InjectHTTP(ctx context.Context, header http.Header) {
	w3c.Inject(ctx, propagation.HeaderCarrier(header))
}

// TraceID returns the id of ctx's trace, or "".
func TraceID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		return span.TraceID().String()
	}
	return ""
}

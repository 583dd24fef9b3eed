package bridge

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/hopgate/hopgate/internal/wire"
)

// w3c carries traceparent and tracestate, whether or not spans are recorded.
var w3c propagation.TraceContext

var (
	producerKind = trace.WithSpanKind(trace.SpanKindProducer)
	consumerKind = trace.WithSpanKind(trace.SpanKindConsumer)
)

// maxTraceState is the length past which W3C Trace Context lets a tracestate be cut.
const maxTraceState = 512

// startPublish continues the caller's trace, and passes it on in the message.
func (b *Bridge) startPublish(ctx context.Context, caller http.Header, out *wire.Message) trace.Span {
	ctx = w3c.Extract(ctx, propagation.HeaderCarrier(caller))
	ctx, span := b.tracer.Start(ctx, "publish "+out.Exchange+"/"+out.RoutingKey, producerKind)
	if span.IsRecording() {
		describe(span, out, semconv.MessagingOperationTypeSend, semconv.MessagingOperationName("publish"))
	}
	w3c.Inject(ctx, out.Headers)
	if len(out.Headers.Get(wire.HeaderTraceState)) > maxTraceState {
		delete(out.Headers, wire.HeaderTraceState)
	}
	return span
}

// startReceive continues the publisher's trace. A message that came without one
// takes this span's, so that its retries stay in one trace.
func (s *subscription) startReceive(ctx context.Context, in *wire.Message) (context.Context, trace.Span) {
	ctx = w3c.Extract(ctx, in.Headers)
	traced := trace.SpanContextFromContext(ctx).IsValid()
	ctx, span := s.bridge.tracer.Start(ctx, "receive "+s.Topology.Queue, consumerKind)
	if span.IsRecording() {
		describe(span, in, semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName("receive"),
			semconv.MessagingDestinationSubscriptionName(string(s.Name)))
	}
	if !traced {
		w3c.Inject(ctx, in.Headers)
	}
	return ctx, span
}

func describe(span trace.Span, m *wire.Message, more ...attribute.KeyValue) {
	exchange, routingKey := m.Origin()
	span.SetAttributes(append(more,
		semconv.MessagingSystemRabbitMQ,
		semconv.MessagingDestinationName(exchange),
		semconv.MessagingRabbitMQDestinationRoutingKey(routingKey),
		semconv.MessagingMessageID(m.ID),
		semconv.MessagingMessageBodySize(len(m.Body)),
	)...)
}

func endPublish(span trace.Span, receipt Receipt) {
	if receipt.Failure != nil {
		failSpan(span, string(receipt.Failure.Code))
	}
	span.End()
}

func failSpan(span trace.Span, code string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(code))
	span.SetStatus(codes.Error, code)
}

func traceID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		return span.TraceID().String()
	}
	return ""
}

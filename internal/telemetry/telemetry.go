// Package telemetry sets up logs, traces and metrics.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Telemetry is where a gateway's spans and measurements go.
type Telemetry struct {
	Traces trace.TracerProvider
	Meter  metric.Meter
	// Metrics serves the measurements to Prometheus.
	Metrics http.Handler

	shutdowns []func(context.Context) error
}

// Start exports as the OTEL_* variables say. Where they name no destination for
// spans, none is built. Call Flush before the program ends.
func Start(ctx context.Context, service string, log *slog.Logger) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export telemetry", "error", err) }))
	self, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName(service)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	t := &Telemetry{}
	return t, errors.Join(t.startTraces(ctx, self), t.startMetrics(ctx, self))
}

func (t *Telemetry) startTraces(ctx context.Context, self *resource.Resource) error {
	if !exports("TRACES") {
		t.Traces = noop.NewTracerProvider()
		return nil
	}
	exporter, err := autoexport.NewSpanExporter(ctx)
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(self))
	t.Traces, t.shutdowns = provider, append(t.shutdowns, provider.Shutdown)
	return nil
}

func (t *Telemetry) startMetrics(ctx context.Context, self *resource.Resource) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	// The routes file bounds every label, and the SDK's limit would merge a large file's series.
	options := []sdkmetric.Option{sdkmetric.WithResource(self), sdkmetric.WithReader(scraped), sdkmetric.WithCardinalityLimit(0)}
	if exports("METRICS") {
		pushed, err := autoexport.NewMetricReader(ctx)
		if err != nil {
			return err
		}
		options = append(options, sdkmetric.WithReader(pushed))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	t.Meter, t.shutdowns = provider.Meter("github.com/hopgate/hopgate"), append(t.shutdowns, provider.Shutdown)
	t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	_, err = t.Meter.Int64ObservableCounter("hopgate.log.dropped", metric.WithDescription("Log lines that were dropped, because they could not be written."),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			observer.Observe(droppedLines.Load())
			return nil
		}))
	return err
}

const flushTimeout = 3 * time.Second

// Flush sends what is still waiting, and stops.
func (t *Telemetry) Flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, shutdown := range t.shutdowns {
			if err := shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		}
	}()
	await(done, flushTimeout+time.Second) // the console exporter ignores ctx while nobody reads standard output
}

// exports reports whether the environment names a destination for a signal.
// Left alone, the SDK would send to localhost for ever.
func exports(signal string) bool {
	exporter := "OTEL_" + signal + "_EXPORTER"
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv(exporter) == "none" {
		return false
	}
	destinations := []string{exporter, "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_" + signal + "_ENDPOINT"}
	return slices.ContainsFunc(destinations, func(name string) bool { return os.Getenv(name) != "" })
}

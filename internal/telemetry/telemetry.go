// Package telemetry sets up logs, traces and metrics.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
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

// Start exports as the OTEL_* variables say. Where they name no destination for spans, none
// is built. A malformed variable draws a warning. Call Flush before the program ends.
func Start(ctx context.Context, service string, log *slog.Logger) (*Telemetry, error) {
	logSDK(log)
	// Later options win, so the variables may replace the name and the random service.instance.id.
	self, err := resource.New(ctx, resource.WithService(), resource.WithAttributes(semconv.ServiceName(service)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("ignoring a part of OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	t := &Telemetry{Traces: noop.NewTracerProvider()}
	t.startTraces(ctx, self, log)
	return t, t.startMetrics(ctx, self, log)
}

// logSDK sends the SDK's complaints to the log. Left alone, it would write to standard error itself.
func logSDK(log *slog.Logger) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // without the URL's path and query
		}
		log.Warn("cannot export telemetry", "error", err)
	}))
	withoutValues := funcr.Options{RenderArgsHook: func([]any) []any { return nil }} // a variable may hold a secret
	otel.SetLogger(funcr.New(func(_, text string) { log.Warn("check the OTEL_* variables", "error", text) }, withoutValues))
}

func (t *Telemetry) startTraces(ctx context.Context, self *resource.Resource, log *slog.Logger) {
	if !exports("TRACES") {
		return
	}
	exporter, err := autoexport.NewSpanExporter(ctx)
	if err != nil {
		log.Warn("not exporting traces; check the OTEL_* variables", "error", err)
		return
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(self))
	t.Traces, t.shutdowns = provider, append(t.shutdowns, provider.Shutdown)
}

func (t *Telemetry) startMetrics(ctx context.Context, self *resource.Resource, log *slog.Logger) error {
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
			log.Warn("not exporting metrics; check the OTEL_* variables", "error", err)
		} else {
			options = append(options, sdkmetric.WithReader(pushed))
		}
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

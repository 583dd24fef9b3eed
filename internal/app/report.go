package app

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/hopgate/hopgate/httpapi"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/status"
)

func (a *App) adminHandler() http.Handler {
	return httpapi.NewAdmin(httpapi.Replica{
		Routes:     a.routes.Load,
		Report:     a.report,
		Heartbeats: a.fleet.Heartbeats,
		SetPaused:  a.bridge.SetPaused,
		Broker:     a.Broker,
		Streams:    a.Broker.DialStreams,
		Emit:       a.recordHistory(),
		Metrics:    a.Telemetry.Metrics,
		Log:        a.Log,
	})
}

// ownReport is what the replica knows without asking the broker.
func (a *App) ownReport() status.Report {
	report := a.bridge.Report()
	report.Replica, report.Alone = a.fleet.Name, a.fleet.Alone()
	report.Broker, report.Routes = a.Broker.Status(), *a.reloads.Load()
	report.Routes.Hash = a.routes.Load().Hash
	if err := cmp.Or(a.Broker.Ready(), a.Broker.Problems().Exchanges); err != nil {
		report.Broker.Fault = err.Error()
	}
	if a.history != nil {
		report.History = a.history.Status()
	}
	return report
}

func (a *App) report(ctx context.Context) status.Report {
	counted := a.depths.get(ctx, a.countDepths)
	report := a.ownReport()
	for i, sub := range report.Subscriptions {
		counted.byQueue[sub.Queue].Fill(&report.Subscriptions[i])
	}
	counted.lengths.Fill(&report)
	return report
}

func (a *App) countDepths() (map[string]*status.Depth, status.Lengths) {
	subs := a.routes.Load().Plan().Subscriptions
	counted, _ := a.Broker.Depths(subs) // without a broker there are none, and the report says why
	byQueue := map[string]*status.Depth{}
	for i, depth := range counted {
		byQueue[subs[i].Queue] = depth
	}
	return byQueue, a.Broker.Lengths()
}

// logStop says what has become of the work that was under way at an earlier report.
func (a *App) logStop(before status.Report, began time.Time) {
	after := a.ownReport()
	published, deliveries := status.Totals(after)
	publishedBefore, deliveriesBefore := status.Totals(before)
	since := func(now, then status.Counts, counts []status.Count) (total int64) {
		for _, count := range counts {
			total += now[count] - then[count]
		}
		return total
	}
	handedBack := since(deliveries, deliveriesBefore, []status.Count{status.Count(event.HandedBack)})
	attributes := []any{
		"publishes_finished", since(published, publishedBefore, status.PublishOutcomes),
		"deliveries_finished", since(deliveries, deliveriesBefore, status.DeliveryOutcomes) - handedBack,
		"handed_back", handedBack, "took", time.Since(began).Round(time.Millisecond).String(),
	}
	if after.Outbox != nil {
		attributes = append(attributes, "left_in_outbox", after.Outbox.Messages)
	}
	a.Log.Info("stopped", attributes...)
}

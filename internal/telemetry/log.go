package telemetry

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/event"
)

// LogEvents returns a listener that writes events to a log.
func LogEvents(log *slog.Logger) event.Listener {
	return func(ctx context.Context, e event.Event) {
		switch e := e.(type) {
		case event.Publish:
			logPublish(ctx, log, &e)
		case event.RequestFailure:
			log.Info("request failed", "message", e.Message, "id", e.ID, "code", e.Code)
		case event.Parked:
			log.Warn("parked a message of the outbox; it will be tried again", "message", e.Message, "id", e.ID, "error", e.Err)
		case event.Release:
			logRelease(log, &e)
		case event.Delivery:
			// Asking first spares each delivery's goroutine the larger stack that logging needs.
			if e.Code != "" || log.Enabled(ctx, slog.LevelDebug) {
				logDelivery(ctx, log, &e)
			}
		case event.EndpointDown:
			log.Warn("the endpoint is down; pausing, and probing with one call at a time", "subscription", e.Subscription, "code", e.Code, detail(e.Detail))
		case event.EndpointUp:
			log.Info("the endpoint answers again; resuming", "subscription", e.Subscription, "after", e.After.Round(time.Second).String())
		case event.RepublishFailure:
			log.Warn("cannot place a message; holding its delivery and trying again", "subscription", e.Subscription, "id", e.ID, "exchange", e.Exchange, "error", e.Err)
		case event.Unmarked:
			log.Warn("cannot mark a delivered message in the dedup store; a repeat of it would be delivered", "subscription", e.Subscription, "id", e.ID)
		case event.AckFailure:
			log.Warn("cannot acknowledge; the message will come again", "subscription", e.Subscription, "id", e.ID, "error", e.Err)
		}
	}
}

func logPublish(ctx context.Context, log *slog.Logger, e *event.Publish) {
	write := func(level slog.Level, text string, more ...slog.Attr) {
		if log.Enabled(ctx, level) {
			first := []slog.Attr{slog.String("message", string(e.Message)), slog.String("id", e.ID)}
			log.LogAttrs(ctx, level, text, slices.Concat(first, more, describe(e.Subject, e.Took), []slog.Attr{optional("client", string(e.Client))})...)
		}
	}
	switch e.Outcome {
	case event.Invalid, event.Repeated: // nothing was sent, and the caller has been told
	case event.Failed, event.Unknown:
		write(slog.LevelWarn, "publish failed", slog.String("code", string(e.Code)), slog.Any("error", e.Err))
	case event.Unrouted:
		write(slog.LevelWarn, "published, but no queue took it")
	default:
		write(slog.LevelDebug, "published")
	}
}

func logRelease(log *slog.Logger, e *event.Release) {
	switch {
	case e.Again:
	case e.Outcome == event.Overdue:
		log.Warn("a delayed message cannot be published; keeping it and trying again", "message", e.Message, "id", e.ID, "code", e.Code, detail(e.Detail))
	case e.Outcome == event.ReleasedUnrouted:
		log.Warn("published a delayed message, but no queue took it", "message", e.Message, "id", e.ID, optional("routing_key", e.RoutingKey))
	default:
		log.Debug("published a delayed message", "message", e.Message, "id", e.ID)
	}
}

func logDelivery(ctx context.Context, log *slog.Logger, e *event.Delivery) {
	write := func(level slog.Level, text string, more ...slog.Attr) {
		first := []slog.Attr{slog.String("subscription", string(e.Subscription)), slog.String("id", e.ID)}
		log.LogAttrs(ctx, level, text, slices.Concat(first, more, describe(e.Subject, e.Answer.Took), []slog.Attr{slog.Bool("redelivered", e.Redelivered)})...)
	}
	attempt, code := slog.Int("attempt", e.Attempts), slog.String("code", e.Code)
	switch e.Outcome {
	case event.HandedBack, event.Postponed, event.Moved, event.Excused: // there is one for each held message, which would flood the log
	case event.Retried:
		write(slog.LevelInfo, "will retry", attempt, code, detail(e.Detail), slog.String("in", e.Wait.Round(time.Millisecond).String()))
	case event.DeadLettered:
		write(slog.LevelWarn, "dead-lettered", slog.Int("attempts", e.Attempts), slog.String("cause", string(e.Cause)), code, detail(e.Detail))
	case event.Refused:
		write(slog.LevelInfo, "replied with a failure", code, detail(e.Detail))
	default:
		write(slog.LevelDebug, string(e.Outcome), attempt)
	}
}

func describe(subject event.Subject, took time.Duration) []slog.Attr {
	return []slog.Attr{
		optional("type", subject.Type), optional("correlation_id", subject.CorrelationID), optional("routing_key", subject.RoutingKey),
		slog.Float64("took_ms", float64(took.Microseconds())/1000),
	}
}

func detail(text string) slog.Attr { return optional("detail", text) }

// optional returns an attribute that is left out if there is no text.
func optional(key, text string) slog.Attr {
	if text == "" {
		return slog.Attr{}
	}
	return slog.String(key, text)
}

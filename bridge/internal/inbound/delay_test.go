package inbound

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/memory"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/store/outbox"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
	"github.com/hopgate/hopgate/test/assert"
)

const day = 24 * time.Hour

func TestDeliveryTime(t *testing.T) {
	now := time.Date(2026, 1, 31, 8, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		delay, at string
		want      time.Duration
		refusal   string
	}{
		{delay: "72h", want: 3 * day},
		{delay: "30d", want: 30 * day},
		{delay: "1D 12H", want: 36 * time.Hour},
		{delay: "0", want: 0},
		{delay: "1us", want: time.Millisecond},
		{at: "2026-02-01T09:00:00+01:00", want: day},
		{at: "2026-01-31t08:00:00.0001z", want: time.Millisecond},
		{at: "0001-01-01T00:00:00Z", want: 0},
		{delay: "30d1ms", refusal: "past the message's max_delay of 30d"},
		{at: "9999-12-31T23:59:59Z", refusal: "past the message's max_delay"},
		{delay: "99999d", refusal: "past the message's max_delay"},
		{delay: "60", refusal: "with a unit"},
		{delay: " ", refusal: "with a unit"},
		{delay: "-1s", refusal: "not negative"},
		{at: "2026-02-01T08:00:00", refusal: "with its zone"},
		{at: "1769846400", refusal: "RFC 3339"},
		{delay: "1s", at: "2026-02-01T08:00:00Z", refusal: "not both"},
		{delay: "1s,2s", refusal: "once"},
	} {
		header := http.Header{}
		for name, values := range map[string]string{wire.HTTPDelay: c.delay, wire.HTTPDeliverAt: c.at} {
			if values != "" {
				header[name] = strings.Split(values, ",")
			}
		}
		at, err := deliveryTime(&model.Message{MaxDelay: 30 * day}, header, now)
		if c.refusal != "" {
			assert.Contains(t, c.delay+c.at, fmt.Sprint(err), c.refusal)
		} else {
			assert.NoError(t, err)
			assert.Equal(t, c.delay+c.at, at.Sub(now), c.want)
		}
	}
}

// hasty is a broker whose ladder lets each message go after an hour at most, as under a foreign policy.
type hasty struct{ *memory.Broker }

func (b hasty) Publish(ctx context.Context, batch ...*wire.Message) []error {
	ladder := topology.DelayLadder("gateway")
	for _, m := range batch {
		if m.Exchange == ladder.Name {
			m.RoutingKey = ladder.Key(min(ladder.Wait(m.RoutingKey), time.Hour))
		}
	}
	return b.Broker.Publish(ctx, batch...)
}

func TestLongDelaysOnAFakeClock(t *testing.T) {
	routes, err := config.Parse("routes.yaml", `
broker: {url: "memory://"}
messages: {reminder: {encryption: plaintext, encryption_reason: test, max_delay: 365d}}
subscriptions: {mail: {messages: reminder, url: "http://hooks.invalid"}}`, config.Options{})
	assert.NoError(t, err)
	for name, b := range map[string]func() broker.Broker{
		"a sound ladder": func() broker.Broker { return memory.New(routes.Plan()) },
		"a hasty ladder": func() broker.Broker { return hasty{memory.New(routes.Plan())} },
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { testLongDelays(t, routes, b()) }) })
	}
}

func testLongDelays(t *testing.T, routes *model.Routes, b broker.Broker) {
	p := New(routes, Parts{Broker: b, Emit: event.Broadcast(), Log: slog.New(slog.DiscardHandler), Tracer: noop.Tracer{}})
	go p.Release(t.Context()) // the bubble waits for it
	began, delays := time.Now(), []time.Duration{365 * day, 50*day + time.Millisecond, 30 * day, 3 * day, time.Second}
	for _, delay := range delays {
		receipts, err := p.Publish(t.Context(), Post{
			Message: routes.Messages["reminder"], Header: http.Header{wire.HTTPDelay: {delay.String()}}, Events: []payload.Item{{Body: []byte("{}")}},
		})
		assert.NoError(t, err)
		assert.Equal(t, "deliver_at", receipts[0].DeliverAt.Sub(began), delay)
	}

	mail, err := b.Consume(topology.Queue{Name: "mail"}, len(delays))
	assert.NoError(t, err)
	for _, delay := range slices.Backward(delays) {
		m, err := mail.Next(t.Context())
		assert.NoError(t, err)
		if late := time.Since(began) - delay; late < 0 || late > routes.DelayLadder().Step || m.DeliverAt().Sub(began) != delay {
			t.Errorf("the message for %s came in place of that for %s, %s late", m.DeliverAt().Sub(began), delay, late)
		}
	}
}

func TestTriesThatMayMakeCopiesGetRarer(t *testing.T) {
	now, two := time.Now(), []string{"a", "b"}
	for name, c := range map[string]struct {
		was    wire.Overdue
		err    error
		queues []string
		want   wire.Overdue
	}{
		"returned":              {wire.Overdue{Copies: 9}, broker.ErrUnroutable, nil, wire.Overdue{Code: "UNROUTABLE", Copies: 9}},
		"one of two is full":    {wire.Overdue{}, broker.ErrRejected, two, wire.Overdue{Code: "REJECTED", Copies: 1, Queues: two}},
		"it was neither":        {wire.Overdue{Code: "REJECTED", Copies: 1}, broker.ErrRejected, two, wire.Overdue{Code: "REJECTED", Copies: 2, NotBefore: now.Add(20 * time.Second)}},
		"the only one is full":  {wire.Overdue{}, broker.ErrRejected, two[:1], wire.Overdue{Code: "REJECTED", Copies: 1, NotBefore: now.Add(10 * time.Second)}},
		"unconfirmed, for long": {wire.Overdue{Copies: 50}, broker.ErrUnconfirmed, two, wire.Overdue{Code: "UNCONFIRMED", Copies: 51, NotBefore: now.Add(time.Hour)}},
	} {
		assert.DeepEqual(t, name, nextOverdue(c.was, c.err, c.queues, now), c.want)
	}
}

func TestLaddersRefusalIsNeverTakenForUnrouted(t *testing.T) {
	message, m := &model.Message{Confirm: true, MayGoUnrouted: true}, &wire.Message{Headers: wire.Headers{}}
	m.SetDeliverAt(time.Now())
	held := fmt.Errorf("%w: %w", broker.ErrUnavailable, &broker.HeldError{Why: errors.New("missing")})
	for _, answer := range []error{broker.ErrUnroutable, broker.ErrRejected, broker.ErrForbidden, held} {
		err := fromLadder("ladder", answer)
		assert.Equal(t, "fate", receiptFor(message, m, err).Fate, event.Failed)
		assert.Equal(t, "shelf", shelfFor(message, m, err), outbox.Parked)
		assert.Equal(t, "dropped by the relay", mayGoUnrouted(message, m, err), false)
	}
}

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
		if strings.HasPrefix(m.Exchange, ladder.Name) {
			m.Exchange, m.RoutingKey = ladder.Address(min(ladder.Wait(m.RoutingKey), time.Hour))
		}
	}
	return b.Broker.Publish(ctx, batch...)
}

func delayRoutes(t *testing.T, moreSubscriptions string) *model.Routes {
	routes, err := config.Parse("routes.yaml", `
broker: {url: "memory://"}
messages: {reminder: {encryption: plaintext, encryption_reason: test, max_delay: 365d}}
subscriptions:
  mail: {messages: reminder, url: "http://hooks.invalid"}
`+moreSubscriptions, config.Options{})
	assert.NoError(t, err)
	return routes
}

// release returns a publisher that releases due messages until the test ends.
func release(t *testing.T, routes *model.Routes, b broker.Broker) *Publisher {
	p := New(routes, Parts{Broker: b, Emit: event.Broadcast(), Log: slog.New(slog.DiscardHandler)})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		p.Release(t.Context())
	}()
	t.Cleanup(func() { <-stopped })
	return p
}

func TestLongDelaysOnAFakeClock(t *testing.T) {
	routes := delayRoutes(t, "")
	for name, b := range map[string]func() broker.Broker{
		"a sound ladder": func() broker.Broker { return memory.New(routes.Plan()) },
		"a hasty ladder": func() broker.Broker { return hasty{memory.New(routes.Plan())} },
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { testLongDelays(t, routes, b()) }) })
	}
}

func testLongDelays(t *testing.T, routes *model.Routes, b broker.Broker) {
	p := release(t, routes, b)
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
	now := time.Now()
	for name, c := range map[string]struct {
		copies   int
		exchange string
		err      error
		jitter   float64
		want     wire.Overdue
	}{
		"returned":              {9, "orders", broker.ErrUnroutable, 0, wire.Overdue{Code: "UNROUTABLE", Copies: 9}},
		"its one queue is full": {0, "", broker.ErrRejected, 0, wire.Overdue{Code: "REJECTED"}},
		"some queue is full":    {1, "orders", broker.ErrRejected, 0, wire.Overdue{Code: "REJECTED", Copies: 2, NotBefore: now.Add(20 * time.Second)}},
		"unconfirmed, for long": {50, "", broker.ErrUnconfirmed, 1, wire.Overdue{Code: "UNCONFIRMED", Copies: 51, NotBefore: now.Add(30 * time.Minute)}},
	} {
		assert.Equal(t, name, nextOverdue(wire.Overdue{Copies: c.copies}, &wire.Message{Exchange: c.exchange}, c.err, now, c.jitter), c.want)
	}
}

func TestAStallStarvesNoOtherKey(t *testing.T) {
	var s stalls
	now := time.Now()
	covered := func(after time.Duration) string {
		at := now.Add(after)
		return fmt.Sprint(s.covers("us", false, at), s.covers("eu", true, at), s.covers("eu", false, at))
	}
	s.note([]string{"us"}, now, 10*time.Second)
	assert.Equal(t, "with one key", covered(time.Second), "true false false")
	s.note([]string{"asia"}, now.Add(5*time.Second), 10*time.Second)
	assert.Equal(t, "with ever more", covered(6*time.Second), "true true false")
	assert.Equal(t, "afterwards", covered(15*time.Second), "false false false")
}

// slow is a broker that takes a while over each publish.
type slow struct{ *memory.Broker }

func (b slow) Publish(ctx context.Context, batch ...*wire.Message) []error {
	time.Sleep(20 * time.Millisecond)
	return b.Broker.Publish(ctx, batch...)
}

func TestMessageThatIsOnlyJustEarlyIsNotOverdue(t *testing.T) {
	routes := delayRoutes(t, "")
	synctest.Test(t, func(t *testing.T) {
		b, ladder, began := slow{memory.New(routes.Plan())}, routes.DelayLadder(), time.Now()
		var batch []*wire.Message
		for _, early := range []time.Duration{0, 0, 10, 30, 50} {
			m := wire.NewMessage("gateway", "reminder", nil)
			m.SetDeliverAt(began.Add(20*time.Millisecond + ladder.Step + early*time.Millisecond))
			batch = append(batch, m.WaitingCopy(ladder.Address(0)))
		}
		b.Publish(t.Context(), batch...)
		release(t, routes, b)
		time.Sleep(time.Second)
		assert.Equal(t, "released", b.Backlog("mail"), len(batch))
	})
}

func TestBurstIntoAShortQueueDrainsSteadilyWithFewRepeats(t *testing.T) {
	routes := delayRoutes(t, `  short: {messages: reminder, url: "http://hooks.invalid", queue: {arguments: {x-max-length: 100}}}`)
	synctest.Test(t, func(t *testing.T) {
		const burst = 3000
		b := slow{memory.New(routes.Plan())}
		events := slices.Repeat([]payload.Item{{Body: []byte("{}")}}, burst)
		_, err := release(t, routes, b).Publish(t.Context(), Post{Message: routes.Messages["reminder"], Header: http.Header{wire.HTTPDelay: {"1s"}}, Events: events})
		assert.NoError(t, err)
		time.Sleep(3 * time.Minute) // with nobody to empty it
		whileFull := b.Backlog("mail")

		began := time.Now()
		short, err := b.Consume(topology.Queue{Name: "short"}, 1)
		assert.NoError(t, err)
		for seen := map[string]bool{}; len(seen) < burst; time.Sleep(10 * time.Millisecond) {
			m, err := short.Next(t.Context())
			assert.NoError(t, errors.Join(err, short.Ack(m.Tag)))
			seen[m.ID] = true
		}
		if took := time.Since(began); whileFull > burst+5 || b.Backlog("mail") > 3*burst || took > 10*time.Minute {
			t.Errorf("it took %s, and the other queue got %d while this was full, and %d in all", took, whileFull, b.Backlog("mail"))
		}
	})
}

func TestLaddersRefusalIsNeverTakenForUnrouted(t *testing.T) {
	message, m := &model.Message{Confirm: true, MayGoUnrouted: true}, &wire.Message{Headers: wire.Headers{}}
	m.SetDeliverAt(time.Now())
	held := fmt.Errorf("%w: %w", broker.ErrUnavailable, &broker.HeldError{Why: errors.New("missing")})
	for _, answer := range []error{broker.ErrUnroutable, broker.ErrRejected, broker.ErrForbidden, held} {
		err := fromLadder(topology.Ladder{}, answer)
		assert.Equal(t, "fate", receiptFor(message, m, err).Fate, event.Failed)
		assert.Equal(t, "shelf", shelfFor(message, m, err), outbox.Parked)
		assert.Equal(t, "dropped by the relay", mayGoUnrouted(message, m, err), false)
	}
}

func TestProbeDoesNotKeepAMessageOutOfAQueueForOne(t *testing.T) {
	routes := delayRoutes(t, `  short: {messages: reminder, url: "http://hooks.invalid", queue: {arguments: {x-max-length: 1}}}`)
	synctest.Test(t, func(t *testing.T) {
		b := memory.New(routes.Plan())
		events := slices.Repeat([]payload.Item{{Body: []byte("{}")}}, 2)
		_, err := release(t, routes, b).Publish(t.Context(), Post{Message: routes.Messages["reminder"], Header: http.Header{wire.HTTPDelay: {"1s"}}, Events: events})
		assert.NoError(t, err)
		short, err := b.Consume(topology.Queue{Name: "short"}, 1)
		assert.NoError(t, err)
		for range 30 {
			time.Sleep(2 * time.Second)
			if b.Backlog("short") > 0 {
				m, err := short.Next(t.Context())
				assert.NoError(t, errors.Join(err, short.Ack(m.Tag)))
			}
		}
		assert.Equal(t, "overdue", b.Lengths()[routes.OverdueLadder().Rung(0).Name], 0)
	})
}

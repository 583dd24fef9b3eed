package retained_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/memory"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/retained"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

const routesFile = `
broker: {url: "memory://"}
messages:
  order: &kept {encryption: plaintext, encryption_reason: test, retain: 7d, routing_key: "order.{body.region}"}
  refund: {<<: *kept, routing_key: refund, exchange: "erp:refunds,eu"}
  tick: {encryption: plaintext, encryption_reason: test}
subscriptions:
  eu: {messages: [order, refund], bind: [order.eu, refund], filter: body.n != 0, url: "http://hooks.invalid"}
  mixed: {messages: [order, tick], url: "http://hooks.invalid"}
  clock: {messages: tick, url: "http://hooks.invalid"}
  cache: {messages: order, url: "http://hooks.invalid", queue: {pattern: broadcast}}
`

// rig is a broker in memory, in a bubble with a fake clock. It notes what a replay publishes.
type rig struct {
	t      *testing.T
	routes *model.Routes
	broker *memory.Broker
	sent   []string
	// refuse, if set, may fail a copy.
	refuse func(id string) error
}

func inBubble(t *testing.T, test func(*rig)) {
	routes, err := config.Parse("routes.yaml", routesFile, config.Options{})
	assert.NoError(t, err)
	synctest.Test(t, func(t *testing.T) { test(&rig{t: t, routes: routes, broker: memory.New(routes.Plan())}) })
}

// keep publishes an event whose n is 0 if its id is "filtered".
func (r *rig) keep(name model.Name, key, id string) {
	m := wire.NewMessage("gateway", string(name), []byte(`{"n": 1}`))
	if id == "filtered" {
		m.Body = []byte(`{"n": 0}`)
	}
	m.ID, m.Exchange, m.RoutingKey = id, string(r.routes.Messages[name].Exchange), key
	m.MarkRetained()
	assert.NoError(r.t, r.broker.Publish(r.t.Context(), &m)[0])
	time.Sleep(time.Millisecond)
}

// keepMany takes turns between two exchanges.
func (r *rig) keepMany(count int) (ids []string) {
	for n := range count {
		ids = append(ids, strconv.Itoa(n))
		if n%3 == 0 {
			r.keep("refund", "refund", ids[n])
		} else {
			r.keep("order", "order.eu", ids[n])
		}
	}
	return ids
}

func (r *rig) run(ctx context.Context, sub model.Name, request retained.Request) (retained.Progress, error) {
	return retained.Replay{
		Routes: r.routes, Subscription: r.routes.Subscriptions[sub], Streams: r.broker.DialStreams, Report: func(retained.Progress) {},
		Publish: func(_ context.Context, batch ...*wire.Message) []error {
			errs := make([]error, len(batch))
			for i, m := range batch {
				assert.Equal(r.t, "address", m.Exchange+"/"+m.RoutingKey, "/"+string(sub))
				if r.refuse != nil && r.refuse(m.ID) != nil {
					return append(errs[:i], slices.Repeat([]error{r.refuse(m.ID)}, len(batch)-i)...)
				}
				r.sent = append(r.sent, m.ID)
			}
			return errs
		},
	}.Run(ctx, request)
}

func (r *rig) sends(request retained.Request, want ...string) retained.Progress {
	r.t.Helper()
	r.sent = nil
	progress, err := r.run(r.t.Context(), "eu", request)
	assert.NoError(r.t, err)
	assert.DeepEqual(r.t, "sent", r.sent, want)
	return progress
}

func ago(d time.Duration) model.Since { return model.Since{Time: time.Now().Add(-d)} }

func TestSelection(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.keep("order", "order.eu", "old")
		r.keep("refund", "refund", "old-refund")
		time.Sleep(48 * time.Hour)
		r.keep("order", "order.eu", "a")
		r.keep("refund", "refund", "b")
		r.keep("order", "order.us", "unbound")
		r.keep("order", "order.eu", "filtered")
		r.keep("order", "order.eu", "c")
		time.Sleep(12 * time.Hour)
		r.keep("refund", "refund", "d")
		r.keep("order", "order.eu", "a")
		time.Sleep(time.Hour)

		progress := r.sends(retained.Request{Since: ago(24 * time.Hour)}, "a", "b", "c", "d", "a")
		assert.DeepEqual(r.t, "progress", progress, retained.Progress{Total: 7, Scanned: 7, Done: 5})
		r.sends(retained.Request{Since: ago(24 * time.Hour), Until: ago(2 * time.Hour)}, "a", "b", "c")
		r.sends(retained.Request{Since: ago(time.Minute)})
		progress = r.sends(retained.Request{IDs: []string{"d", "a", "unbound", "old"}}, "old", "a", "d")
		assert.DeepEqual(r.t, "missing", progress.Missing, []string{"unbound"})

		counted := r.sends(retained.Request{Since: ago(2 * time.Hour), DryRun: true})
		r.keep("order", "order.eu", "later")
		assert.Equal(r.t, "counted", counted.Done, 2)
		r.sends(retained.Request{Resume: counted.Resume}, "d", "a")

		notes := r.sends(retained.Request{Since: ago(30 * 24 * time.Hour), DryRun: true}).Notes
		assert.Equal(r.t, "notes", len(notes), 2)
		assert.Contains(r.t, "note", notes[0], "does not reach back to 1999-12-04T13:00:0")
		assert.Contains(r.t, "note", notes[0], "its oldest message is from 2000-01-01T00:00:00Z")
	})
}

func TestGoingOnMissesAndRepeatsNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		ids := r.keepMany(1200)
		request := retained.Request{Since: ago(time.Hour)}
		for _, failing := range []string{"0", "499", "500", "777", "1199"} {
			r.refuse = func(id string) error { return map[string]error{failing: broker.ErrRejected}[id] }
			progress, err := r.run(r.t.Context(), "eu", request)
			assert.Contains(r.t, "error", fmt.Sprint(err), "queue eu is full")
			request = retained.Request{Resume: progress.Resume}
		}
		r.refuse = nil
		progress, err := r.run(r.t.Context(), "eu", request)
		assert.NoError(r.t, err)
		assert.Equal(r.t, "left", progress.Resume, "")
		assert.DeepEqual(r.t, "sent", r.sent, ids)
	})
}

func TestRateAndInterruption(t *testing.T) {
	inBubble(t, func(r *rig) {
		ids := r.keepMany(30)
		ctx, interrupt := context.WithCancel(r.t.Context())
		time.AfterFunc(10*time.Minute, interrupt)
		progress, err := r.run(ctx, "eu", retained.Request{Since: ago(time.Hour), Rate: 1.0 / 60})
		assert.Equal(r.t, "interrupted", errors.Is(err, context.Canceled), true)
		assert.Equal(r.t, "done in ten minutes", progress.Done, 10)
		r.sends(retained.Request{Resume: progress.Resume}, ids[10:]...)
	})
}

func TestMessagesThatAgeOutMeanwhileAreNoted(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.keep("order", "order.eu", "a")
		time.Sleep(6 * 24 * time.Hour)
		r.keep("order", "order.eu", "b")
		counted := r.sends(retained.Request{Since: ago(7 * 24 * time.Hour), DryRun: true})
		time.Sleep(2 * 24 * time.Hour)
		r.keep("order", "order.eu", "c")
		assert.Contains(r.t, "notes", fmt.Sprint(r.sends(retained.Request{Resume: counted.Resume}, "b").Notes), "had dropped 1 of")
	})
}

func TestMessageWithoutAnIDGetsTheSameInEachReplay(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.keep("order", "order.eu", "")
		r.keep("order", "order.eu", "")
		progress, err := r.run(r.t.Context(), "mixed", retained.Request{Since: ago(time.Hour)})
		assert.NoError(r.t, err)
		assert.Contains(r.t, "notes", fmt.Sprint(progress.Notes), "Message tick has no retain")
		assert.Equal(r.t, "different ids", r.sent[0] != r.sent[1], true)
		r.sends(retained.Request{Since: ago(time.Hour)}, r.sent...)
	})
}

func TestRefusals(t *testing.T) {
	inBubble(t, func(r *rig) {
		day := ago(24 * time.Hour)
		r.keepMany(30)
		for refusal, c := range map[string]struct {
			sub     model.Name
			request retained.Request
		}{
			"nothing is selected":   {"eu", retained.Request{Until: day}},
			"an empty id":           {"eu", retained.Request{Since: day, IDs: []string{}}},
			"until is before since": {"eu", retained.Request{Since: ago(time.Hour), Until: day}},
			"leave out since":       {"eu", retained.Request{Since: day, Resume: "order:0-1"}},
			"an earlier replay":     {"eu", retained.Request{Resume: "tick:0-1"}},
			"of another stream":     {"eu", retained.Request{Resume: "order:5200-9000"}},
			"not reach offset 20":   {"eu", retained.Request{Resume: "order:0-21"}},
			"negative":              {"eu", retained.Request{Since: day, Rate: -1}},
			"has retain":            {"clock", retained.Request{Since: day}},
			"broadcast":             {"cache", retained.Request{Since: day}},
		} {
			_, err := r.run(r.t.Context(), c.sub, c.request)
			invalid, _ := errors.AsType[retained.RequestError](err)
			assert.Contains(r.t, "error", string(invalid), refusal)
		}
	})
}

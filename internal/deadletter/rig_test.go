package deadletter_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/memory"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

// Nothing is delivered here, so no url is called.
const routesFile = `
broker: {url: "memory://"}
encryption:
  orders: {keys: {k1: "${KEY}"}}
messages:
  order.created: {encryption: orders}
subscriptions:
  billing: {messages: order.created, url: "http://billing.invalid"}
  archive: {messages: order.created, url: "http://archive.invalid"}
  caches: {messages: order.created, url: "http://caches.invalid", queue: {pattern: broadcast}}
`

// rig is billing's dead letters, on a broker in memory.
type rig struct {
	deadletter.Queue
	t      *testing.T
	memory *memory.Broker
	// publishErr sees each replayed copy first. The broker gets those for which it returns nil.
	publishErr func(*wire.Message) error
}

func newRig(t *testing.T, letters ...*wire.Message) *rig {
	t.Helper()
	routes, err := config.Parse(filepath.Join(t.TempDir(), "routes.yaml"), routesFile, config.Options{StandIns: true})
	assert.NoError(t, err)
	r := &rig{t: t, memory: memory.New(routes.Plan()), publishErr: func(*wire.Message) error { return nil }}
	r.Queue = deadletter.Queue{Broker: r, Routes: routes, Subscription: routes.Subscriptions["billing"]}
	r.add(letters...)
	return r
}

func (r *rig) Browse(queue string) (broker.Browser, error) { return r.memory.Browse(queue) }

func (r *rig) Publish(ctx context.Context, batch ...*wire.Message) []error {
	errs := make([]error, len(batch))
	for i, m := range batch {
		errs[i] = r.publishErr(m)
		if errs[i] == nil {
			errs[i] = r.memory.Publish(ctx, m)[0]
		}
	}
	return errs
}

func (r *rig) add(letters ...*wire.Message) {
	r.t.Helper()
	for _, err := range r.memory.Publish(r.t.Context(), letters...) {
		assert.NoError(r.t, err)
	}
}

// messages returns what a queue holds, and leaves it there.
func (r *rig) messages(queue string) (messages []wire.Message) {
	r.t.Helper()
	browser, err := r.memory.Browse(queue)
	assert.NoError(r.t, err)
	defer browser.Close()
	deliveries, err := browser.Next(r.t.Context(), browser.Len())
	assert.NoError(r.t, err)
	for _, delivery := range deliveries {
		messages = append(messages, delivery.Message)
	}
	return messages
}

// want checks the ids in the dead-letter queue and in the subscription's own.
func (r *rig) want(dead, queued string) {
	r.t.Helper()
	for queue, want := range map[string]string{"billing.dlq": dead, "billing": queued} {
		var ids []string
		for _, m := range r.messages(queue) {
			ids = append(ids, m.ID)
		}
		assert.Equal(r.t, queue, strings.Join(ids, " "), want)
	}
}

func (r *rig) list(selection deadletter.Selection) (letters []deadletter.Letter) {
	r.t.Helper()
	_, err := r.List(r.t.Context(), selection, func(letter deadletter.Letter) error {
		letters = append(letters, letter)
		return nil
	})
	assert.NoError(r.t, err)
	return letters
}

func at(hour int) time.Time { return time.Date(2026, 1, 31, hour, 0, 0, 0, time.UTC) }

// letter was published at 1:00, first failed at 2:00, and failed for the third and last time at the hour.
func letter(id string, cause wire.Cause, code string, hour int) *wire.Message {
	m := wire.Message{ID: id, Type: "order.created", Exchange: "orders", RoutingKey: "order.eu", Timestamp: at(1), Body: []byte("body of " + id)}
	return m.DeadCopy("billing.dlx", wire.Failure{Cause: cause, Code: code, Attempts: 3}, at(2), at(hour))
}

func fourLetters() []*wire.Message {
	return []*wire.Message{
		letter("a", wire.RetriesExhausted, "HTTP_500", 8),
		letter("b", wire.HandlerResultFailure, "HTTP_422", 9),
		letter("c", wire.RetriesExhausted, "TIMEOUT", 10),
		letter("d", wire.RetriesExhausted, "HTTP_500", 11),
	}
}

package outbound

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

func routesWithHook(t *testing.T, settings string) *model.Routes {
	t.Helper()
	routes, err := config.Parse(t.TempDir()+"/routes.yaml", `
broker: {url: "memory://"}
messages: {order: {encryption: plaintext, encryption_reason: public}}
subscriptions: {hook: {messages: order, `+settings+`}}`, config.Options{})
	assert.NoError(t, err)
	return routes
}

// Between a swap and its stop, the old subscription still calls the old URL.
func TestOldSubscriptionKeepsItsRateUntilItIsStopped(t *testing.T) {
	before, after := routesWithHook(t, `url: "http://old.invalid", rate: 1/m`), routesWithHook(t, `url: "http://new.invalid"`)
	synctest.Test(t, func(t *testing.T) {
		r := &rig{scenario: scenario{answer: always(200)}, start: time.Now()}
		for tag := range uint64(3) {
			r.queue.ready = append(r.queue.ready, broker.Delivery{Message: wire.Message{Body: []byte(`{"name":"a"}`)}, Tag: tag})
		}
		set := newQuietSet(before, &r.queue)
		old := set.current()["hook"]
		old.endpoint.client = r
		intake, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		old.state.limiter.configure(old.settings)
		running.Go(func() { old.run(intake) })
		synctest.Wait()

		set.Swap(after)
		synctest.Wait()
		assert.Equal(t, "calls of the old URL", len(r.calls), 1)
	})
}

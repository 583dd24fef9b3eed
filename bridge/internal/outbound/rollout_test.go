package outbound

import (
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

func TestMessageWithAnotherKeyAcrossAReload(t *testing.T) {
	withKey := func(kid, settings string) *model.Routes {
		routes, err := config.Parse(t.TempDir()+"/routes.yaml", `
broker: {url: "memory://"}
encryption: {orders: {keys: {`+kid+`: "`+keygen.Symmetric()+`"}}}
messages: {order: {encryption: orders}}
subscriptions: {hook: {messages: order, url: "http://hooks.invalid", `+settings+`}}`, config.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return routes
	}
	older, newer, edited := withKey("k1", ""), withKey("k2", ""), withKey("k2", "concurrency: 1")
	for name, c := range map[string]struct {
		sender, before, after *model.Routes // the reloads come before and after it is decoded
		want                  event.Outcome
	}{
		"a key that comes just too late is waited for":    {newer, older, newer, event.Retried},
		"also by a subscription that has been superseded": {edited, edited, edited, event.Retried},
		"a key that has been dropped is not":              {older, newer, newer, event.DeadLettered},
	} {
		set := newQuietSet(older, &fakeQueue{})
		sub := set.current()["hook"]
		r := &consumerRun{sub: sub, reader: sub.readers[0], intake: t.Context()}
		keyring := c.sender.Messages["order"].Keyring
		set.Swap(c.before)
		d := r.accept(t.Context(), broker.Delivery{Message: wire.Message{
			Type: "order", AppID: "gateway", Timestamp: time.Now(),
			Headers: wire.Headers{wire.HeaderKID: keyring.ActiveKID()}, Body: keyring.Encrypt([]byte("{}")),
		}}, charge{})
		r.decode(d)
		set.Swap(c.after)
		if got := requireDecoded(t.Context(), d).outcome; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

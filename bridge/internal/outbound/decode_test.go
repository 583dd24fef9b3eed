package outbound

import (
	"testing"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/wire"
)

func TestADeadLetterQueuesNameIsNotTakenForTheRoutingKey(t *testing.T) {
	routes, err := config.Parse(t.TempDir()+"/routes.yaml", `
broker: {url: "memory://"}
messages: {order: {encryption: plaintext, encryption_reason: public}}
subscriptions: {hook: {messages: order, url: "https://hooks.invalid", filter: 'routing_key == "order"'}}`, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		exchange, key string
		filtered      bool
	}{
		{"hook.dlx", "", false}, // by D2
		{"", "hook.dlq", false}, // by hand
		{"order", "other", true},
	} {
		dead := &wire.Message{Exchange: c.exchange, RoutingKey: c.key, Type: "order", Headers: wire.Headers{}, Body: []byte("{}")}
		if got := FiltersOut(routes, routes.Subscriptions["hook"], dead.ReplayCopy("hook", dead.Timestamp)); got != c.filtered {
			t.Errorf("the replay of a letter that came through %q with the key %q: filtered is %t", c.exchange, c.key, got)
		}
	}
}

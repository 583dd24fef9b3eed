package change_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/internal/change"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/test/assert"
)

const before = `
broker: {url: "memory://"}
encryption: {orders: {active: k2, keys: {k1: "${K1}", k2: "${K2}"}}}
messages: {order: {encryption: orders}, refund: {encryption: orders}}
policies: {default: {tiers: [1s, 2s]}}
subscriptions:
  billing: {messages: [order, refund], url: "http://hooks.invalid"}
`

func load(t *testing.T, text string) *model.Routes {
	routes, err := config.Parse(filepath.Join(t.TempDir(), "routes.yaml"), text, config.Options{StandIns: true})
	assert.NoError(t, err)
	return routes
}

func TestBetween(t *testing.T) {
	const stillNeeded = ", which the queues and dead letters of billing may still need"
	for name, c := range map[string]struct {
		from, to string
		want     []string
	}{
		"another url":    {"hooks.invalid", "other.invalid", nil},
		"a longer delay": {"2s]", "3s]", []string{`declared queue "billing.retry.1.3000"`}},
		"a tier fewer":   {", 2s]", "]", []string{`orphaned queue "billing.retry.1"`}},
		"a restart":      {"broker:", "server: {drain: 1s}\nbroker:", []string{"restart server.drain"}},
		"a key fewer":    {`k1: "${K1}", `, "", []string{`queued key "k1" of domain orders` + stillNeeded}},
		"a message fewer": {"[order, refund]", "order", []string{
			`unbound queue "billing" from exchange "refund", key "refund"`, `queued the message of type "refund"` + stillNeeded,
		}},
		"no more encryption": {"refund: {encryption: orders", "refund: {encryption: plaintext, encryption_reason: x", []string{"queued encryption: orders of message refund" + stillNeeded}},
		"another exchange": {"refund: {", "refund: {exchange: back, ", []string{
			`declared exchange "back"`, `declared binding of queue "billing" to exchange "back", key "refund"`,
			`unbound queue "billing" from exchange "refund", key "refund"`, `orphaned exchange "refund"`,
		}},
		"another exchange type": {"refund: {", "refund: {exchange_type: fanout, ", []string{`refused exchange "refund" cannot change its type or its alternate exchange`}},
		"another queue type":    {`url: "http`, `queue: {type: classic}, url: "http`, []string{`refused queue "billing" cannot change its x-queue-type, so subscription billing needs a new queue`}},
		"a length limit":        {`url: "http`, `queue: {arguments: {x-max-length: 5}}, url: "http`, []string{`refused queue "billing" cannot change its x-max-length, so subscription billing needs a new queue`}},
		"now external": {`refund], url`, `refund], queue: {external: true}, policy: no-retry, url`, []string{
			`declared queue "hopgate.gateway.billing"`, `declared queue "hopgate.gateway.billing.dlq"`,
			`orphaned queue "billing.retry.0"`, `orphaned queue "billing.retry.1"`, `orphaned queue "billing.dlq", with any dead letters`,
		}},
		"no subscription": {"  billing:", "  # billing:", []string{
			`orphaned queue "billing", which stays bound and goes on filling`, `orphaned queue "billing.retry.0"`, `orphaned queue "billing.retry.1"`,
			`orphaned queue "billing.dlq", with any dead letters`, `orphaned exchange "Fault.Exchange"`,
		}},
	} {
		r := change.Between(load(t, before), load(t, strings.Replace(before, c.from, c.to, 1)))
		var got []string
		list := func(kind string, lines []string) {
			for _, line := range lines {
				got = append(got, fmt.Sprint(kind, " ", line))
			}
		}
		list("declared", r.Declared)
		list("unbound", r.Unbound)
		list("orphaned", r.Orphaned)
		list("restart", r.Restart)
		list("queued", r.Queued)
		for _, refusal := range r.Refused {
			list("refused", []string{refusal.Reason})
		}
		assert.DeepEqual(t, name, got, c.want)
	}
}

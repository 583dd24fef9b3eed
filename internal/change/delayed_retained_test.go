package change_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/internal/change"
	"github.com/hopgate/hopgate/test/assert"
)

func TestDelayedAndRetainedMessagesAreLookedAfter(t *testing.T) {
	later := strings.NewReplacer("order: {", "order: {max_delay: 30d, retain: 7d, ", "[order, refund]", "refund").Replace(before)
	const needed = ", which delayed and retained events of order need for 37d after the last publish that used it"
	for _, c := range []struct{ from, to, want string }{
		{`k1: "${K1}", `, "", `key "k1" of domain orders` + needed},
		{"7d, encryption: orders", "7d, encryption: plaintext, encryption_reason: x", "encryption: orders of message order" + needed},
		{"order: {", "order: {routing_key: other, ", `routing_key: "order"` + needed},
		{"order: {", "bought: {", `the message of type "order"` + needed},
		{"max_delay: 30d, ", "", "the publishing of delayed messages, which stay on the broker"},
		{"max_delay: 30d, ", "", `28 queues "hopgate.gateway.delay.*"`},
		{"retain: 7d, ", "", `stream "hopgate.gateway.retained.order", whose messages can no longer be replayed`},
		{"retain: 7d", "retain: 14d", `goes on keeping 7d; to have it keep 14d, run "gateway topology export --policies`},
	} {
		report := change.Between(load(t, later), load(t, strings.Replace(later, c.from, c.to, 1)))
		assert.Contains(t, "plan", strings.Join(slices.Concat(report.Queued, report.Orphaned, report.ByHand), "\n"), c.want)
		assert.Equal(t, "refusals", len(report.Refused), 0)
	}

	shorter := change.Between(load(t, later), load(t, strings.Replace(later, "30d", "1s", 1)))
	assert.DeepEqual(t, "a shorter max_delay", slices.Concat(shorter.Queued, shorter.Orphaned, shorter.ByHand, shorter.Declared), nil)
	assert.DeepEqual(t, "declared", change.Between(load(t, before), load(t, later)).Declared, []string{
		`28 queues "hopgate.gateway.delay.*", for delayed messages`, `2 queues "hopgate.gateway.overdue.*", for delayed messages`,
		`stream "hopgate.gateway.retained.order"`, `binding of stream "hopgate.gateway.retained.order" to exchange "order", key "#"`,
	})
}

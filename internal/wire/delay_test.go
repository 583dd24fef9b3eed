package wire

import (
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

func TestDelayedMessageAsStored(t *testing.T) {
	m := &Message{Exchange: "orders", RoutingKey: "order.eu", ID: "a", Priority: 7, Expiration: time.Second, Transient: true, Headers: Headers{"tenant": "acme"}}
	m.SetDeliverAt(time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC))
	waiting := m.WaitingCopy("ladder", "0.1")
	assert.DeepEqual(t, "waiting", waiting, &Message{Exchange: "ladder", RoutingKey: "0.1", ID: "a", Headers: Headers{
		"tenant": "acme", "hopgate-deliver-at": "2030-01-02T03:04:05.006Z", "hopgate-delayed": "1", "hopgate-priority": int64(7),
		"hopgate-exchange": "orders", "hopgate-routing-key": "order.eu",
	}})

	waiting.Headers["x-death"], waiting.Headers["x-first-death-queue"] = []any{death("ladder.500", "expired", 1)}, "ladder.500"
	overdue := waiting.OverdueCopy("overdue", "1", Overdue{Code: "REJECTED", Copies: 1})
	assert.Equal(t, "overdue", overdue.Headers.Get("hopgate-overdue"), `{"code":"REJECTED","copies":1}`)
	assert.Equal(t, "its history", overdue.Headers["x-death"], nil)
	for _, due := range []*Message{waiting, overdue} {
		assert.DeepEqual(t, "released", due.ReleasedCopy(), &Message{Exchange: "orders", RoutingKey: "order.eu", ID: "a", Priority: 7, Headers: m.Headers, isCopy: true})
	}

	waiting.Headers["hopgate-delayed"] = "2"
	assert.Equal(t, "released from a newer format", waiting.ReleasedCopy(), nil)
}

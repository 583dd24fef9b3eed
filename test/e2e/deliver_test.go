package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

const plainOrders = `
messages:
  order.created: {encryption: plaintext, encryption_reason: test, exchange: orders, routing_key: "order.{body.region}"}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}"}
`

func TestFailingWebhookIsCalledExactlyMaxAttemptsTimes(t *testing.T) {
	for _, queueType := range []string{"quorum", "classic"} {
		t.Run(queueType, func(t *testing.T) {
			onBoth(t, func(t *testing.T, w *world) {
				w.hook.handle(func(w http.ResponseWriter, c call) {
					if c.URL.Path == "/billing" {
						http.Error(w, "hunter2", http.StatusInternalServerError)
					}
				})
				g := w.start(`
messages:
  order.created: {encryption: orders, exchange: orders, routing_key: "order.{body.region}"}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing?hunter2", queue: {name: invoices, type: ` + queueType + `}}
  audit: {messages: order.created, url: "${HOOK}/audit"}
`)
				id := g.publish("order.created", `{"region":"eu","card":"hunter2"}`)
				dead := w.deadLetter("invoices", "RETRIES_EXHAUSTED", "HTTP_500", 4)
				assert.Equal(t, "dead letter", fmt.Sprintln(dead.MessageId, dead.Type, dead.Headers["hopgate-exchange"], dead.Headers["hopgate-routing-key"]), id+" order.created orders order.eu\n")
				assert.Equal(t, "first failure is before the last", fmt.Sprint(dead.Headers["hopgate-first-failed-at"]) < fmt.Sprint(dead.Headers["hopgate-failed-at"]), true)
				assert.Equal(t, "a secret shows", strings.Contains(fmt.Sprint(dead.Headers, string(dead.Body), g.log), "hunter2"), false)

				g.log.await(`"delivered","subscription":"audit"`)
				attempts := map[string]string{}
				for _, c := range w.hook.all() {
					attempts[c.URL.Path] += c.attempt()
					assert.Equal(t, "call", c.id+" "+c.Header.Get("Hopgate-Routing-Key"), id+" order.eu")
				}
				assert.Equal(t, "attempts", fmt.Sprint(attempts), "map[/audit:1 /billing:1234]")
			})
		})
	}
}

func TestFinalStatusesDeadLetterAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(orders)
		for i, status := range []int{422, 301, 302, 307, 308} {
			w.hook.handle(func(w http.ResponseWriter, _ call) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			})
			g.publish("order.created", "{}")
			w.deadLetter("billing", "HANDLER_RESULT_FAILURE", fmt.Sprint("HTTP_", status), 1)
			assert.Equal(t, "calls", len(w.hook.all()), i+1)
		}
	})
}

func TestNetworkFailuresAreNamed(t *testing.T) {
	onBoth(t, func(_ *testing.T, w *world) {
		w.hook.handle(func(_ http.ResponseWriter, c call) {
			if c.URL.Path == "/broken" {
				panic(http.ErrAbortHandler)
			}
			<-c.Context().Done()
		})
		w.vars["CLOSED"] = testkit.Loopback(testkit.FreePort())
		w.vars["NOT_TLS"] = strings.Replace(w.hook.URL, "http", "https", 1)
		g := w.start(`
messages: {event: {encryption: orders}}
subscriptions:
  TIMEOUT: {messages: event, policy: hasty, url: "${HOOK}/slow"}
  NETWORK: {messages: event, policy: no-retry, url: "${HOOK}/broken"}
  CONNECTION_REFUSED: {messages: event, policy: no-retry, url: "http://${CLOSED}"}
  TLS: {messages: event, policy: no-retry, url: "${NOT_TLS}"}
policies:
  hasty: {timeout: 50ms, max_attempts: 1, status: {network: dead_letter}}
`)
		g.publish("event", "{}")
		for _, code := range []string{"TIMEOUT", "NETWORK", "CONNECTION_REFUSED", "TLS"} {
			w.deadLetter(code, "HANDLER_EXCEPTION", code, 1)
		}
	})
}

func TestBrokenConnectionIsRetriedWithinTheAttempt(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		var broken atomic.Bool
		w.hook.handle(func(http.ResponseWriter, call) {
			if !broken.Swap(true) {
				panic(http.ErrAbortHandler)
			}
		})
		w.start(orders).publish("order.created", `"whole"`)
		first, second := w.hook.next(), w.hook.next()
		assert.Equal(t, "attempts and body", first.attempt()+second.attempt()+second.body, `11"whole"`)
	})
}

func TestRetryAfterPicksALaterTier(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.handle(func(w http.ResponseWriter, c call) {
			if c.attempt() == "1" {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		g := w.start(orders + "policies: {default: {tiers: [10ms, 1100ms, 1h], jitter: 1}}")
		g.publish("order.created", "{}")
		first, second := w.hook.next(), w.hook.next()
		if waited := second.at.Sub(first.at); waited < 990*time.Millisecond {
			t.Errorf("the retry came after %v", waited)
		}
	})
}

func TestConcurrencyIsBounded(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		var busy, most atomic.Int32
		full := make(chan struct{})
		w.hook.handle(func(http.ResponseWriter, call) {
			now := busy.Add(1)
			defer busy.Add(-1)
			if now > most.Load() {
				most.Store(now)
			}
			<-full
		})
		g := w.start(strings.Replace(orders, "url:", "concurrency: 3, url:", 1))
		var ids []string
		for range 30 {
			ids = append(ids, g.publish("order.created", "{}"))
		}
		assert.Eventually(t, "three calls are under way", func() bool { return busy.Load() >= 3 })
		close(full)
		w.hook.awaitAll(ids)
		assert.Equal(t, "calls at once are at most 3", most.Load() <= 3, true)
	})
}

func TestUnreadableMessagesAreDeadLetteredAndStopNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.start(orders)
		rest := strings.Repeat("x", 40)
		for body, code := range map[string]string{
			"": "MALFORMED", `{"plain":"` + rest + `"}`: "VERSION_MISMATCH", "\x01\x02k9" + rest: "UNKNOWN_KID", "\x01\x02k1" + rest: "AUTH_FAILED",
		} {
			w.inject("order.created", "order.created", amqp091.Publishing{Body: []byte(body)})
			dead := w.deadLetter("billing", "DECRYPT_FAILURE", code, 0)
			assert.Equal(t, "dead letter's body", string(dead.Body), body)
		}
		id := g.publish("order.created", "{}")
		assert.Equal(t, "first call", w.hook.next().id, id)
	})
}

func TestWhichMessageItIs(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.start(`
messages:
  a: &plain {encryption: plaintext, encryption_reason: test, exchange: shared, type: Acme.A}
  b: {<<: *plain, type: Acme.B, routing_key: "b.{body.n}"}
  unlisted: {<<: *plain, type: Acme.Unlisted, exchange: other}
subscriptions:
  both: {messages: [a, b], bind: "#", url: "${HOOK}"}
`)
		for _, c := range []struct {
			key, want string
			amqp091.Publishing
		}{
			{"b.1", "a", amqp091.Publishing{Type: "Acme.A"}},
			{"a", "b", amqp091.Publishing{Headers: amqp091.Table{"x-proto-type": []byte("Acme.B")}}},
			{"b.1.2", "b", amqp091.Publishing{}},
			{"a", "a", amqp091.Publishing{Type: "Another.Name"}},
			{"a", "", amqp091.Publishing{Type: "Acme.Unlisted"}},
			{"c", "", amqp091.Publishing{}},
		} {
			c.Body = []byte("{}")
			w.inject("shared", c.key, c.Publishing)
			if c.want == "" {
				w.deadLetter("both", "DESERIALIZE_FAILURE", "UNKNOWN_MESSAGE", 0)
			} else {
				assert.Equal(t, "message for "+c.key, w.hook.next().Header.Get("Hopgate-Message"), c.want)
			}
		}
		w.inject("shared", "a", amqp091.Publishing{Body: []byte("not JSON")})
		w.deadLetter("both", "DESERIALIZE_FAILURE", "INVALID_JSON", 0)
	})
}

func TestMessageWithoutAnIDKeepsTheOneItGets(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.hook.answer(http.StatusInternalServerError)
		w.start(plainOrders)
		w.inject("orders", "order.line\nbreak", amqp091.Publishing{Body: []byte("{}")})
		dead := w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
		for range 4 {
			c := w.hook.next()
			assert.Equal(t, "call", c.id+" "+c.Header.Get("Hopgate-Routing-Key"), dead.MessageId+" order.line%0Abreak")
		}
		assert.Equal(t, "length of the id", len(dead.MessageId), 36)
	})
}

func TestMessageAtItsCapIsNotCalled(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.start(plainOrders)
		w.inject("orders", "order.eu", amqp091.Publishing{Body: []byte("{}"), Headers: amqp091.Table{"hopgate-attempts": int16(4)}})
		w.deadLetter("billing", "RETRIES_EXHAUSTED", "RETRIES_EXHAUSTED", 4)
		assert.Equal(t, "calls", len(w.hook.all()), 0)
	})
}

// A message that once expired from the main queue is one that RabbitMQ 3.10
// would drop as a cycle, if its copy kept x-death.
func TestBrokersOwnHistoryCountsButDoesNotTravel(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusInternalServerError)
	w.start(plainOrders)
	death := amqp091.Table{
		"queue": "billing", "reason": "expired", "count": int64(2), "exchange": "orders", "routing-keys": []any{"order.first"}, "time": time.Now(),
	}
	inTier := amqp091.Table{"queue": "billing.retry.0", "reason": "expired", "count": int64(2)}
	w.inject("orders", "order.eu", amqp091.Publishing{
		Body: []byte("{}"), Expiration: "3600000", UserId: "guest",
		Headers: amqp091.Table{"x-death": []any{inTier, death}, "CC": []any{"elsewhere"}, "nested": amqp091.Table{"list": []any{amqp091.Table{"n": int32(1)}}}},
	})
	dead := w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
	first := w.hook.next()
	assert.Equal(t, "first call", first.attempt()+" "+first.Header.Get("Hopgate-Routing-Key"), "3 order.first")
	assert.Equal(t, "what was dropped", fmt.Sprint(dead.Headers["x-death"], dead.Headers["CC"], dead.Expiration+dead.UserId), "<nil> <nil>")
	assert.Equal(t, "what was kept", fmt.Sprint(dead.Headers["nested"]), "map[list:[map[n:1]]]")
}

func TestHugeHeadersDoNotPoisonTheDeadLetterQueue(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusInternalServerError)
	g := w.start(plainOrders)
	w.inject("orders", "order.eu", amqp091.Publishing{Body: []byte("{}"), Headers: amqp091.Table{"huge": strings.Repeat("x", 130_900), "small": "kept"}})
	dead := w.deadLetter("billing", "RETRIES_EXHAUSTED", "HTTP_500", 4)
	assert.Equal(t, "headers", fmt.Sprintln(dead.Headers["huge"], dead.Headers["small"]), "<nil> kept\n")
	assert.Equal(t, "connections, one to publish and one to consume", strings.Count(g.log.String(), "connected to the broker"), 2)
}

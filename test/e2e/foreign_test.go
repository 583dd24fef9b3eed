package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

// plain has a message that other programs can publish, and one that may be any bytes.
const plain = `
messages:
  order.created: {encryption: plaintext, encryption_reason: test, max_size: 1KiB}
  file: {encryption: plaintext, encryption_reason: test, content: any}
subscriptions:
  billing: {messages: [order.created, file], url: "${HOOK}", policy: no-retry}
`

func withPlain(settings string) string { return strings.Replace(plain, "url:", settings+", url:", 1) }

func TestCompressedBodies(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.start(plain)
		send := func(message, encoding string, body []byte) {
			w.inject(message, message, amqp091.Publishing{ContentEncoding: encoding, Body: body})
		}
		for _, c := range []struct{ message, encoding, sent, body, passedOn string }{
			{"order.created", "gzip", string(gzipped(`{"n":1}`)), `{"n":1}`, ""},
			{"order.created", "UTF-8", `{"n":2}`, `{"n":2}`, ""},
			{"file", "gzip", string(gzipped("text")), "text", ""},
			{"file", "br", "bytes", "bytes", "br"},
			{"file", "binary", "bytes", "bytes", ""},
		} {
			send(c.message, c.encoding, []byte(c.sent))
			got := w.hook.next()
			assert.Equal(t, c.encoding, got.body+" "+got.Header.Get("Content-Encoding"), c.body+" "+c.passedOn)
		}
		bomb := gzipped(quoted(1025))
		send("order.created", "gzip", bomb)
		assert.DeepEqual(t, "the dead letter's body", w.deadLetter("billing", "DESERIALIZE_FAILURE", "TOO_LARGE", 0).Body, bomb)
		send("order.created", "gzip", bomb[:20])
		w.deadLetter("billing", "DESERIALIZE_FAILURE", "INVALID_ENCODING", 0)
	})
}

func TestPassHeaders(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	g := w.start(withPlain(`pass_headers: "*", headers: {X-Key: ours}`))
	w.inject("file", "file", amqp091.Publishing{MessageId: "id", Headers: amqp091.Table{
		"__TypeId__": "com.acme.Order", "price": amqp091.Decimal{Scale: 2, Value: 1234}, "lines": "a\r\nX-Evil: 1", "not a name": "x",
		"Authorization": "theirs", "Cookie": "theirs", "Host": "theirs", "webhook-id": "theirs", "Hopgate-Attempt": "theirs", "x-key": "theirs",
		"Content-Length": "theirs", "Content-Type": "theirs", "x-request-id": "r1",
	}})
	check := func(c call) {
		for name, want := range map[string]string{"__TypeId__": "com.acme.Order", "Price": "12.34", "Lines": "a%0D%0AX-Evil:%201", "X-Key": "ours", "X-Request-Id": "r1"} {
			assert.Equal(t, name, c.Header.Get(name), want)
		}
		assert.Equal(t, "a header of theirs got through", strings.Contains(fmt.Sprint(c.Header, c.Host), "theirs"), false)
	}
	check(w.hook.next())
	g.awaitDead("billing", 1)
	w.run(0, g.routes, "dlq", "replay", "billing", "--all")
	check(w.hook.next())
}

func TestHeaderGlobs(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(withOrder(`headers: [X-*, "*"]`))
	g.log.await(`a glob that starts with \\"\*\\" passes nothing`)
	g.publish("order.created", "{}", "X-Tenant-Id", "acme", "X-Api-Key", "secret", "X-Delay", "5", "Other", "x")
	header := w.hook.next().Header
	assert.Equal(t, "headers", fmt.Sprint(header["X-Tenant-Id"], header["X-Api-Key"], header["X-Delay"], header["Other"]), "[acme] [] [] []")
}

func TestAnotherQueuesExpiryIsNoAttempt(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.start(plain)
	w.declare("delay", amqp091.Table{"x-message-ttl": int64(1), "x-dead-letter-exchange": "file", "x-dead-letter-routing-key": "file"})
	w.inject("", "delay", amqp091.Publishing{Type: "file"})
	assert.Equal(t, "attempt", w.hook.next().attempt(), "1")
}

func TestReplayOfALetterWithoutItsRoutingKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ key, filter, delivered string }{
		"a fixed key":       {"order.created", `routing_key == "order.created"`, "order.created"},
		"a key with fields": {`"order.{body.n}"`, `routing_key == "order.1" && body.n == 1`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			g := w.start(strings.Replace(withPlain("filter: '"+c.filter+"'"), "max_size: 1KiB", "routing_key: "+c.key, 1))
			// This is how D2 dead-letters a message.
			w.inject("billing.dlx", "", amqp091.Publishing{Headers: amqp091.Table{"x-proto-type": "order.created"}, Body: []byte(`{"n": 1}`)})
			id := w.letters(g.routes)[0].ID
			listed, note := w.run(0, g.routes, "dlq", "list", "billing", "--since", "1h")
			assert.Equal(t, "listed since an hour ago", listed, "")
			contains(t, note, "passed over 1 undated dead letter")

			w.run(0, g.routes, "dlq", "replay", "billing", "--all")
			got := w.hook.next()
			assert.Equal(t, "the call", got.id+" "+got.Header.Get("Hopgate-Routing-Key"), id+" "+c.delivered)
			contains(t, id, "sha256-")
		})
	}
}

func TestQueueNamesMayBeAnyText(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		const name = "erp:orders/é 1"
		w.hook.answer(http.StatusInternalServerError)
		g := w.start(with(`queue: {name: "` + name + `"}`))
		assert.Equal(t, "dead letter", g.publish("order.created", "{}"), w.deadLetter(name, "RETRIES_EXHAUSTED", "HTTP_500", 4).MessageId)
	})
}

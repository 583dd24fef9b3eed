package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/app"
	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

// world is what one test's gateways share: a broker, a webhook endpoint and secrets.
type world struct {
	t     *testing.T
	dir   string
	vars  map[string]string // for ${...} in routes
	hook  *endpoint
	vhost string
	files int
	// maxHold, if set, shortens the longest hold of the gateways in this process.
	maxHold time.Duration

	conn   *amqp091.Connection // a plain client of the real broker
	memory app.Broker          // in place of conn, once a gateway runs
}

// preamble starts every test's routes. Its policy makes retries quick.
const preamble = `
encryption:
  orders: {keys: {k1: "${KEY}"}}
policies:
  default: {tiers: [20ms, 40ms], max_attempts: 4}
`

// orders is the usual rest.
const orders = `
messages:
  order.created: {encryption: orders}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing", secret: "${SECRET}"}
`

func newWorld(t *testing.T, brokerURL string) *world {
	w := &world{t: t, dir: t.TempDir(), hook: newEndpoint(t)}
	w.vars = map[string]string{
		"GATEWAY_BROKER_URL":    brokerURL,
		"GATEWAY_SERVER_LISTEN": "127.0.0.1:0",
		"GATEWAY_ADMIN_LISTEN":  "127.0.0.1:0",
		"HOOK":                  w.hook.URL,
		"KEY":                   keygen.Symmetric(),
		"SECRET":                keygen.Webhook(),
	}
	return w
}

func onRabbit(t *testing.T) *world { return onVhost(t, nextVhost(t)) }

func onVhost(t *testing.T, vhost string) *world {
	w := newWorld(t, node.URL()+vhost)
	w.vhost = vhost
	t.Cleanup(func() {
		if w.conn != nil {
			w.conn.Close()
		}
	})
	return w
}

func inMemory(t *testing.T) *world { return newWorld(t, "memory://") }

// onBoth runs a test of behaviour that must not depend on the broker.
func onBoth(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	for name, world := range map[string]func(*testing.T) *world{"rabbitmq": onRabbit, "memory": inMemory} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, world(t))
		})
	}
}

func (w *world) environ() []string {
	var pairs []string
	for name, value := range w.vars {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

func (w *world) write(name, text string) string {
	path := filepath.Join(w.dir, name)
	assert.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	assert.NoError(w.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// writeRoutes adds those sections of the preamble that the routes lack. Each call
// has a file of its own, since a running gateway would reload a shared one.
func (w *world) writeRoutes(routes string) string {
	w.files++
	return w.write(fmt.Sprintf("routes%d.yaml", w.files), withPreamble(routes))
}

func withPreamble(routes string) string {
	encryption, policies, _ := strings.Cut(preamble, "\npolicies:")
	if !strings.Contains(routes, "\nencryption:") {
		routes += encryption
	}
	if !strings.Contains(routes, "\npolicies:") {
		routes += "\npolicies:" + policies
	}
	return routes
}

// channel opens a plain client's channel, which confirms.
func (w *world) channel() *amqp091.Channel {
	w.t.Helper()
	if w.conn == nil || w.conn.IsClosed() {
		conn, err := amqp091.Dial(node.URL() + w.vhost)
		assert.NoError(w.t, err)
		w.conn = conn
	}
	ch, err := w.conn.Channel()
	assert.NoError(w.t, err)
	assert.NoError(w.t, ch.Confirm(false))
	return ch
}

// inject publishes as another program would.
func (w *world) inject(exchange, key string, p amqp091.Publishing) {
	w.t.Helper()
	if w.memory != nil {
		m := &wire.Message{
			Exchange: exchange, RoutingKey: key, ID: p.MessageId, Type: p.Type, CorrelationID: p.CorrelationId,
			ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, Headers: wire.Headers(p.Headers), Body: p.Body,
		}
		assert.NoError(w.t, w.memory.Publish(w.t.Context(), m)[0])
		return
	}
	ch := w.channel()
	defer ch.Close()
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, p)
	assert.NoError(w.t, err)
	if !confirm.Wait() {
		w.t.Fatalf("the broker did not take a message for %s", exchange)
	}
}

// take waits for a queue's next message, and removes it.
func (w *world) take(queue string) amqp091.Delivery {
	w.t.Helper()
	if w.memory != nil {
		return w.takeFromMemory(queue)
	}
	ch := w.channel()
	defer ch.Close()
	var delivery amqp091.Delivery
	assert.Eventually(w.t, queue+" has a message", func() (found bool) {
		var err error
		delivery, found, err = ch.Get(queue, true)
		assert.NoError(w.t, err)
		return found
	})
	return delivery
}

func (w *world) takeFromMemory(queue string) amqp091.Delivery {
	w.t.Helper()
	consumer, err := w.memory.Consume(topology.Queue{Name: queue}, 1)
	assert.NoError(w.t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(w.t.Context(), assert.Patience)
	defer cancel()
	m, err := consumer.Next(ctx)
	assert.NoError(w.t, err)
	assert.NoError(w.t, consumer.Ack(m.Tag))
	return amqp091.Delivery{MessageId: m.ID, Type: m.Type, Headers: amqp091.Table(maps.Clone(m.Headers)), Body: m.Body}
}

// deadLetter takes the next one, and holds its reason to the given one.
func (w *world) deadLetter(queue, cause, code string, attempts int) amqp091.Delivery {
	w.t.Helper()
	dead := w.take(queue + ".dlq")
	var reason struct {
		Cause, ErrorCode, NackedBy string
		AttemptCount               int
	}
	text, _ := dead.Headers["x-d2-failure-reason"].(string)
	assert.NoError(w.t, json.Unmarshal([]byte(text), &reason))
	assert.Equal(w.t, "failure reason", fmt.Sprint(reason), fmt.Sprintf("{%s %s gateway %d}", cause, code, attempts))
	return dead
}

func (w *world) inspect(queue string) amqp091.Queue {
	w.t.Helper()
	ch := w.channel()
	defer ch.Close()
	var state amqp091.Queue
	assert.Eventually(w.t, queue+" answers", func() bool {
		asked := time.Now()
		var err error
		state, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		assert.NoError(w.t, err)
		return time.Since(asked) < 250*time.Millisecond // after that, RabbitMQ makes up zeros for a quorum queue
	})
	return state
}

// spy returns a queue that gets everything published to an exchange.
func (w *world) spy(exchange string) string {
	ch := w.channel()
	defer ch.Close()
	queue := w.declare("spy."+exchange, nil)
	assert.NoError(w.t, ch.QueueBind(queue, "#", exchange, false, nil))
	return queue
}

// declare makes a classic queue.
func (w *world) declare(queue string, args amqp091.Table) string {
	ch := w.channel()
	defer ch.Close()
	all := amqp091.Table{"x-queue-type": "classic"}
	maps.Copy(all, args)
	_, err := ch.QueueDeclare(queue, true, false, false, false, all)
	assert.NoError(w.t, err)
	return queue
}

func (w *world) deleteQueue(queue string) {
	ch := w.channel()
	defer ch.Close()
	_, err := ch.QueueDelete(queue, false, false, false)
	assert.NoError(w.t, err)
}

func (w *world) deleteExchange(exchange string) {
	ch := w.channel()
	defer ch.Close()
	assert.NoError(w.t, ch.ExchangeDelete(exchange, false, false))
}

// eval is for an Erlang expression whose value is not wanted. It is far cheaper than [world.ctl].
func (w *world) eval(format string, args ...any) {
	w.t.Helper()
	_, err := node.Eval(format+", ok", args...)
	assert.NoError(w.t, err)
}

func (w *world) ctl(args ...string) string {
	w.t.Helper()
	output, err := node.Ctl(args...)
	assert.NoError(w.t, err)
	return output
}

package config_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// reloadable has room for the default policy, and for a subscription's keys.
const reloadable = `
encryption: {orders: {keys: {k1: "${KEY}"}}}
dedup: {store: "file:dedup.db"}
broker: {url: "memory://"}
messages:
  a: {encryption: orders}
  b: {encryption: orders}
  q: {encryption: orders, reply: {}}
policies: {default: {%s}, other: {}}
subscriptions:
  s: {%s}
`

// keysOf lists the keys of a section of the file.
func keysOf[T any]() (keys []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		if key := field.Tag.Get("yaml"); key != "" {
			keys = append(keys, key)
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func TestEachKeyOfASubscriptionRestartsItOrNeedNot(t *testing.T) {
	dir := t.TempDir()
	_, err := testkit.WriteCertificates(dir)
	assert.NoError(t, err)
	environ := []string{"KEY=" + keygen.Symmetric(), "OLD=" + keygen.Webhook(), "NEW=" + keygen.Webhook()}
	load := func(policy, settings string) *model.Subscription {
		if !strings.Contains(settings, "messages:") && !strings.Contains(settings, "faults:") {
			settings = "messages: a, " + settings
		}
		if !strings.HasPrefix(settings, "messages: a, url:") {
			settings = "url: 'https://hooks.invalid', " + settings
		}
		path := filepath.Join(dir, "routes.yaml")
		assert.NoError(t, os.WriteFile(path, fmt.Appendf(nil, reloadable, policy, settings), 0o600))
		routes, err := config.Load(path, config.Options{Environ: environ})
		assert.NoError(t, err)
		return routes.Subscriptions["s"]
	}

	const oauth2 = "oauth2: {token_url: 'https://login.invalid', client_id: id, client_secret: "
	edits := map[string]struct{ before, after string }{
		"messages":      {"messages: a", "messages: [a, b]"},
		"faults":        {"faults: a", "faults: [a, b]"},
		"bind":          {"", "bind: [a, z]"},
		"url":           {"url: 'https://hooks.invalid/old'", "url: 'https://hooks.invalid/new'"},
		"secret":        {"secret: '${OLD}'", "secret: '${NEW}'"},
		"headers":       {"headers: {X-Key: old}", "headers: {X-Key: new}"},
		"pass_headers":  {"", "pass_headers: x-tenant"},
		"oauth2":        {oauth2 + "old}", oauth2 + "new}"},
		"tls":           {"", "tls: {ca: ca.pem}"},
		"policy":        {"", "policy: other"},
		"concurrency":   {"prefetch: 64", "prefetch: 64, concurrency: 2"},
		"prefetch":      {"", "prefetch: 100"},
		"rate":          {"rate: 1/s", "rate: 1/m"},
		"filter":        {"filter: body.n == 1", "filter: body.n == 2"},
		"idempotency":   {"", "idempotency: true"},
		"order_by":      {"order_by: body.a", "order_by: body.b"},
		"reply":         {"messages: q", "messages: q, reply: true"},
		"forward":       {"", "forward: b"},
		"format":        {"", "format: cloudevents"},
		"method":        {"", "method: put"},
		"transform":     {"transform: .a", "transform: .b"},
		"vars":          {"transform: $vars.k, vars: {k: old}", "transform: $vars.k, vars: {k: new}"},
		"content_type":  {"", "content_type: text/plain"},
		"batch":         {"batch: {}", "batch: {wait: 1s}"},
		"keep_response": {"", "keep_response: 1KiB"},
		"max_age":       {"", "max_age: 1h"},
		"proxy":         {"proxy: 'http://a:old@proxy.invalid'", "proxy: 'http://a:new@proxy.invalid'"},
		"paused":        {"", "paused: true"},
		"queue":         {"", "queue: {name: other}"},
	}
	assert.DeepEqual(t, "the keys that have an edit", slices.Sorted(maps.Keys(edits)), keysOf[model.Subscription]())
	for key, edit := range edits {
		after := load("", edit.after)
		assert.Equal(t, "a new "+key+" lets it run on", load("", edit.before).SameDelivery(after), slices.Contains([]string{"messages", "faults", "bind"}, key))
		assert.Equal(t, "the same "+key+" lets it run on", load("", edit.after).SameDelivery(after), true)
	}
	assert.Equal(t, "an edit to its policy lets it run on", load("", "").SameDelivery(load("timeout: 7s", "")), false)
}

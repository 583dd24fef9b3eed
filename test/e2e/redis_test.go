package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// redisOverTLS returns a group, still without servers, whose certificates are in the folder "redis".
func (w *world) redisOverTLS() *testkit.RedisGroup {
	skipIfShort(w.t, "Redis")
	files, _ := w.certify("redis")
	group := &testkit.RedisGroup{Dir: w.dir, TLS: &files}
	w.t.Cleanup(group.Kill)
	return group
}

// dedupOn names a store, and the folder with the certificates for it.
func dedupOn(scheme string, first *testkit.Redis, rest, folder string) string {
	store := scheme + "://:" + url.QueryEscape(testkit.RedisPassword) + "@" + testkit.Loopback(first.Port) + rest
	return fmt.Sprintf("\ndedup: {store: %q, tls: {ca: %s/ca.pem, cert: %[2]s/cert.pem, key: %[2]s/key.pem}}", store, folder)
}

func TestRepeatsAreSkippedOnAClusterAndBehindSentinels(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, *testkit.RedisGroup) string{
		"cluster": func(t *testing.T, group *testkit.RedisGroup) string {
			assert.NoError(t, group.StartCluster())
			return dedupOn("rediss+cluster", group.Servers[0], "", "redis")
		},
		"sentinel": func(t *testing.T, group *testkit.RedisGroup) string {
			assert.NoError(t, group.StartSentinels())
			rest := "/" + testkit.RedisMaster + "?sentinel_password=" + url.QueryEscape(testkit.SentinelPassword)
			return dedupOn("rediss+sentinel", group.Sentinels[0], rest, "redis")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := inMemory(t)
			g := w.start(with("idempotency: true") + start(t, w.redisOverTLS()))
			for i := range 40 {
				g.publish("order.created", "{}", "Idempotency-Key", fmt.Sprint(i%20))
			}
			g.awaitDelivered(20)
			assert.Equal(t, "repeats", g.metric(`hopgate_publishes_total{message="order.created",outcome="repeated"}`), "20")
			assert.Equal(t, "the store has failed", strings.Contains(g.log.String(), "the dedup store fails"), false)
		})
	}
}

func TestReloadRenewsTheCertificatesForRedis(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	group := w.redisOverTLS()
	assert.NoError(t, group.StartServer(""))
	w.certify("ours") // from another authority than the server's
	g := w.start(orders + dedupOn("rediss", group.Servers[0], "", "ours"))
	g.publish("order.created", "{}", "Idempotency-Key", "k")
	g.log.await("the dedup store fails.*unknown authority")

	for _, file := range []string{group.TLS.CA, group.TLS.Cert, group.TLS.Key} {
		text, err := os.ReadFile(file)
		assert.NoError(t, err)
		w.write("ours/"+filepath.Base(file), string(text))
	}
	assert.Eventually(t, "the store works", func() bool {
		g.publish("order.created", "{}", "Idempotency-Key", "k")
		return strings.Contains(g.log.String(), "the dedup store works again")
	})
}

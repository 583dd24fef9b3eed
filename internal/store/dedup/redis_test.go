package dedup

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// On a busy machine, the TLS handshakes of many claimants take more than the usual limit.
func init() { redisTimeout = 20 * time.Second }

func openRedis(t *testing.T, address string, tlsConfig func() *tls.Config, window time.Duration) Store {
	t.Helper()
	parsed, err := url.Parse(address)
	assert.NoError(t, err)
	store, err := OpenRedis(*parsed, tlsConfig, window)
	assert.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

// group is Redis servers, and how a store reaches them.
type group struct {
	*testkit.RedisGroup
	scheme    string
	tlsConfig func() *tls.Config
}

// onBothSchemes runs a test with and without TLS. The test starts the group's servers.
func onBothSchemes(t *testing.T, test func(*testing.T, group)) {
	if testing.Short() {
		t.Skip("-short leaves out tests that need Redis")
	}
	t.Parallel()
	for _, scheme := range []string{"redis", "rediss"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			g := group{RedisGroup: &testkit.RedisGroup{Dir: t.TempDir()}, scheme: scheme}
			t.Cleanup(g.Kill)
			if scheme == "rediss" {
				files, err := testkit.WriteCertificates(g.Dir)
				assert.NoError(t, err)
				config, err := files.ClientConfig()
				assert.NoError(t, err)
				g.TLS, g.tlsConfig = &files, func() *tls.Config { return config }
			}
			test(t, g)
		})
	}
}

func (g group) url(kind string, port int, rest string) string {
	return g.scheme + kind + "://:" + url.QueryEscape(testkit.RedisPassword) + "@" + testkit.Loopback(port) + rest
}

func (g group) behaves(t *testing.T, address string) {
	for name, b := range behaviours {
		t.Run(name, func(t *testing.T) { b.test(t, openRedis(t, address, g.tlsConfig, b.window)) })
	}
}

// refuses holds a store's error to a remedy.
func (g group) refuses(t *testing.T, address, remedy string) {
	t.Helper()
	_, err := openRedis(t, address, g.tlsConfig, time.Hour).Claim(t.Context(), spread("refused")...)
	assert.Contains(t, "the error", fmt.Sprint(err), remedy)
	assert.Equal(t, "it shows a password", strings.Contains(fmt.Sprint(err), "hunter2"), false)
}

// spread returns enough entries to reach every node of a cluster.
func spread(name string) (entries []Entry) {
	for i := range 50 {
		entries = append(entries, Entry{Key("gateway", name, fmt.Sprint(i)), fmt.Sprint(i)})
	}
	return entries
}

func TestRedisServerWithAPassword(t *testing.T) {
	onBothSchemes(t, func(t *testing.T, g group) {
		assert.NoError(t, g.StartServer(""))
		address := g.url("", g.Servers[0].Port, "/3")
		g.behaves(t, address)
		g.refuses(t, strings.Replace(address, "hunter2", "hunter22", 1), "WRONGPASS")
		if g.TLS != nil {
			g.tlsConfig = nil
			g.refuses(t, address, "unknown authority")
		}
	})
}

func TestRedisCluster(t *testing.T) {
	onBothSchemes(t, func(t *testing.T, g group) {
		assert.NoError(t, g.StartCluster())
		address := g.url("+cluster", testkit.FreePort(), "?addr="+testkit.Loopback(g.Servers[1].Port)) // the first node is down
		g.behaves(t, address)

		store, entries := openRedis(t, address, g.tlsConfig, time.Hour), spread("batch")
		assert.NoError(t, store.Put(t.Context(), entries[:25]...))
		held, err := store.Claim(t.Context(), entries...)
		assert.NoError(t, err)
		for i, entry := range entries {
			assert.Equal(t, "what "+entry.Key+" held", held[i], map[bool]string{true: entry.Value}[i < 25])
			assert.Equal(t, "what it holds", get(t, store, entry.Key), entry.Value)
		}

		g.refuses(t, g.url("", g.Servers[0].Port, "/0"), "redis+cluster://")
		g.refuses(t, g.url("", g.Servers[0].Port, "/1"), "redis+cluster://")
	})
}

func TestRedisSentinel(t *testing.T) {
	onBothSchemes(t, func(t *testing.T, g group) {
		assert.NoError(t, g.StartSentinels())
		options := url.Values{"addr": {testkit.Loopback(g.Sentinels[1].Port)}, "sentinel_password": {testkit.SentinelPassword}}
		address := g.url("+sentinel", g.Sentinels[0].Port, "/"+testkit.RedisMaster+"/0?"+options.Encode())
		g.behaves(t, address)
		g.refuses(t, strings.Replace(g.url("", g.Sentinels[0].Port, ""), "%40redis", "%40sentinel", 1), "redis+sentinel://")

		store := openRedis(t, address, g.tlsConfig, time.Hour)
		assert.NoError(t, store.Put(t.Context(), Entry{"before", "1"}))
		assert.NoError(t, g.AwaitCopy("before"))
		g.Servers[0].Kill()
		g.Sentinels[0].Kill()
		killed := time.Now()
		assert.Eventually(t, "the replica takes writes", func() bool { return store.Put(t.Context(), Entry{"after", "2"}) == nil })
		t.Log("writes failed for", time.Since(killed))
		assert.Eventually(t, "it answers reads", func() bool { // the client's other pool may repeat a dial error for a second more
			_, err := store.Get(t.Context(), "after")
			return err == nil
		})
		t.Log("reads failed for", time.Since(killed))
		wantValues(t, store, map[string]string{"before": "1", "after": "2"})
	})
}

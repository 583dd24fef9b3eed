package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// serveWithFewFiles is [world.serve] under "ulimit -n 256".
func (w *world) serveWithFewFiles(routes string) *gateway {
	w.t.Helper()
	cmd := w.command("serve", "-c", w.writeRoutes(routes))
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}, cmd.Args...)
	g := w.launchCommand(cmd)
	urls := g.log.await(`"msg":"listening","url":"([^"]+)","admin":"([^"]+)"`)
	g.url, g.admin = urls[1], urls[2]
	return g.ready()
}

// leaveIdle opens 300 connections, which send the text and nothing more.
func leaveIdle(t *testing.T, url, text string) {
	for range 300 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		assert.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, text)
		assert.NoError(t, err)
	}
}

// newCaller shares no connection, and gives up before the gateway's own time-outs would make room.
var newCaller = &http.Client{Timeout: 8 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func callAfresh(t *testing.T, method, url string) int {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}"))
	response, err := newCaller.Do(request)
	assert.NoError(t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestIdleConnectionsLeaveDescriptorsForTheRest(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{
		"silent":          "",
		"half a request":  "POST /publish/order.created HTTP/1.1\r\nHost: loc",
		"after a request": "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			redis, err := testkit.NewRedis()
			assert.NoError(t, err)
			defer redis.Kill()
			g := w.serveWithFewFiles(with("idempotency: true") + "dedup: {store: '" + redis.URL() + "'}")
			leaveIdle(t, g.url, sent)
			leaveIdle(t, g.admin, sent)

			release := w.hook.hang()
			began := time.Now()
			for range 16 { // each needs a connection of its own to the webhook
				assert.Equal(t, "status of a publish", callAfresh(t, http.MethodPost, g.url+"/publish/order.created"), http.StatusAccepted)
				w.hook.next()
			}
			t.Log("16 new callers were served in", time.Since(began))
			release()
			assert.Equal(t, "status of /metrics", callAfresh(t, http.MethodGet, g.admin+"/metrics"), http.StatusOK)

			w.ctl("close_all_connections", "--vhost", w.vhost, "test")
			assert.Eventually(t, "it has connected again", func() bool { return g.metric("hopgate_broker_recoveries_total") == "1" })
			g.stop()
			assert.Equal(t, "it ran out of descriptors", strings.Contains(g.log.String(), "too many open files"), false)
		})
	}
}

func TestMoreBusyCallersThanDescriptorsTakeTurns(t *testing.T) {
	t.Parallel()
	const callers = 300
	g := inMemory(t).serveWithFewFiles(orders)
	ctx, stop := context.WithTimeout(t.Context(), assert.Patience)
	defer stop()
	var served, sentAway atomic.Int32
	inParallel(callers, callers, func(int) { // each keeps its connection busy until all have been served
		caller := &http.Client{Transport: &http.Transport{}}
		defer caller.CloseIdleConnections()
		count := sync.OnceFunc(func() { served.Add(1) })
		for served.Load() < callers && ctx.Err() == nil {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, g.url+"/healthz", nil)
			response, err := caller.Do(request)
			if err != nil {
				continue // on a slow machine, a connection is idle for long enough to be closed
			}
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
			count()
			if response.Close {
				sentAway.Add(1)
			}
		}
	})
	assert.Equal(t, "callers that were served", served.Load(), callers)
	assert.Equal(t, "busy callers were asked to make room", sentAway.Load() > 0, true)
	g.log.await("at its limit of connections")
}

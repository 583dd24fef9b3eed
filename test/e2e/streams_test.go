package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// unread runs a gateway whose standard output and standard error go to a pipe that nobody reads yet.
func (w *world) unread(routes string, args ...string) (*gateway, *os.File) {
	w.t.Helper()
	listen, admin := testkit.Loopback(testkit.FreePort()), testkit.Loopback(testkit.FreePort())
	cmd := w.command(append(args, "-c", w.writeRoutes(routes), "--log-level", "debug", "--listen", listen, "--admin", admin)...)
	reader, writer, err := os.Pipe()
	assert.NoError(w.t, err)
	defer writer.Close()
	w.t.Cleanup(func() { reader.Close() })
	cmd.Stdout, cmd.Stderr = writer, writer
	assert.NoError(w.t, cmd.Start())
	g := &gateway{t: w.t, url: "http://" + listen, admin: "http://" + admin, log: newOutput(w.t), exited: make(chan struct{})}
	g.signal = func(signal os.Signal) { _ = cmd.Process.Signal(signal) }
	g.own(cmd.Wait)
	assert.Eventually(w.t, "the gateway is ready", func() bool { return testkit.Answers(g.url+"/readyz") == nil })
	return g, reader
}

// floodLog publishes until lines are dropped, and returns how many events that took.
func (g *gateway) floodLog() (count int) {
	g.t.Helper()
	assert.Eventually(g.t, "lines are dropped", func() bool {
		count += len(g.fill(500, numbered))
		return g.metric("hopgate_log_dropped_total") != "0"
	})
	return count
}

func (g *gateway) awaitDelivered(count int) {
	g.t.Helper()
	assert.Eventually(g.t, fmt.Sprint(count, " are delivered"), func() bool {
		return g.metric(`hopgate_deliveries_total{outcome="delivered",subscription="billing"}`) == fmt.Sprint(count)
	})
}

func TestMessagesFlowWhileNobodyReadsTheLog(t *testing.T) {
	t.Parallel()
	g, reader := inMemory(t).unread(orders, "serve")
	g.awaitDelivered(g.floodLog())
	dropped := g.metric("hopgate_log_dropped_total")

	go func() { _, _ = io.Copy(g.log, reader) }()
	assert.Equal(t, "lines in the notice", g.log.await(`dropped lines.*"lines":(\d+)`)[1], dropped)
	g.stop()
	g.log.await(`"draining"`)
}

func TestShutdownWaitsForNoReader(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.vars["OTEL_TRACES_EXPORTER"], w.vars["OTEL_METRICS_EXPORTER"] = "console", "console"
	g, _ := w.unread(orders, "serve")
	g.awaitDelivered(len(g.fill(1000, numbered)))
	g.stop()
}

func TestAClosedLogPipeDoesNotEndTheGateway(t *testing.T) {
	t.Parallel()
	g, reader := inMemory(t).unread(orders, "serve")
	reader.Close()
	g.awaitDelivered(g.floodLog())
	g.stop()
}

func TestDevDeliversWhileNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	g, _ := inMemory(t).unread(strings.Replace(orders, "${HOOK}", "http://127.0.0.1:9000", 1), "dev", "--receiver", "127.0.0.1:0")
	g.awaitDelivered(len(g.fill(100, func(int) string { return `"` + strings.Repeat("x", 4000) + `"` })))
	assert.Equal(t, "status of /healthz", g.get("/healthz").status, http.StatusOK)
	g.signal(syscall.SIGINT)
	assert.NoError(t, g.wait())
}

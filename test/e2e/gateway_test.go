package e2e

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/hopgate/hopgate/internal/app"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/telemetry"
	"github.com/hopgate/hopgate/test/assert"
)

// gateway is one running replica.
type gateway struct {
	t          *testing.T
	url, admin string
	routes     string // its file
	log        *output
	signal     func(os.Signal)
	exited     chan struct{}
	err        error // once exited
}

// start runs a gateway in this process, and waits until it is ready.
func (w *world) start(routes string) *gateway {
	w.t.Helper()
	return w.begin(routes).ready()
}

// begin runs a gateway in this process, and does not wait.
func (w *world) begin(routes string) *gateway { return w.launch(routes, noop.NewTracerProvider()) }

func (w *world) launch(routes string, traces trace.TracerProvider) *gateway {
	w.t.Helper()
	path := w.writeRoutes(routes)
	watcher := config.NewWatcher(config.Options{Environ: w.environ()}, func(options config.Options) (*model.Routes, error) { return config.Load(path, options) })
	loaded, err := watcher.Load()
	assert.NoError(w.t, err)
	loaded.Server.MaxHold = cmp.Or(w.maxHold, loaded.Server.MaxHold)
	g := &gateway{t: w.t, log: newOutput(w.t), exited: make(chan struct{})}
	log := slog.New(slog.NewJSONHandler(g.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	measured, err := telemetry.Start(w.t.Context(), "gateway", log)
	assert.NoError(w.t, err)
	measured.Traces = traces
	instance, err := app.New(loaded, app.Options{Log: log, Telemetry: measured, Watcher: watcher})
	assert.NoError(w.t, err)
	if loaded.Broker.InMemory() {
		w.memory = instance.Broker
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.t.Context()))
	g.routes, g.url, g.admin, g.signal = path, instance.URL, instance.AdminURL, func(os.Signal) { cancel() }
	g.own(func() error { return instance.Run(ctx) })
	return g
}

// serve runs the built binary, and waits until it listens.
func (w *world) serve(routes string) *gateway {
	w.t.Helper()
	path := w.writeRoutes(routes)
	g := w.exec("serve", "-c", path)
	urls := g.log.await(`"msg":"listening","url":"([^"]+)","admin":"([^"]+)"`)
	g.routes, g.url, g.admin = path, urls[1], urls[2]
	return g
}

func (w *world) command(args ...string) *exec.Cmd {
	skipIfShort(w.t, "the built binary")
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = w.dir, append(w.environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

func (w *world) exec(args ...string) *gateway { return w.launchCommand(w.command(args...)) }

func (w *world) launchCommand(cmd *exec.Cmd) *gateway {
	w.t.Helper()
	g := &gateway{t: w.t, log: newOutput(w.t), exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = g.log, g.log
	assert.NoError(w.t, cmd.Start())
	g.signal = func(signal os.Signal) { _ = cmd.Process.Signal(signal) } // it may have exited
	g.own(cmd.Wait)
	return g
}

func (g *gateway) own(wait func() error) {
	go func() {
		g.err = wait()
		close(g.exited)
	}()
	g.t.Cleanup(func() {
		g.kill()
		if strings.Contains(g.log.String(), "DATA RACE") {
			g.t.Error("the gateway has a data race")
		}
	})
}

func (g *gateway) wait() error {
	g.t.Helper()
	assert.Receive(g.t, "the gateway to exit", g.exited)
	return g.err
}

// stop asks for a shutdown, which must end well.
func (g *gateway) stop() {
	g.t.Helper()
	g.signal(syscall.SIGTERM)
	assert.NoError(g.t, g.wait())
}

func (g *gateway) kill() {
	g.signal(os.Kill)
	assert.Receive(g.t, "the gateway to exit", g.exited)
}

func (g *gateway) ready() *gateway {
	g.t.Helper()
	assert.Eventually(g.t, "the gateway is ready", func() bool { return g.get("/readyz?all").status == http.StatusOK })
	return g
}

func (g *gateway) takesPublishes() *gateway {
	g.t.Helper()
	assert.Eventually(g.t, "the gateway takes publishes", func() bool { return g.get("/readyz").status == http.StatusOK })
	return g
}

// unready waits until the gateway gives this reason for not being ready.
func (g *gateway) unready(reason string) {
	g.t.Helper()
	assert.Eventually(g.t, "the gateway is unready with "+reason, func() bool { return strings.Contains(g.get("/readyz?all").Detail, reason) })
}

// output is what a gateway printed. A failed test shows its end, without the debug lines.
type output struct {
	t       *testing.T
	mu      sync.Mutex
	text    strings.Builder
	changed chan struct{}
}

func newOutput(t *testing.T) *output {
	o := &output{t: t, changed: make(chan struct{})}
	t.Cleanup(func() {
		if t.Failed() {
			text := regexp.MustCompile(`.*"level":"DEBUG".*\n`).ReplaceAllString(o.String(), "")
			_, _ = io.WriteString(t.Output(), text[max(len(text)-4000, 0):])
		}
	})
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.changed)
	o.changed = make(chan struct{})
	return o.text.Write(p)
}

func (o *output) snapshot() (string, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String(), o.changed
}

func (o *output) String() string {
	text, _ := o.snapshot()
	return text
}

// await returns the first match of a pattern, once there is one.
func (o *output) await(pattern string) []string {
	o.t.Helper()
	expression := regexp.MustCompile(pattern)
	for deadline := time.After(assert.Patience); ; {
		text, changed := o.snapshot()
		if match := expression.FindStringSubmatch(text); match != nil {
			return match
		}
		select {
		case <-changed:
		case <-deadline:
			o.t.Fatalf("gave up waiting for %s in the output", pattern)
		}
	}
}

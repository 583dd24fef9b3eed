package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// gateway is how the routes differ from the default settings. The strings go into the file.
type gateway struct {
	top, domain, encryption, message, added, subscription, queue string
	concurrency                                                  int
}

const (
	unusedWebhook      = "http://unused.invalid"
	defaultConcurrency = 16 // the gateway's own
)

func (g gateway) write(t *trial, webhook string) error {
	routes := fmt.Appendf(nil, "%s\nencryption:\n  orders: {%s}\nmessages:\n%s", g.top, cmp.Or(g.domain, `keys: {k1: "${KEY}"}`), g.added)
	for n := range t.kinds {
		routes = fmt.Appendf(routes, "  order%d: {%s, exchange: \"${QUEUE}\", %s}\n", n, cmp.Or(g.encryption, "encryption: orders"), g.message)
	}
	if webhook != "" {
		routes = append(routes, "subscriptions:\n"...)
		for n := range t.kinds {
			routes = fmt.Appendf(routes, `  s%[1]d: {messages: order%[1]d, queue: {name: "%s-%[1]d", %[3]s}, url: %q, secret: "${SECRET}", concurrency: %d, %s}`+"\n",
				n, t.queue, g.queue, webhook, cmp.Or(g.concurrency, inFlight), g.subscription)
		}
	}
	return os.WriteFile(t.path("routes.yaml"), routes, 0o600)
}

func (g gateway) filler() gateway { return g }

func (g gateway) declare(t *trial) error {
	if err := g.write(t, unusedWebhook); err != nil {
		return err
	}
	_, err := t.runCommand("topology", "apply")
	return err
}

func (g gateway) command(t *trial, webhook string) (*exec.Cmd, string, error) {
	cmd := exec.Command(t.gateway, "serve", "-c", t.path("routes.yaml"), "--listen", t.address, "--admin", t.admin, "--log-level", "error")
	return cmd, "/readyz", g.write(t, webhook)
}

// cost is what a whole run of a command took.
type cost struct {
	elapsed, cpu time.Duration
	peakKiB      int
}

func (t *trial) runCommand(args ...string) (cost, error) { return t.runCommandInto(nil, args...) }

// runCommandInto samples the memory, since nothing is left of it in /proc afterwards.
func (t *trial) runCommandInto(output io.Writer, args ...string) (c cost, err error) {
	cmd := exec.Command(t.gateway, append(args, "-c", t.path("routes.yaml"))...)
	cmd.Env, cmd.Stdout, cmd.Stderr = t.env, output, os.Stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return c, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			c.elapsed, c.cpu = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			return c, err
		case <-time.After(20 * time.Millisecond):
			_, peakKiB, _ := usage(cmd.Process.Pid) // it may just have exited
			c.peakKiB = max(c.peakKiB, peakKiB)
		}
	}
}

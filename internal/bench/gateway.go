package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/keygen"
	"github.com/hopgate/hopgate/internal/testkit"
)

// setup is how a scenario differs from the default settings. The strings go into its routes.
type setup struct {
	top, domain, message, subscription string
	batch                              int           // messages in one request
	delay                              time.Duration // of the webhook
}

const (
	publisherRoutes = `
%s
encryption:
  orders: {%s}
messages:
  order: {encryption: orders, exchange: "${QUEUE}", %s}
`
	subscriberRoutes = `
subscriptions:
  bench: {messages: order, queue: {name: "${QUEUE}"}, url: %q, secret: "${SECRET}", concurrency: %d, %s}
`
)

func (s setup) run(b *bench, queue string) (in, out result, err error) {
	hook := newSink(b.messages, s.delay)
	defer hook.Close()
	_, private := keygen.Sealed()
	b.env = []string{"QUEUE=" + queue, "KEY=" + keygen.Symmetric(), "PRIVATE_KEY=" + private, "SECRET=" + keygen.Webhook(), "REDIS=" + b.redis.URL()}
	publisher := fmt.Sprintf(publisherRoutes, s.top, cmp.Or(s.domain, `keys: {k1: "${KEY}"}`), s.message)
	subscriber := publisher + fmt.Sprintf(subscriberRoutes, hook.URL, inFlight, s.subscription)

	declare := func(string) error { return nil }
	if _, err = b.withGateway(subscriber, declare); err != nil {
		return in, out, err
	}
	in, err = b.withGateway(publisher, func(address string) error { return b.post(address, s.batch) })
	if err != nil {
		return in, out, err
	}
	out, err = b.withGateway(subscriber, func(string) error { return hook.await() })
	return in, out, err
}

// withGateway measures work on a gateway that does nothing else.
func (b *bench) withGateway(routes string, work func(address string) error) (r result, err error) {
	path, address := filepath.Join(b.dir, "routes.yaml"), testkit.Loopback(testkit.FreePort())
	if err := os.WriteFile(path, []byte(routes), 0o600); err != nil {
		return r, err
	}
	gateway := exec.Command(b.binary, "serve", "-c", path, "--listen", address, "--admin", b.admin, "--log-level", "error")
	gateway.Env, gateway.Stderr = slices.Concat(os.Environ(), []string{"GATEWAY_BROKER_URL=" + b.node.URL()}, b.env), os.Stderr
	if err := gateway.Start(); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, gateway.Process.Signal(os.Interrupt), gateway.Wait()) }()
	if err := awaitReady(address); err != nil {
		return r, err
	}
	return measure(gateway.Process.Pid, b.messages, func() error { return work(address) })
}

func awaitReady(address string) error {
	return poll(func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func poll(done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the gateway is stuck")
		}
	}
	return nil
}

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/hopgate/hopgate/internal/keygen"
	"github.com/hopgate/hopgate/internal/testkit"
)

const outboxFile = `outbox: {path: "${QUEUE}.outbox", max_size: 8GiB}`

// outbox measures filling it without a broker in the first columns, and draining it in the second.
func (b *bench) outbox(queue string) (fill, drain result, err error) {
	b.env = []string{"QUEUE=" + queue, "KEY=" + keygen.Symmetric(), "SECRET=" + keygen.Webhook(), "GATEWAY_BROKER_URL=amqp://" + testkit.Loopback(testkit.FreePort())}
	routes := fmt.Sprintf(publisherRoutes+subscriberRoutes, outboxFile, `keys: {k1: "${KEY}"}`, "outbox: true", "http://unused.invalid", inFlight, "paused: true")
	fill, err = b.withGateway(routes, func(address string) error {
		err := b.post(address, 0)
		fmt.Fprintf(os.Stderr, "%.0f MiB spooled, with %.0f MiB of heap in use\n", b.metric("hopgate_outbox_bytes")/(1<<20), b.metric("go_memstats_heap_inuse_bytes")/(1<<20))
		return err
	})
	if err != nil {
		return fill, drain, err
	}
	b.env = b.env[:3]
	if _, err = b.command(filepath.Join(b.dir, "routes.yaml"), "topology", "apply", "--broker", b.node.URL()); err != nil {
		return fill, drain, err
	}
	drain, err = b.withGateway(routes, func(string) error {
		return poll(func() bool { return b.metric("hopgate_outbox_messages") == 0 })
	})
	return fill, drain, err
}

// metric reads one from the running gateway, or gives -1.
func (b *bench) metric(name string) (value float64) {
	response, err := http.Get("http://" + b.admin + "/metrics")
	if err != nil {
		return -1
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if _, err := fmt.Sscanf(lines.Text(), name+" %g", &value); err == nil {
			return value
		}
	}
	return -1
}

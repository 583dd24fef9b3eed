package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// bento does as little as it can: no routing, no headers, no metrics and no logs.
type bento struct {
	maxInFlight int
	prefetch    int // 0 for singlePrefetch
	batch       int // messages in a call; 0 for no batching
}

const (
	bentoSettings = `
http: {address: %q}
logger: {level: ERROR}
metrics: {none: {}}
`
	// The stream's name and this path make up the gateway's route.
	bentoPublish = `
input:
  http_server: {path: /order0, timeout: 15s}
output:
  amqp_0_9: {urls: [%q], exchange: "", key: %q, persistent: true, max_in_flight: %d, metadata: {exclude_prefixes: [""]}}
`
	bentoDeliver = `
input:
  amqp_0_9: {urls: [%q], queue: %q, prefetch_count: %d}
output:
  http_client: {url: %q, verb: POST, max_in_flight: %d, headers: {Content-Type: application/json}, %s}
`
	// Lines are the cheapest of its formats, since it parses each member of a JSON array.
	bentoBatching = `batching: {count: %d, period: 200ms, processors: [{archive: {format: lines}}]}`
)

func (bento) declare(t *trial) error { return gateway{}.declare(t) }

func (bento) filler() gateway {
	return gateway{encryption: "encryption: plaintext, encryption_reason: Bento reads no frames"}
}

func (b bento) command(t *trial, webhook string) (*exec.Cmd, string, error) {
	var err error
	write := func(name, format string, args ...any) string {
		err = errors.Join(err, os.WriteFile(t.path(name), fmt.Appendf(nil, format, args...), 0o600))
		return t.path(name)
	}
	queue := t.queue + "-0"
	args := []string{"-c", write("bento.yaml", bentoSettings, t.address), "streams", write("publish.yaml", bentoPublish, t.node.URL(), queue, b.maxInFlight)}
	if webhook != "" {
		batching := ""
		if b.batch > 0 {
			batching = fmt.Sprintf(bentoBatching, b.batch)
		}
		args = append(args, write("deliver.yaml", bentoDeliver, t.node.URL(), queue, cmp.Or(b.prefetch, singlePrefetch), webhook, b.maxInFlight, batching))
	}
	return exec.Command(t.bento, args...), "/ready", err
}

package main

import (
	"strings"
	"time"
)

type scenario struct {
	name string
	run  func(*trial) error
	workload
}

// workload is how a scenario differs from single 1 KiB messages of one kind, 64 at a time.
type workload struct {
	messages, size, connections int
	batch                       int           // messages in one request
	kinds                       int           // of message, each with a subscription
	delay                       time.Duration // of the webhook
	protocol                    string        // that the webhook speaks over TLS; "" for plain HTTP/1.1
}

const (
	overHTTP1 = "http/1.1"
	overHTTP2 = "h2"
)

const (
	fileStore  = `dedup: {store: "file:${QUEUE}.db"}`
	redisStore = `dedup: {store: "${REDIS}"}`
	outboxFile = `outbox: {path: "${QUEUE}.outbox", max_size: 8GiB}`
	keyed      = "id: body.order_id"
	once       = "idempotency: true"
	// The keys of a result are sorted, and the sink needs order_id first.
	smallTransform = `transform: '{order_id, text: "Order \(.order_id) from \(.customer)"}'`
)

// These are the gateway's default prefetches at the usual concurrency, without and with batch. With
// batch it starts at the smaller, and takes the larger once the bodies have been small for 10 s,
// or at once if the message's max_size is small.
const (
	singlePrefetch = 4 * inFlight
	batchPrefetch  = (inFlight + 1) * 100
)

var (
	batches  = workload{batch: 100, connections: 8}
	backlog  = workload{batch: 100, connections: 8, messages: 100_000}
	https1   = workload{batch: 100, connections: 8, protocol: overHTTP1}
	https2   = workload{batch: 100, connections: 8, protocol: overHTTP2}
	slowHook = workload{batch: 100, connections: 8, delay: 20 * time.Millisecond}
)

var scenarios = []scenario{
	{"peers/gateway", throughput(gateway{}), workload{}},
	{"peers/bento-64", throughput(bento{maxInFlight: 64}), workload{}},
	{"peers/bento-2", throughput(bento{maxInFlight: 2}), workload{}},
	{"peers/bare", bare{singlePrefetch}.run, workload{}},
	{"peers/gateway-batches", throughput(gateway{}), batches},
	{"peers/bare-batches", bare{singlePrefetch}.run, batches},
	{"peers/gateway-paced", latency(gateway{}), workload{messages: 15 * pace}},
	{"peers/bento-64-paced", latency(bento{maxInFlight: 64}), workload{messages: 15 * pace}},
	{"peers/bento-2-paced", latency(bento{maxInFlight: 2}), workload{messages: 15 * pace}},

	{"batched/gateway", deliveries(gateway{subscription: "batch: {format: jsonl}"}), backlog},
	{"batched/gateway-wide", deliveries(gateway{message: "max_size: 16KiB", subscription: "batch: {format: jsonl}"}), backlog},
	{"batched/bento-64", deliveries(bento{maxInFlight: 64, prefetch: batchPrefetch, batch: 100}), backlog},
	{"batched/bento-2", deliveries(bento{maxInFlight: 2, prefetch: batchPrefetch, batch: 100}), backlog},

	{"https/1-gateway", deliveries(gateway{}), https1},
	{"https/1-bento-2", deliveries(bento{maxInFlight: 2}), https1}, // at 64 it makes a handshake for most calls
	{"https/2-gateway", deliveries(gateway{}), https2},
	{"https/2-bento-64", deliveries(bento{maxInFlight: 64}), https2},

	{"features/none", throughput(gateway{}), workload{}},
	{"features/token", withToken, workload{}},
	{"features/jwt", withJWTs(inFlight), workload{}},
	{"features/fresh-jwt", withJWTs(20_000), workload{messages: 20_000}},
	{"features/external", fromExternalQueue, workload{}},
	{"features/transform", throughput(gateway{subscription: smallTransform}), workload{}},
	{"features/batch", throughput(gateway{subscription: "batch: {}"}), workload{}},
	{"features/batch-wide", throughput(gateway{message: "max_size: 16KiB", subscription: "batch: {}"}), workload{}},
	{"features/bare-consumer-256", bare{singlePrefetch}.run, workload{}},
	{"features/bare-consumer-6500", bare{batchPrefetch}.run, workload{}},
	{"features/slow-hook", throughput(gateway{}), slowHook},
	{"features/slow-ordered", throughput(gateway{subscription: "order_by: body.customer"}), slowHook},
	{"features/sealed", throughput(gateway{domain: `mode: sealed, recipient: bench, private_keys: {k1: "${PRIVATE_KEY}"}`}), workload{}},
	{"features/file-keyed", throughput(gateway{top: fileStore, message: keyed, subscription: once}), workload{}},
	{"features/redis-keyed", throughput(gateway{top: redisStore, message: keyed, subscription: once}), workload{}},
	{"features/outbox", fillAndDrain, workload{}},
	{"features/dead-letters", listAndReplay, batches},

	{"history/off-single", throughput(gateway{}), workload{}},
	{"history/on-single", throughput(withHistory), workload{}},
	{"history/off-batches", throughput(gateway{subscription: "batch: {}"}), batches},
	{"history/on-batches", throughput(gateway{top: withHistory.top, subscription: "batch: {}"}), batches},
	{"history/trace", traceAmongAll, workload{batch: 100, connections: 8, size: 400, messages: 1_000_000}},

	{"delay/lateness", lateness, workload{messages: 10_000}},
	{"delay/rate-plain", publishDelayed(0), workload{}},
	{"delay/rate-delayed", publishDelayed(longDelay), workload{}},
	{"delay/waiting", manyWaiting, workload{batch: 100, connections: 8, size: 200, messages: 1_000_000}},

	{"replay/paused", replayPaused, backlog},
	{"replay/delivering", replayDelivering, backlog},
	{"replay/tail", replayTail, backlog},

	{"scale/usual", throughput(gateway{}), workload{}},
	{"scale/10KiB", throughput(gateway{}), workload{size: 10 << 10}},
	{"scale/1MiB", throughput(gateway{subscription: "prefetch: 64"}), workload{size: 1 << 20, messages: 1500}},
	{"scale/640-connections", throughput(gateway{}), workload{connections: 640}},
	{"scale/million", throughput(gateway{}), workload{batch: 100, connections: 8, messages: 1_000_000}},

	{"limits/stampede", stampede, workload{size: 15 << 20, connections: 500, messages: 500}},
	{"limits/outage-1MiB", outage, workload{size: 1 << 20, kinds: 20, connections: 16, messages: 1600}},
	{"limits/outage-15MiB", outage, workload{size: 15 << 20, kinds: 4, connections: 2, messages: 120}},

	{"subscriptions/100", manySubscriptions, workload{kinds: 100}},
	{"subscriptions/1000", manySubscriptions, workload{kinds: 1000}},
}

func isBento(scenario string) bool { return strings.Contains(scenario, "bento") }

package main

import "time"

// scenario fills a queue of its own and then empties it, and measures each half.
type scenario struct {
	name string
	run  func(b *bench, queue string) (in, out result, err error)
}

const (
	fileStore  = `dedup: {store: "file:${QUEUE}.db"}`
	redisStore = `dedup: {store: "${REDIS}"}`
	keyed      = "id: body.order_id"
	once       = "idempotency: true"
)

var scenarios = []scenario{
	{"bare-amqp", (*bench).bare},
	{"gateway", setup{}.run},
	{"batches", setup{batch: 100}.run},
	{"slow-hook", setup{batch: 100, delay: 20 * time.Millisecond}.run},
	{"slow-ordered", setup{batch: 100, delay: 20 * time.Millisecond, subscription: "order_by: body.customer"}.run},
	{"sealed", setup{domain: `mode: sealed, recipient: bench, private_keys: {k1: "${PRIVATE_KEY}"}`}.run},
	{"file-store", setup{top: fileStore, subscription: once}.run},
	{"file-keyed", setup{top: fileStore, message: keyed, subscription: once}.run},
	{"redis-keyed", setup{top: redisStore, message: keyed, subscription: once}.run},
	{"outbox-unused", setup{top: outboxFile, message: "outbox: true"}.run},
	{"fill-drain", (*bench).outbox},
	{"list-replay", (*bench).deadLetters},
}

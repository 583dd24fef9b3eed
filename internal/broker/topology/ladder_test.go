package topology

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

// descend follows a message through the bindings as a broker would, on a clock of its own.
func descend(t *testing.T, l Ladder, wait time.Duration) (waited time.Duration) {
	exchange, key := l.Address(wait)
	links := l.Links()
	rungs, visited := map[string]Queue{}, map[string]bool{}
	for _, q := range l.Queues() {
		rungs[q.Name], links = q, append(links, Link{Binding: Binding{Exchange: q.Exchange, Key: "#"}, To: q.Name})
	}
	for exchange != l.End().Exchange {
		ways := slices.DeleteFunc(slices.Clone(links), func(link Link) bool { return link.Exchange != exchange || !link.Takes(Topic, key, nil) })
		if len(ways) != 1 || visited[exchange] {
			t.Fatalf("key %s has %d ways out of %s, and has been there: %t", key, len(ways), exchange, visited[exchange])
		}
		visited[exchange], exchange = true, ways[0].To
		if !ways[0].ToExchange {
			rung := rungs[ways[0].To]
			waited += time.Duration(rung.Arguments()[ArgDelay].(int64)) * time.Millisecond
			exchange = rung.DeadLetterExchange
		}
	}
	return waited
}

func TestEveryWaitEndsWithinAStepAfterItsTime(t *testing.T) {
	const day = 24 * time.Hour
	ladder, random := DelayLadder("shop"), rand.New(rand.NewPCG(1, 7))
	waits := []time.Duration{-time.Hour, 0, 1, 30 * day, 365 * day, 1 << 31 * time.Millisecond, 1 << 32 * time.Millisecond}
	for n := range ladder.Rungs {
		edge := ladder.Step << n
		waits = append(waits, edge-1, edge, edge+1, time.Duration(random.Int64N(int64(edge))), time.Duration(random.Int64N(int64(365*day))))
	}
	for _, wait := range waits {
		_, key := ladder.Address(wait)
		waited := descend(t, ladder, wait)
		if waited < wait || waited > max(wait, 0)+ladder.Step || waited != ladder.Wait(key) {
			t.Errorf("a wait of %s has key %s, which takes %s and is said to take %s", wait, key, waited, ladder.Wait(key))
		}
	}
	overdue := OverdueLadder("shop")
	assert.Equal(t, "an overdue message's wait", descend(t, overdue, overdue.Step), 10*time.Second)
}

// Brokers store these, and messages wait in them for up to a year.
func TestLadderAndRetentionAsStored(t *testing.T) {
	ladder := DelayLadder("shop")
	top := ladder.Queues()[0]
	assert.Equal(t, "names", top.Name+" "+ladder.End().Name+" "+OverdueLadder("shop").Rung(0).Name, "hopgate.shop.delay.16777216000 hopgate.shop.delay.due hopgate.shop.overdue.10000")
	assert.DeepEqual(t, "a rung", top.Arguments(), map[string]any{
		"x-queue-type": "quorum", "x-message-ttl": int64(16_777_216_000), "x-delivery-limit": int64(1_000_000_000),
		"x-dead-letter-exchange": "hopgate.shop.delay.8388608000.sort", "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
	})
	exchange, key := ladder.Address(1500 * time.Millisecond)
	assert.Equal(t, "the address of 1.5 s", exchange+" "+key, "hopgate.shop.delay.1000 0.1.1")

	stream := (&Retention{Stream: RetainedStream("shop", "orders"), MaxAge: time.Hour}).Queue()
	assert.Equal(t, "a stream", stream.Name, "hopgate.shop.retained.orders")
	assert.DeepEqual(t, "its arguments", stream.Arguments(), map[string]any{"x-queue-type": "stream", "x-max-age": "3600s", "x-stream-max-segment-size-bytes": int64(32 << 20)})
}

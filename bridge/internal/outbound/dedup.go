package outbound

import (
	"context"
	"strconv"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/keyqueue"
	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/store/dedup"
	"github.com/hopgate/hopgate/internal/wire"
)

// deduplicator keeps a subscription with idempotency from delivering a message twice.
type deduplicator struct {
	parts     *Parts
	replicaID string
	queues    *keyqueue.Queues // by dedup key
}

// skipDuplicate stops a message that the webhook has taken before. A second copy
// first waits for the outcome of the first. If the store fails, the message is delivered.
func (dd *deduplicator) skipDuplicate(ctx context.Context, d *delivery) result {
	if !d.settings.Idempotency {
		return proceed
	}
	d.dedupKey = dd.key(d)
	d.dedupTurn = dd.queues.Join(d.dedupKey)
	if err := d.dedupTurn.Wait(d.intake); err != nil {
		return handBack
	}
	replayed := d.decoded.Headers[wire.HeaderReplayedAt] != nil // an operator has asked for this call
	mark, err := dd.parts.Store.Get(ctx, d.dedupKey)
	if err == nil && !replayed && isDuplicate(mark, d.decoded.Timestamp, dd.parts.Dedup.Window) {
		return duplicate
	}
	return proceed
}

// markDelivered tells the store of a delivery, before it is acknowledged.
func (dd *deduplicator) markDelivered(ctx context.Context, d *delivery) result {
	if !d.settings.Idempotency {
		return proceed
	}
	mark := dedup.Entry{Key: d.dedupKey, Value: strconv.FormatInt(d.decoded.Timestamp.Unix(), 10)}
	for began, waits := time.Now(), 0; ; waits++ {
		err := dd.parts.Store.Put(context.WithoutCancel(ctx), mark)
		switch {
		case err == nil:
			return proceed
		case dd.parts.Dedup.OnFailure == model.AckUnmarked:
			dd.parts.Emit(ctx, event.Unmarked{Subscription: d.settings.Name, ID: d.ID})
			return proceed
		case time.Since(began) >= markPatience:
			return markFailed
		}
		if err := backoff.Sleep(ctx, markBackoff.Delay(waits)); err != nil {
			return handBack
		}
	}
}

// markPatience outlasts a failover of the store.
const markPatience = 30 * time.Second

var markBackoff = backoff.Doubling{First: 100 * time.Millisecond, Max: 2 * time.Second}

func (dd *deduplicator) key(d *delivery) string {
	scope := d.settings.Topology.Queue
	if d.settings.Topology.Broadcast {
		scope += ":" + dd.replicaID // no replica may hide a message from another
	}
	// The name is in the key because other programs may give one id to several kinds of message.
	return dedup.Key(string(dd.parts.Service), "delivered", scope, string(d.decoded.message.Name), d.decoded.webhookID())
}

// isDuplicate compares a message with the mark on its id, which says when the marked
// one was published. Its delivery may have come much later, and a publisher that
// uses a key again after the window means a new message.
func isDuplicate(mark string, published time.Time, window time.Duration) bool {
	marked, err := strconv.ParseInt(mark, 10, 64)
	return err == nil && time.Unix(published.Unix(), 0).Sub(time.Unix(marked, 0)).Abs() < window.Truncate(time.Second)
}

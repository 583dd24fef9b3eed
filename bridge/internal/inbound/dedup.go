package inbound

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hopgate/hopgate/bridge/internal/keyqueue"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/store/dedup"
)

// deduplicator answers a repeated post with the receipt of the first.
type deduplicator struct {
	service model.Name
	store   dedup.Store // nil for none
	emit    event.Listener
	posts   keyqueue.Queues // by the first id that a repeat would have too
}

// repeatKey says whether, and how, a repeat of an event can be recognised.
type repeatKey struct {
	stable      bool   // a repeat gets the same id
	fingerprint string // which a repeat must match, or ""
}

// fingerprint covers what a webhook would get, and where. It is keyed, so that
// whoever reads the store cannot test a guess at the body.
func fingerprint(key string, post Post, routingKey string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	for _, name := range model.CarriedOf(post.Message, post.Header) {
		if values := post.Header.Values(name); values != nil {
			fmt.Fprintf(mac, "%s: %q\n", name, values)
		}
	}
	if properties := post.Message.AMQP; properties != nil {
		for name, value := range model.Sorted(properties.Headers) {
			if value.Ref != nil && value.Ref.Header() != "" {
				fmt.Fprintf(mac, "%s: %q\n", name, post.Header.Get(value.Ref.Header()))
			}
		}
	}
	fmt.Fprintf(mac, "%q\n", routingKey)
	mac.Write(body)
	return base64.RawStdEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// claimed stands in the store for an outcome, until the broker has confirmed.
const claimed event.Outcome = "claimed"

// isPublished reports whether a repeat of an event with this outcome needs no publishing.
// One that no queue took does, since it may find a new binding.
func isPublished(outcome event.Outcome) bool {
	return outcome == event.Routed || outcome == event.Spooled || outcome == event.Delayed
}

// reachesQueue reports whether a published event is sure of a subscriber. The outbox and the ladder answer
// before its exchange does, and an alternate exchange or a stream takes every event, so there the routes must say.
func reachesQueue(message *model.Message, d *draft) bool {
	switch d.receipt.Fate {
	case event.Routed:
		return !message.HidesReturns() || message.IsBound(&d.Message)
	case event.Spooled, event.Delayed:
		return message.Mandatory || message.IsBound(&d.Message)
	default:
		return false
	}
}

// entry holds the outcome, then "@" and the time in Unix milliseconds if the event is delayed, then a space and the fingerprint.
func (dd *deduplicator) entry(d *draft, outcome event.Outcome) dedup.Entry {
	value := string(outcome)
	if at := d.receipt.DeliverAt; !at.IsZero() {
		value += "@" + strconv.FormatInt(at.UnixMilli(), 10)
	}
	return dedup.Entry{Key: dedup.Key(string(dd.service), "published", d.ID), Value: value + " " + d.key.fingerprint}
}

// readEntry undoes entry.
func readEntry(id, value string) (earlier Receipt, fingerprint string) {
	value, fingerprint, _ = strings.Cut(value, " ")
	outcome, at, _ := strings.Cut(value, "@")
	earlier = Receipt{ID: id, Fate: event.Outcome(outcome)}
	if milliseconds, err := strconv.ParseInt(at, 10, 64); err == nil {
		earlier.DeliverAt = time.UnixMilli(milliseconds).UTC()
	}
	return earlier, fingerprint
}

// claim is a post's hold on its ids, from before its publish until the store knows the outcome.
type claim struct {
	dedup   *deduplicator
	message *model.Message
	fresh   []*draft       // those that have not been published before
	turn    *keyqueue.Turn // nil where repeats are not looked for
	stored  bool           // the store took the claim
}

// claim gives repeats their earlier receipts. If the store fails, all count as
// fresh. The claim must be released, also after an error.
//
// A key is claimed before its first publish. Otherwise two bodies could go out
// under one id, and a subscription would drop the second as a duplicate.
func (dd *deduplicator) claim(ctx context.Context, post Post, drafts []*draft) (claim, error) {
	message := post.Message
	c := claim{dedup: dd, message: message, fresh: drafts}
	first := slices.IndexFunc(drafts, func(d *draft) bool { return d.key.stable }) // a provider may give only some an id
	if dd.store == nil || first < 0 || !message.Confirm {
		return c, nil
	}
	// A repeat that overlaps the first post waits for its outcome. If the wait times out, it
	// must still be checked, since an outbox would take it.
	c.turn = dd.posts.Join(drafts[first].ID)
	_ = c.turn.Wait(ctx)

	earlier, stored := dd.claimInStore(ctx, message, drafts)
	if !stored {
		return c, nil
	}
	c.stored = true
	var err error
	if c.fresh, err = answerRepeats(drafts, earlier); err != nil {
		dd.emit(ctx, event.Publish{Message: message.Name, Outcome: event.Invalid})
		return c, err
	}
	for _, d := range drafts {
		if isPublished(d.receipt.Fate) {
			dd.emit(ctx, post.event(&d.Message, Receipt{Fate: event.Repeated}, nil))
		}
	}
	return c, nil
}

// claimInStore returns what the store held for each draft. The store logs its own failures.
func (dd *deduplicator) claimInStore(ctx context.Context, message *model.Message, drafts []*draft) (earlier []string, ok bool) {
	entries := make([]dedup.Entry, len(drafts))
	for i, d := range drafts {
		entries[i] = dd.entry(d, claimed)
	}
	// A store that hangs leaves time to publish. A post that is out of time is not the store's failure.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), message.Timeout/2)
	defer cancel()
	earlier, err := dd.store.Claim(ctx, entries...)
	return earlier, err == nil
}

// answerRepeats goes by what the store held for each draft, and returns those still to publish.
func answerRepeats(drafts []*draft, earlier []string) (fresh []*draft, err error) {
	for i, d := range drafts {
		receipt, earlierFingerprint := readEntry(d.ID, earlier[i])
		switch {
		case earlierFingerprint != "" && d.key.fingerprint != "" && earlierFingerprint != d.key.fingerprint:
			return nil, locate(problem.New(problem.KeyReused, "this Idempotency-Key has been used with another body, routing key or listed header; give each event a key of its own"), d.place)
		case isPublished(receipt.Fate):
			d.receipt = receipt
		default:
			fresh = append(fresh, d)
		}
	}
	return fresh, nil
}

// release tells the store what has been published, and lets the next post of these ids go on.
func (c claim) release(ctx context.Context) {
	defer c.turn.Leave()
	if !c.stored {
		return
	}
	var published []dedup.Entry
	for _, d := range c.fresh {
		if reachesQueue(c.message, d) {
			published = append(published, c.dedup.entry(d, d.receipt.Fate))
		}
	}
	if published != nil {
		_ = c.dedup.store.Put(context.WithoutCancel(ctx), published...) // at worst, a repeat is published again
	}
}

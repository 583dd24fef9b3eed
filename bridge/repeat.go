package bridge

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/hopgate/hopgate/internal/dedup"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/status"
)

// repeatKey says whether, and how, a repeat of an event can be recognised.
type repeatKey struct {
	stable      bool   // a repeat gets the same id
	fingerprint string // where a repeat must have the same one
}

// fingerprint covers what a webhook would get, and where. It is keyed, so that
// whoever reads the store cannot test a guess at the body.
func fingerprint(key string, post Post, routingKey string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	for _, name := range post.Message.HeaderNames {
		if values := post.Header.Values(name); values != nil {
			fmt.Fprintf(mac, "%s: %q\n", name, values)
		}
	}
	fmt.Fprintf(mac, "%q\n", routingKey)
	mac.Write(body)
	return base64.RawStdEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// claimed stands in the store for a fate, until the broker has confirmed.
const claimed Fate = "claimed"

func (b *Bridge) entry(d *draft, fate Fate) dedup.Entry {
	return dedup.Entry{Key: b.storeKey("published", d.ID), Value: string(fate) + " " + d.key.fingerprint}
}

func (b *Bridge) storeKey(parts ...string) string {
	return "hopgate:" + string(b.routes.Service) + ":" + strings.Join(parts, ":")
}

// unlessRepeated dispatches the drafts that have not been confirmed before, and
// gives the others their earlier receipts. If the store fails, all are dispatched.
//
// A key is claimed before its first publish. Otherwise two bodies could go out
// under one id, and a subscription would drop the second as a duplicate.
func (b *Bridge) unlessRepeated(ctx context.Context, post Post, drafts []*draft, dispatch func(context.Context, Post, []*draft)) error {
	if b.store == nil || !drafts[0].key.stable || !post.Message.Confirm {
		dispatch(ctx, post, drafts)
		return nil
	}
	turn := b.publishing.join(drafts[0].ID) // a repeat that overlaps the first post waits for its outcome
	defer turn.leave()
	turn.wait(ctx.Done())

	claims := make([]dedup.Entry, len(drafts))
	for i, d := range drafts {
		claims[i] = b.entry(d, claimed)
	}
	patience, cancel := context.WithTimeout(ctx, post.Message.Timeout/2) // a store that hangs leaves time to publish
	held, err := b.store.Claim(patience, claims...)
	cancel()
	if err != nil {
		dispatch(ctx, post, drafts)
		return nil // the store logs its own failures
	}
	fresh, err := answerRepeats(drafts, held)
	if err != nil {
		b.of(post.Message).tally.Add(status.Invalid)
		return err
	}
	if b.of(post.Message).tally[status.Repeated].Add(int64(len(drafts) - len(fresh))); len(fresh) == 0 {
		return nil
	}
	dispatch(ctx, post, fresh)

	var confirmed []dedup.Entry
	for _, d := range fresh {
		if d.receipt.Fate.isKept() {
			confirmed = append(confirmed, b.entry(d, d.receipt.Fate))
		}
	}
	if confirmed != nil {
		_ = b.store.Put(context.WithoutCancel(ctx), confirmed...) // at worst, a repeat is published again
	}
	return nil
}

// answerRepeats goes by what the store held for each draft, and returns those still to publish.
func answerRepeats(drafts []*draft, held []string) (fresh []*draft, err error) {
	for i, d := range drafts {
		fate, earlier, _ := strings.Cut(held[i], " ")
		switch {
		case earlier != "" && d.key.fingerprint != "" && earlier != d.key.fingerprint:
			return nil, locate(problem.New(problem.KeyReused, "this Idempotency-Key has been used with another body, routing key or listed header; give each event a key of its own"), d.place)
		case Fate(fate).isKept():
			d.receipt = Receipt{ID: d.ID, Fate: Fate(fate)}
		default:
			fresh = append(fresh, d)
		}
	}
	return fresh, nil
}

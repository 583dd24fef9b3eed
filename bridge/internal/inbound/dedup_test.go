package inbound

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/internal/auth/provider"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/store/dedup"
	"github.com/hopgate/hopgate/internal/wire/payload"
	"github.com/hopgate/hopgate/test/assert"
)

// mapStore counts the claims that come with a context which has ended.
type mapStore struct {
	dedup.Store
	entries map[string]string
	expired int
}

func (s *mapStore) Claim(ctx context.Context, entries ...dedup.Entry) (earlier []string, _ error) {
	if ctx.Err() != nil {
		s.expired++
	}
	for _, e := range entries {
		earlier = append(earlier, s.entries[e.Key])
	}
	return earlier, ctx.Err()
}

func (s *mapStore) Put(_ context.Context, entries ...dedup.Entry) error {
	for _, e := range entries {
		s.entries[e.Key] = e.Value
	}
	return nil
}

func TestARepeatIsKnownBehindAnEventWithoutAnID(t *testing.T) {
	p, script := scriptedPublisher(t, `source: {provider: token, secret: "${TOKEN}", header: X-Token}`, nil)
	p.dedup.store = &mapStore{entries: map[string]string{}}
	items, _ := payload.Split([]byte("[1, 2]"))
	post := Post{Message: p.routes.Load().Messages["order"], Events: items, Described: []provider.Event{{Type: "a"}, {Type: "a", ID: "second"}}}
	for range 2 {
		if _, err := p.Publish(t.Context(), post); err != nil {
			t.Fatal(err)
		}
	}
	assert.Equal(t, "the publishes", len(script.sent), 3)
}

func TestARepeatThatWaitsInVainDoesNotBlameTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := scriptedPublisher(t, "")
		store := &mapStore{}
		dd := &deduplicator{store: store, emit: event.Broadcast()}
		post := Post{Message: p.routes.Load().Messages["order"], Header: http.Header{}}
		drafts := []*draft{{key: repeatKey{stable: true}}}
		drafts[0].ID = "id"
		first, _ := dd.claim(t.Context(), post, drafts)
		defer first.release(t.Context())

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		repeat, _ := dd.claim(ctx, post, drafts)
		defer repeat.release(ctx)
		assert.Equal(t, "the claims with an expired context", store.expired, 0)
	})
}

package inbound

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/hopgate/hopgate/internal/auth/provider"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/store/dedup"
	"github.com/hopgate/hopgate/internal/wire/payload"
	"github.com/hopgate/hopgate/test/assert"
)

// mapStore fails, as Redis does, if its context has ended.
type mapStore struct {
	dedup.Store
	entries map[string]string
}

func (s *mapStore) Claim(ctx context.Context, entries ...dedup.Entry) (earlier []string, _ error) {
	for _, e := range entries {
		earlier = append(earlier, s.entries[e.Key])
		s.entries[e.Key] = cmp.Or(s.entries[e.Key], e.Value)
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

func TestAReusedKeyIsRefusedAlsoAfterItHasWaitedInVain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, script := scriptedPublisher(t, "timeout: 1s", nil)
		p.dedup.store = &mapStore{entries: map[string]string{}}
		postOf := func(body string) Post {
			return Post{Message: p.routes.Load().Messages["order"], Header: http.Header{"Idempotency-Key": {"k"}}, Events: []payload.Item{{Body: []byte(body)}}}
		}
		drafts, _ := p.composeAll(t.Context(), postOf("1"))
		first, _ := p.dedup.claim(t.Context(), postOf("1"), drafts) // which stays under way
		defer first.release(t.Context())

		_, err := p.Publish(t.Context(), postOf("2"))
		if failure, _ := errors.AsType[*problem.Error](err); failure == nil || failure.Code != problem.KeyReused || len(script.sent) > 0 {
			t.Errorf("got %v, and %d publishes", err, len(script.sent))
		}
	})
}

package dedup

import (
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

func get(t *testing.T, store Store, key string) string {
	t.Helper()
	value, err := store.Get(t.Context(), key)
	assert.NoError(t, err)
	return value
}

func wantValues(t *testing.T, store Store, want map[string]string) {
	t.Helper()
	for key, want := range want {
		if got := get(t, store, key); got != want {
			t.Errorf("%q: got %q, want %q", key, got, want)
		}
	}
}

// behaviours hold for every store. They share one Redis, so each has keys of its own.
var behaviours = map[string]struct {
	window time.Duration
	test   func(*testing.T, Store)
}{
	"put overwrites":          {time.Hour, testPut},
	"claim takes free keys":   {time.Hour, testClaim},
	"a race has one winner":   {time.Hour, testRace},
	"entries last one window": {200 * time.Millisecond, testExpiry},
}

func TestFileStore(t *testing.T) {
	for name, b := range behaviours {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, err := OpenFile(filepath.Join(t.TempDir(), "dedup.db"), b.window)
				assert.NoError(t, err)
				defer store.Close()
				b.test(t, store)
			})
		})
	}
}

func TestRedisStore(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that need Redis")
	}
	redis, err := testkit.NewRedis()
	assert.NoError(t, err)
	defer redis.Kill()
	for name, b := range behaviours {
		t.Run(name, func(t *testing.T) {
			b.test(t, openRedis(t, redis.URL(), nil, b.window))
		})
	}
}

func testPut(t *testing.T, store Store) {
	assert.NoError(t, store.Put(t.Context(), Entry{"put", "old"}, Entry{"put\x00\xff", "\x00\xff"}))
	assert.NoError(t, store.Put(t.Context(), Entry{"put", "new"}))
	wantValues(t, store, map[string]string{"put": "new", "put\x00\xff": "\x00\xff", "PUT": ""})
}

func testClaim(t *testing.T, store Store) {
	assert.NoError(t, store.Put(t.Context(), Entry{"taken", "0"}))
	held, err := store.Claim(t.Context(), Entry{"free", "1"}, Entry{"taken", "2"}, Entry{"free", "3"})
	if want := []string{"", "0", "1"}; err != nil || !slices.Equal(held, want) {
		t.Errorf("got %q, %v; want %q", held, err, want)
	}
	wantValues(t, store, map[string]string{"free": "1", "taken": "0"})
}

func testRace(t *testing.T, store Store) {
	seen := make([]string, 16)
	var claimants sync.WaitGroup
	for i := range seen {
		claimants.Go(func() {
			held, err := store.Claim(t.Context(), Entry{"race", strconv.Itoa(i)})
			if err != nil {
				t.Error(err)
				return
			}
			seen[i] = held[0]
		})
	}
	claimants.Wait()
	winner := get(t, store, "race")
	for i, held := range seen {
		if won := strconv.Itoa(i) == winner; won && held != "" || !won && held != winner || winner == "" {
			t.Fatalf("%q won, but the claimants saw %q", winner, seen)
		}
	}
}

// testExpiry polls, because Redis has a clock of its own.
func testExpiry(t *testing.T, store Store) {
	claim := func() bool {
		held, err := store.Claim(t.Context(), Entry{"claimed briefly", "x"})
		assert.NoError(t, err)
		return held[0] == ""
	}
	start := time.Now()
	assert.NoError(t, store.Put(t.Context(), Entry{"put briefly", "x"}))
	claim()
	for tick := time.Tick(10 * time.Millisecond); !claim(); <-tick {
		if time.Since(start) > 10*time.Second {
			t.Fatal("the claim does not expire, or a failed claim renews it")
		}
	}
	if lasted := time.Since(start); lasted < 199*time.Millisecond { // stores count whole milliseconds
		t.Errorf("the claim lasted only %v", lasted)
	}
	wantValues(t, store, map[string]string{"put briefly": ""})
}

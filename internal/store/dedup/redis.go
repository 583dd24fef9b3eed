package dedup

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// redisTimeout bounds each call, in case Redis does not answer.
var redisTimeout = time.Second

type redisStore struct {
	client redis.UniversalClient
	window time.Duration
}

func init() { logging.Disable() } // failures are returned, and logged once by the caller

// OpenRedis returns a store that replicas can share, on one server, a cluster, or the master
// that sentinels name. It connects on demand. tlsConfig, unless nil, is asked for each connection.
func OpenRedis(address url.URL, tlsConfig func() *tls.Config, window time.Duration) (Store, error) {
	newClient, err := parseRedisURL(address, tlsConfig)
	if err != nil {
		return nil, err
	}
	return &redisStore{newClient(), window}, nil
}

// claimScript does what SET with both NX and GET does, which Redis allows only from version 7.
const claimScript = `return redis.call("GET", KEYS[1]) or redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2]) and ""`

func (s *redisStore) Get(ctx context.Context, key string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	value, err := s.client.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return value, s.explain(err)
}

func (s *redisStore) Claim(ctx context.Context, entries ...Entry) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	pipeline, claims := s.client.Pipeline(), make([]*redis.Cmd, len(entries))
	for i, entry := range entries {
		claims[i] = pipeline.Eval(ctx, claimScript, []string{entry.Key}, entry.Value, s.window.Milliseconds())
	}
	_, err := pipeline.Exec(ctx)
	previous := make([]string, len(entries))
	for i, claimed := range claims {
		previous[i], _ = claimed.Val().(string)
	}
	return previous, s.explain(err)
}

func (s *redisStore) Put(ctx context.Context, entries ...Entry) error {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	pipeline := s.client.Pipeline()
	for _, entry := range entries {
		pipeline.Set(ctx, entry.Key, entry.Value, s.window)
	}
	_, err := pipeline.Exec(ctx)
	return s.explain(err)
}

// explain adds the remedy if the URL's scheme does not fit the server.
func (s *redisStore) explain(err error) error {
	_, clustered := s.client.(*redis.ClusterClient)
	switch {
	case clustered || err == nil:
		return err
	case redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "SELECT is not allowed in cluster mode"):
		return errors.New("the server is a node of a Redis Cluster; start dedup.store with redis+cluster:// or rediss+cluster://, name no database, and restart")
	case redis.HasErrorPrefix(err, "unknown command"): // its text would quote the entry
		return errors.New("the server lacks GET, SET or EVAL; if it is a sentinel, start dedup.store with redis+sentinel:// or rediss+sentinel://, and restart")
	}
	return err
}

func (s *redisStore) Close() error { return s.client.Close() }

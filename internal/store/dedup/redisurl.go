package dedup

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// These stand in for the parser's errors, which would quote the URL with its password.
var (
	errServerURL   = errors.New("must be redis://:password@host:6379/0, or rediss://... for TLS, with special characters percent-encoded")
	errClusterURL  = errors.New("must be redis+cluster://:password@host:6379?addr=host2:6379, with no database and no other option")
	errSentinelURL = errors.New("must be redis+sentinel://:password@host:26379/<master's name>/0?addr=host2:26379, with no other option than sentinel_username and sentinel_password")
)

// slotsMaxAge is how soon a replica learns that a cluster has replaced a node that hangs.
const slotsMaxAge = 5 * time.Second

// CheckRedisURL says what is wrong with a URL, and connects to nothing.
func CheckRedisURL(address url.URL) error {
	_, err := parseRedisURL(address, nil)
	return err
}

// parseRedisURL returns a function that makes the client.
func parseRedisURL(address url.URL, tlsConfig func() *tls.Config) (func() redis.UniversalClient, error) {
	var kind string
	address.Scheme, kind, _ = strings.Cut(address.Scheme, "+")
	var dial func(context.Context, string, string) (net.Conn, error) // nil for the client's own
	if tlsConfig != nil {
		dial = func(ctx context.Context, network, node string) (net.Conn, error) {
			return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: redisTimeout}, Config: tlsConfig()}).DialContext(ctx, network, node)
		}
	}
	switch kind {
	case "cluster":
		o, err := redis.ParseClusterURL(address.String())
		if err != nil || !hasOnlyOptions(address, "addr") || !slices.Contains([]string{"", "/", "/0"}, address.Path) {
			return nil, errClusterURL
		}
		o.Dialer, o.ContextTimeoutEnabled, o.DialerRetries, o.ClusterStateReloadInterval = dial, true, 1, slotsMaxAge
		verifyEachNode(o.TLSConfig)
		return func() redis.UniversalClient { return redis.NewClusterClient(o) }, nil
	case "sentinel":
		o, err := parseSentinelURL(address)
		if err != nil {
			return nil, errSentinelURL
		}
		o.Dialer, o.ContextTimeoutEnabled, o.DialerRetries, o.MaxRetries = dial, true, 1, 1
		verifyEachNode(o.TLSConfig)
		return func() redis.UniversalClient { return redis.NewFailoverClient(o) }, nil
	}
	o, err := redis.ParseURL(address.String())
	if err != nil {
		return nil, errServerURL
	}
	o.Dialer, o.ContextTimeoutEnabled, o.DialerRetries, o.MaxRetries = dial, true, 1, 1
	return func() redis.UniversalClient { return redis.NewClient(o) }, nil
}

// parseSentinelURL differs from the client's parser in that the URL's user is Redis's own,
// as in the other forms, and the master's name is in the path.
func parseSentinelURL(address url.URL) (*redis.FailoverOptions, error) {
	master, database, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	if master == "" || !hasOnlyOptions(address, "addr", "sentinel_username", "sentinel_password") {
		return nil, errSentinelURL
	}
	options := address.Query()
	password, _ := address.User.Password()
	translated := url.URL{
		Scheme:   address.Scheme,
		User:     url.UserPassword(options.Get("sentinel_username"), options.Get("sentinel_password")),
		Host:     net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "26379")),
		Path:     "/" + database,
		RawQuery: url.Values{"addr": options["addr"], "master_name": {master}, "username": {address.User.Username()}, "password": {password}}.Encode(),
	}
	return redis.ParseFailoverURL(translated.String())
}

// hasOnlyOptions keeps out the client's other options, some of which read from a copy that lags.
func hasOnlyOptions(address url.URL, names ...string) bool {
	options, err := url.ParseQuery(address.RawQuery)
	for _, name := range names {
		options.Del(name)
	}
	return err == nil && len(options) == 0
}

// verifyEachNode checks a certificate against the node's own host, and not the first in the URL.
func verifyEachNode(config *tls.Config) {
	if config != nil {
		config.ServerName = ""
	}
}

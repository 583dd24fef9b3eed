package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/model"
)

// pingAfter is the silence after which an HTTP/2 connection is pinged, and the time that the answer may take.
const pingAfter = 15 * time.Second

func newTransport(sub *model.Subscription, tlsConfig *tls.Config) *http.Transport {
	tlsConfig = cmp.Or(tlsConfig.Clone(), &tls.Config{})
	tlsConfig.Renegotiation = tls.RenegotiateFreelyAsClient // which is how IIS and Apache ask for a certificate for one path
	// A dial outlives the call that began it, and so needs limits of its own.
	dialer := &net.Dialer{Timeout: sub.Policy.Timeout}
	t := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkTunnel,
		TLSClientConfig:        tlsConfig,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    sub.Concurrency,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// All calls share one HTTP/2 connection, and a call that times out leaves it open.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
		DialContext:         dialer.DialContext,
		TLSHandshakeTimeout: sub.Policy.Timeout,
		// net/http repeats a GET if a connection that it has used before breaks.
		DisableKeepAlives: sub.Method == http.MethodGet && (sub.Reply || sub.Policy.QuickRetries == 0),
	}
	if sub.Batch != nil {
		t.WriteBufferSize = 128 << 10 // so that a usual batch takes one system call
	}
	if sub.Proxy != nil {
		t.Proxy = http.ProxyURL(sub.Proxy.URL())
	}
	// net/http would ask an https:// proxy for the webhook's server name.
	if proxy, _ := t.Proxy(&http.Request{URL: new(sub.URL.Reveal())}); proxy != nil && proxy.Scheme == "https" && tlsConfig.ServerName != "" {
		toProxy := &tls.Dialer{NetDialer: dialer, Config: tlsConfig.Clone()}
		toProxy.Config.ServerName = ""
		t.DialTLSContext = toProxy.DialContext
	}
	return t
}

func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return proxyRefusal(response.StatusCode)
	}
	return nil
}

// preventRepeats writes in lower case the headers that net/http treats as permission to
// repeat a call by itself, if a connection breaks. The policy alone decides that.
func preventRepeats(header http.Header) {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, has := header[name]; has {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

// Package webhook makes the signed HTTP call of a delivery.
package webhook

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/oauth2"

	"github.com/hopgate/hopgate/internal/auth/signature"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

const (
	quickRetryDelay = 50 * time.Millisecond
	// maxDrained is how much of a response is read to keep its connection.
	maxDrained = 64 << 10
	// pingAfter is the silence after which an HTTP/2 connection is pinged, and the time that the answer may take.
	pingAfter = 15 * time.Second
)

// Client calls one subscription's webhook.
type Client struct {
	sub                 *model.Subscription
	url                 string
	header              http.Header
	tokens              *tokenCache // nil without OAuth2
	transport           atomic.Pointer[http.Transport]
	retrying, noRetries *retryablehttp.Client
}

// roundTripper has no CloseIdleConnections, which retryablehttp would call after every failure.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// New returns a client that keeps a connection for each concurrent call.
func New(sub *model.Subscription, log *slog.Logger) *Client {
	url := sub.URL.Reveal()
	c := &Client{sub: sub, url: url.String(), header: http.Header{"User-Agent": {"hopgate"}}}
	for name, value := range sub.Headers {
		c.header.Set(string(name), value.Reveal())
	}
	c.transport.Store(newTransport(sub, sub.TLS))
	current := func(r *http.Request) (*http.Response, error) { return c.transport.Load().RoundTrip(r) }
	c.retrying, c.noRetries = newRetrier(current, sub.Policy.QuickRetries), newRetrier(current, 0)
	if sub.OAuth2 != nil {
		transport := newTransport(sub, sub.OAuth2.TLS)
		transport.DisableKeepAlives = true
		c.tokens = newTokenCache(sub.OAuth2, newRetrier(transport.RoundTrip, 0).HTTPClient, log)
	}
	return c
}

func newTransport(sub *model.Subscription, tlsConfig *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        tlsConfig.Clone(),
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    sub.Concurrency,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// All calls share one HTTP/2 connection, and a call that times out leaves it open.
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
		// A dial outlives the call that began it, and so needs limits of its own.
		DialContext:         (&net.Dialer{Timeout: sub.Policy.Timeout}).DialContext,
		TLSHandshakeTimeout: sub.Policy.Timeout,
	}
}

func newRetrier(transport roundTripper, quickRetries int) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: transport,
			// A followed redirect is a GET without the body, and its 200 would pass for success.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: quickRetries,
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			return err != nil && ctx.Err() == nil && classify(err) == policies.Broken, nil
		},
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return quickRetryDelay },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

// Request is one attempt at a delivery.
type Request struct {
	ID      string
	Attempt int
	Header  http.Header // Call adds its own headers to it
	Body    []byte
	// MaxResponse is the size limit for reading the body of a 2xx response. With 0 the body is discarded.
	MaxResponse model.Size
	// NoQuickRetries turns off quick retries, which could give the webhook the request twice.
	NoQuickRetries bool
	// Fresh makes this call, and the later ones, on new connections. The old ones may lead to a server that has been replaced.
	Fresh bool
}

// Response is how an attempt ended. It holds no error, because errors quote the
// URL and the response.
type Response struct {
	policies.Outcome
	Header http.Header
	// Body is cut off one byte past Request.MaxResponse, so that a body over the limit can be detected.
	Body []byte
}

// Call makes one attempt, within the policy's timeout.
func (c *Client) Call(ctx context.Context, request Request) Response {
	ctx, cancel := context.WithTimeout(ctx, c.sub.Policy.Timeout)
	defer cancel()
	if request.Fresh {
		c.transport.Swap(newTransport(c.sub, c.sub.TLS)).CloseIdleConnections()
	}
	maps.Copy(request.Header, c.header)
	request.Header[wire.HTTPAttempt] = []string{strconv.Itoa(request.Attempt)}
	signature.Sign(request.Header, c.sub.Secrets, request.ID, time.Now(), request.Body)
	if c.tokens == nil {
		return c.post(ctx, request)
	}

	var refused *oauth2.Token
	for {
		token, err := c.tokens.get(ctx, refused)
		if err != nil {
			return failed(err)
		}
		request.Header = request.Header.Clone() // the transport may still be reading the last one
		request.Header.Set("Authorization", token.Type()+" "+token.AccessToken)
		response := c.post(ctx, request)
		if response.Status != http.StatusUnauthorized || refused != nil {
			return response
		}
		refused = token // try once more with a new token, so that a revoked one costs no attempt
	}
}

func (c *Client) post(ctx context.Context, request Request) Response {
	post, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.url, request.Body)
	if err != nil {
		return failed(err)
	}
	post.Header = request.Header
	client := c.retrying
	if request.NoQuickRetries {
		client = c.noRetries
	}
	httpResponse, err := client.Do(post)
	if err != nil {
		return failed(err)
	}
	defer httpResponse.Body.Close()

	response := Response{Header: httpResponse.Header}
	response.Status, response.RetryAfter = httpResponse.StatusCode, retryAfter(httpResponse.Header.Get("Retry-After"), time.Now())
	if request.MaxResponse == 0 || httpResponse.StatusCode/100 != 2 {
		_, _ = io.CopyN(io.Discard, httpResponse.Body, maxDrained) // the status counts even if the body cannot be read
	} else if response.Body, err = io.ReadAll(io.LimitReader(httpResponse.Body, int64(request.MaxResponse)+1)); err != nil {
		return failed(err)
	}
	return response
}

func failed(err error) Response { return Response{Outcome: policies.Outcome{Failure: classify(err)}} }

// Close drops the idle connections.
func (c *Client) Close() { c.transport.Load().CloseIdleConnections() }

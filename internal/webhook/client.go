// Package webhook makes the signed HTTP call of a delivery.
package webhook

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/signature"
	"github.com/hopgate/hopgate/policies"
)

const (
	quickRetryDelay = 50 * time.Millisecond
	// maxDrained is how much of a response is read to keep its connection.
	maxDrained = 64 << 10
)

// Client calls one subscription's webhook.
type Client struct {
	sub       *config.Subscription
	url       string
	header    http.Header
	transport *http.Transport
	http      *retryablehttp.Client
}

// New returns a client that keeps a connection for each concurrent call.
func New(sub *config.Subscription) *Client {
	url := sub.URL.Reveal()
	c := &Client{sub: sub, url: url.String(), header: http.Header{"User-Agent": {"hopgate"}}}
	for name, value := range sub.Headers {
		c.header.Set(string(name), value.Reveal())
	}
	c.transport = &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    sub.Concurrency,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// A dial outlives the call that began it, and so needs limits of its own.
		DialContext:         (&net.Dialer{Timeout: sub.Policy.Timeout}).DialContext,
		TLSHandshakeTimeout: sub.Policy.Timeout,
	}
	c.http = &retryablehttp.Client{
		HTTPClient: &http.Client{
			// The wrapper hides CloseIdleConnections, which retryablehttp calls after every failure.
			Transport: struct{ http.RoundTripper }{c.transport},
			// A followed redirect is a GET without the body, and its 200 would pass for success.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: sub.Policy.QuickRetries,
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			return err != nil && ctx.Err() == nil && classify(err) == policies.Broken, nil
		},
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return quickRetryDelay },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	return c
}

// Call makes one attempt, within the policy's timeout. It adds to header. The
// outcome holds no error, because errors quote the URL and the response.
func (c *Client) Call(ctx context.Context, id string, header http.Header, body []byte) policies.Outcome {
	ctx, cancel := context.WithTimeout(ctx, c.sub.Policy.Timeout)
	defer cancel()
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.url, body)
	if err != nil {
		return policies.Outcome{Failure: policies.Broken}
	}
	maps.Copy(header, c.header)
	signature.Sign(header, c.sub.Secrets, id, time.Now(), body)
	request.Header = header

	response, err := c.http.Do(request)
	if err != nil {
		return policies.Outcome{Failure: classify(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // the status stands, whatever follows it
	return policies.Outcome{Status: response.StatusCode, RetryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now())}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

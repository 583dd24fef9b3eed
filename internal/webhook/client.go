// Package webhook makes the signed HTTP call of a delivery.
package webhook

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/hopgate/hopgate/internal/auth/signature"
	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

const (
	// maxDrained is how much of a response is read to keep its connection.
	maxDrained      = 64 << 10
	quickRetryDelay = 50 * time.Millisecond
)

// Client calls one subscription's webhook.
type Client struct {
	sub       *model.Subscription
	url       *url.URL
	origin    string // the url without its path and query
	host      string // "" for the url's
	header    http.Header
	signer    *signature.Signer
	tokens    *tokenCache // nil without OAuth2
	transport atomic.Pointer[http.Transport]
}

// New returns a client that keeps a connection for each concurrent call.
func New(sub *model.Subscription) *Client {
	address := sub.URL.Reveal()
	address.Host = strings.TrimSuffix(address.Host, ":") // an empty port must not reach the Host header
	origin := url.URL{Scheme: address.Scheme, Host: address.Host}
	c := &Client{
		sub: sub, url: &address, origin: origin.String(), host: sub.Headers["Host"].Reveal(),
		header: defaultHeader(sub), signer: signature.NewSigner(sub.Secrets...),
	}
	for name, value := range sub.Headers {
		if _, isPlaceholder := sub.HeaderFields[string(name)]; !isPlaceholder {
			c.header.Set(string(name), value.Reveal())
		}
	}
	c.transport.Store(newTransport(sub, sub.TLS))
	if sub.OAuth2 != nil {
		c.tokens = newTokenCache(sub.OAuth2, newTransport(sub, sub.OAuth2.TLS))
	}
	return c
}

func defaultHeader(sub *model.Subscription) http.Header {
	if _, isSet := sub.Headers["User-Agent"]; isSet {
		return http.Header{}
	}
	return http.Header{"User-Agent": {"hopgate"}}
}

// Request is one attempt at a delivery.
type Request struct {
	ID      string
	Attempt int
	// Target is the path and the query, already escaped. With "" they are those of the subscription's URL.
	Target string
	Header http.Header // Call adds its own headers to it
	Body   []byte
	// MaxResponse is the size limit for reading the body of a 2xx response. With 0 the body is discarded.
	MaxResponse model.Size
	// NoQuickRetries turns off quick retries, which could give the webhook the request twice.
	NoQuickRetries bool
	// Fresh makes this call, and the later ones, on new connections. The old ones may lead to a server that has been replaced.
	Fresh bool
}

// complete adds the subscription's own headers, and those that every call has.
func (r Request) complete(own http.Header, signer *signature.Signer) {
	maps.Copy(r.Header, own)
	r.Header[wire.HTTPAttempt] = []string{strconv.Itoa(r.Attempt)}
	signer.Sign(r.Header, r.ID, time.Now(), r.Body)
}

// Response is how an attempt ended. It holds no error, because errors quote the
// URL and the response.
type Response struct {
	policies.Outcome
	// Detail says in words why there was no response. It holds no path and no secret.
	Detail string
	Header http.Header
	// Body is cut off one byte past Request.MaxResponse, so that a body over the limit can be detected.
	Body []byte
	// FailureBody is the body of a response that the policy takes for a failure, cut off one byte past keep_response.
	FailureBody []byte
}

// Call makes one attempt, within the policy's timeout.
func (c *Client) Call(ctx context.Context, request Request) Response {
	ctx, cancel := context.WithTimeout(ctx, c.sub.Policy.Timeout)
	defer cancel()
	if request.Fresh {
		c.transport.Swap(newTransport(c.sub, c.sub.TLS)).CloseIdleConnections()
	}
	request.complete(c.header, c.signer)
	preventRepeats(request.Header)
	if c.tokens == nil {
		return c.send(ctx, request)
	}

	var refused *oauth2.Token
	for {
		token, err := c.tokens.get(ctx, refused)
		if err != nil {
			return Response{Outcome: policies.Outcome{Failure: NoToken}, Detail: explainNoToken(err)}
		}
		request.Header = request.Header.Clone() // the transport may still be reading the last one
		request.Header.Set("Authorization", token.Type()+" "+token.AccessToken)
		response := c.send(ctx, request)
		if response.Status != http.StatusUnauthorized || refused != nil {
			return response
		}
		refused = token // try once more with a new token, so that a revoked one costs no attempt
	}
}

func (c *Client) send(ctx context.Context, request Request) Response {
	httpResponse, err := c.roundTrip(ctx, request)
	if err != nil {
		return failed(err)
	}
	defer httpResponse.Body.Close()

	if httpResponse.StatusCode == http.StatusProxyAuthRequired && !namesStatus(c.sub.Policy, "407") {
		return failed(proxyRefusal(httpResponse.StatusCode))
	}
	response := Response{Header: httpResponse.Header}
	response.Status, response.RetryAfter = httpResponse.StatusCode, retryAfter(httpResponse.Header.Get("Retry-After"), time.Now())
	if c.sub.KeepResponse > 0 && c.sub.Policy.Decide(response.Outcome, 1, 0).Action != policies.Ack {
		response.FailureBody, _ = io.ReadAll(io.LimitReader(httpResponse.Body, int64(c.sub.KeepResponse)+1)) // what has come is worth keeping
	}
	if request.MaxResponse == 0 || httpResponse.StatusCode/100 != 2 {
		if httpResponse.Body != http.NoBody {
			_, _ = io.CopyN(io.Discard, httpResponse.Body, maxDrained) // the status counts even if the body cannot be read
		}
		return response
	}
	whole := io.MultiReader(bytes.NewReader(response.FailureBody), httpResponse.Body)
	if response.Body, err = io.ReadAll(io.LimitReader(whole, int64(request.MaxResponse)+1)); err != nil {
		return failed(err)
	}
	return response
}

// roundTrip calls again, as often as quick_retries allows, if the connection breaks before a response.
// It uses no [http.Client], which would copy each request's headers in case it is to follow a redirect.
func (c *Client) roundTrip(ctx context.Context, request Request) (*http.Response, error) {
	for retries := 0; ; retries++ {
		call, err := c.newCall(ctx, request)
		if err != nil {
			return nil, err
		}
		response, err := c.transport.Load().RoundTrip(call)
		mayRetry := retries < c.sub.Policy.QuickRetries && !request.NoQuickRetries && ctx.Err() == nil
		if err == nil || !mayRetry || failed(err).Failure != policies.Broken {
			return response, err
		}
		if err := backoff.Sleep(ctx, quickRetryDelay); err != nil {
			return nil, err
		}
	}
}

// newCall is [http.NewRequestWithContext], but parses no URL unless the request has its own.
func (c *Client) newCall(ctx context.Context, request Request) (_ *http.Request, err error) {
	call := &http.Request{Method: string(c.sub.Method), URL: c.url, Host: c.host, Header: request.Header}
	if request.Target != "" {
		if call.URL, err = url.Parse(c.origin + request.Target); err != nil {
			return nil, err
		}
	}
	if user := c.url.User; user != nil && call.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		call.SetBasicAuth(user.Username(), password)
	}
	if body := request.Body; len(body) > 0 {
		call.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		call.ContentLength = int64(len(body))
		call.Body, err = call.GetBody()
	}
	return call.WithContext(ctx), err
}

// namesStatus reports whether a policy has a rule for this very status.
func namesStatus(policy *policies.Policy, status policies.Match) bool {
	return policy.Status[status] != "" || slices.Contains(policy.Pause.When, status)
}

func failed(err error) Response {
	failure, detail := classify(err)
	return Response{Outcome: policies.Outcome{Failure: failure}, Detail: detail}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.Load().CloseIdleConnections() }

// Package webhook makes the signed HTTP call of a delivery.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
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

// maxDrained is how much of a response is read to keep its connection.
const maxDrained = 64 << 10

// Client calls one subscription's webhook.
type Client struct {
	sub                 *model.Subscription
	url, origin         string // the origin is the url without its path and query
	host                string // "" for the url's
	header              http.Header
	tokens              *tokenCache // nil without OAuth2
	transport           atomic.Pointer[http.Transport]
	retrying, noRetries *retryablehttp.Client
}

// New returns a client that keeps a connection for each concurrent call.
func New(sub *model.Subscription) *Client {
	address := sub.URL.Reveal()
	origin := url.URL{Scheme: address.Scheme, User: address.User, Host: address.Host}
	c := &Client{sub: sub, url: address.String(), origin: origin.String(), host: sub.Headers["Host"].Reveal(), header: defaultHeader(sub)}
	for name, value := range sub.Headers {
		if _, isPlaceholder := sub.HeaderFields[string(name)]; !isPlaceholder {
			c.header.Set(string(name), value.Reveal())
		}
	}
	c.transport.Store(newTransport(sub, sub.TLS))
	current := func(r *http.Request) (*http.Response, error) { return c.transport.Load().RoundTrip(r) }
	c.retrying, c.noRetries = newRetrier(current, sub.Policy.QuickRetries), newRetrier(current, 0)
	if sub.OAuth2 != nil {
		transport := newTransport(sub, sub.OAuth2.TLS)
		transport.DisableKeepAlives = true
		c.tokens = newTokenCache(sub.OAuth2, newRetrier(transport.RoundTrip, 0).HTTPClient)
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

// Complete adds the subscription's own headers, and those that every call has.
func (r Request) Complete(own http.Header, secrets []signature.Secret) {
	maps.Copy(r.Header, own)
	r.Header[wire.HTTPAttempt] = []string{strconv.Itoa(r.Attempt)}
	signature.Sign(r.Header, secrets, r.ID, time.Now(), r.Body)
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
	request.Complete(c.header, c.sub.Secrets)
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
	address := c.url
	if request.Target != "" {
		address = c.origin + request.Target
	}
	call, err := retryablehttp.NewRequestWithContext(ctx, string(c.sub.Method), address, request.Body)
	if err != nil {
		return failed(err)
	}
	call.Header, call.Host = request.Header, cmp.Or(c.host, call.Host)
	client := c.retrying
	if request.NoQuickRetries {
		client = c.noRetries
	}
	httpResponse, err := client.Do(call)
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
		_, _ = io.CopyN(io.Discard, httpResponse.Body, maxDrained) // the status counts even if the body cannot be read
	} else if response.Body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(response.FailureBody), httpResponse.Body), int64(request.MaxResponse)+1)); err != nil {
		return failed(err)
	}
	return response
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

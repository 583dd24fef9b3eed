package webhook

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/policies"
)

// endpoint is a webhook that counts its calls and connections.
type endpoint struct {
	*httptest.Server
	calls, connections atomic.Int32
}

// serve starts an endpoint whose handler is told the number of the call, from 1.
func serve(t *testing.T, start func(*httptest.Server), handle func(call int32, w http.ResponseWriter, r *http.Request)) *endpoint {
	e := &endpoint{}
	e.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client's time ran out
		}
		if r.Method != http.MethodPost || string(body) != "body" || r.Header.Get("webhook-id") != "id" {
			t.Errorf("got %s with %q and %v", r.Method, body, r.Header)
		}
		handle(e.calls.Add(1), w, r)
	}))
	e.Config.ErrorLog = log.New(io.Discard, "", 0)
	e.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			e.connections.Add(1)
		}
	}
	start(e.Server)
	t.Cleanup(e.Close)
	return e
}

var plain, secure = (*httptest.Server).Start, (*httptest.Server).StartTLS

func newClient(t *testing.T, address string, quickRetries int) *Client {
	return clientOf(t, fmt.Sprintf("url: %q", address), fmt.Sprint("quick_retries: ", quickRetries))
}

// clientOf returns the client of a subscription with these settings, and with this policy.
func clientOf(t *testing.T, settings, policy string) *Client {
	t.Helper()
	routes, err := config.Parse(t.TempDir()+"/routes.yaml", `
broker: {url: "memory://"}
messages: {order: {encryption: plaintext, encryption_reason: public}}
policies: {own: {timeout: 1m, `+policy+`}}
subscriptions: {hook: {messages: order, concurrency: 1, policy: own, `+settings+`}}`, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	client := New(routes.Subscriptions["hook"])
	t.Cleanup(client.Close)
	return client
}

func expect(t *testing.T, client *Client, want policies.Outcome) {
	t.Helper()
	if got := client.Call(t.Context(), Request{ID: "id", Header: http.Header{}, Body: []byte("body")}).Outcome; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEveryAnswerIsFinalAndKeepsTheConnection(t *testing.T) {
	statuses := []int{200, 302, 307, 422, 429, 503, 200}
	e := serve(t, plain, func(call int32, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(statuses[call-1])
		_, _ = io.WriteString(w, strings.Repeat("x", 32<<10))
	})
	client := newClient(t, e.URL, 1)
	for _, status := range statuses {
		expect(t, client, policies.Outcome{Status: status, RetryAfter: 7 * time.Second})
	}
	if got := e.connections.Load(); got != 1 {
		t.Errorf("got %d connections, want 1", got)
	}
}

func TestQuickRetry(t *testing.T) {
	for name, c := range map[string]struct {
		retries       int
		breaks, calls int32
		want          policies.Outcome
	}{
		"mends one break": {retries: 1, breaks: 1, calls: 2, want: policies.Outcome{Status: 200}},
		"runs out":        {retries: 1, breaks: 2, calls: 2, want: policies.Outcome{Failure: policies.Broken}},
		"switched off":    {retries: 0, breaks: 1, calls: 1, want: policies.Outcome{Failure: policies.Broken}},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, plain, func(call int32, _ http.ResponseWriter, _ *http.Request) {
				if call <= c.breaks {
					panic(http.ErrAbortHandler)
				}
			})
			expect(t, newClient(t, e.URL, c.retries), c.want)
			if got := e.calls.Load(); got != c.calls {
				t.Errorf("got %d calls, want %d", got, c.calls)
			}
		})
	}
}

func TestStatusStandsWhenItsBodyBreaksOff(t *testing.T) {
	e := serve(t, plain, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	expect(t, newClient(t, e.URL, 1), policies.Outcome{Status: 200})
}

func TestClassify(t *testing.T) {
	hang := func(_ int32, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

	t.Run("no answer in time", func(t *testing.T) {
		client := newClient(t, serve(t, plain, hang).URL, 1)
		client.sub.Policy.Timeout = 20 * time.Millisecond
		expect(t, client, policies.Outcome{Failure: policies.Timeout})
	})
	t.Run("a lookup that times out", func(t *testing.T) {
		err := &url.Error{Op: "Post", Err: &net.OpError{Op: "dial", Err: &net.DNSError{IsTimeout: true}}}
		if got, _ := classify(err); got != policies.DNS {
			t.Errorf("got %s, want DNS", got)
		}
	})
	for name, start := range map[string]func(*httptest.Server){
		"an unknown authority":  secure,
		"https to a plain port": plain,
		"no common TLS version": func(s *httptest.Server) {
			s.TLS = &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}
			s.StartTLS()
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, start, hang)
			expect(t, newClient(t, "https://"+e.Listener.Addr().String(), 1), policies.Outcome{Failure: policies.TLS})
			if got := e.connections.Load(); got != 1 {
				t.Errorf("got %d connections, want no quick retry", got)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(1994, 11, 6, 8, 49, 0, 0, time.UTC)
	for want, values := range map[time.Duration][]string{
		// RFC 9110 allows seconds, and a date in three forms.
		37 * time.Second:            {"37", "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"},
		0:                           {"", "-5", "1.5", "soon", "Sun, 06 Nov 1994 08:00:00 GMT"},
		math.MaxInt32 * time.Second: {"9999999999", "99999999999999999999999"},
	} {
		for _, value := range values {
			if got := retryAfter(value, now); got != want {
				t.Errorf("%q: got %s, want %s", value, got, want)
			}
		}
	}
}

func TestAURLsUserIsSentAsBasicAuthentication(t *testing.T) {
	e := serve(t, plain, func(_ int32, w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "p@ss" || r.RequestURI != "/a%2Fb?c=d" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	address := strings.Replace(e.URL, "://", "://me:p%40ss@", 1)
	expect(t, newClient(t, address+"/a%2Fb?c=d", 0), policies.Outcome{Status: 200})
	expect(t, clientOf(t, fmt.Sprintf(`url: "%s/a%%2Fb?c=d", headers: {Authorization: own}`, address), ""), policies.Outcome{Status: 401})
	withTarget := Request{ID: "id", Header: http.Header{}, Body: []byte("body"), Target: "/a%2Fb?c=d"}
	if got := newClient(t, address, 0).Call(t.Context(), withTarget).Status; got != 200 {
		t.Errorf("with a target of its own: got %d", got)
	}
}

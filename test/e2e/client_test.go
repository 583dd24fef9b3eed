package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/hopgate/hopgate"
	"github.com/hopgate/hopgate/test/assert"
)

var publishers = &http.Client{Timeout: assert.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

var contract = sync.OnceValues(func() (routers.Router, error) {
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", decodeLines)
	document, err := openapi3.NewLoader().LoadFromData([]byte(hopgate.OpenAPI))
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(document) // which validates the document too
})

// decodeLines reads JSON Lines as an array, which is how the contract describes them.
func decodeLines(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (any, error) {
	var lines []any
	for decoder := json.NewDecoder(body); decoder.More(); {
		lines = append(lines, nil)
		if err := decoder.Decode(&lines[len(lines)-1]); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

// answer is a gateway's response.
type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   []byte

	ID, Code, Detail string
	Routed, Spooled  bool
	DeliverAt        time.Time `json:"deliver_at"`
}

// send returns an error only if there is no answer. Every answer is held to openapi.yaml.
func (g *gateway) send(method, path string, body io.Reader, header ...string) (answer, error) {
	g.t.Helper()
	request, err := http.NewRequestWithContext(context.WithoutCancel(g.t.Context()), method, g.url+path, body)
	if err != nil {
		return answer{}, err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := publishers.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	a := answer{t: g.t, status: response.StatusCode, header: response.Header}
	if a.body, err = io.ReadAll(response.Body); err != nil {
		return a, err
	}
	_ = json.Unmarshal(a.body, &a) // the contract says which answers are JSON
	if err := a.keepsContract(request); err != nil {
		g.t.Errorf("%s %s breaks openapi.yaml: %v\n%s", method, path, err, a.body)
	}
	return a, nil
}

func (a answer) keepsContract(request *http.Request) error {
	router, err := contract()
	if err != nil {
		return err
	}
	request.URL.Path = strings.TrimSuffix(request.URL.Path, "/")
	route, _, err := router.FindRoute(request)
	if err != nil { // a request outside the contract gets the refusals of a publish
		request, _ = http.NewRequest(http.MethodPost, "/publish/any", nil)
		if route, _, err = router.FindRoute(request); err != nil || a.status < 400 {
			return fmt.Errorf("the route is not in it, but answers %d", a.status)
		}
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 a.status,
		Header:                 a.header,
		Body:                   io.NopCloser(bytes.NewReader(a.body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

func (g *gateway) request(method, path string, body io.Reader, header ...string) answer {
	g.t.Helper()
	a, err := g.send(method, path, body, header...)
	assert.NoError(g.t, err)
	return a
}

func (g *gateway) get(path string) answer {
	g.t.Helper()
	return g.request(http.MethodGet, path, nil)
}

func (g *gateway) post(message, body string, header ...string) answer {
	g.t.Helper()
	return g.request(http.MethodPost, "/publish/"+message, strings.NewReader(body), header...)
}

// publish returns the id of a message that must be accepted and routed.
func (g *gateway) publish(message, body string, header ...string) string {
	g.t.Helper()
	a := g.post(message, body, header...)
	if a.status != http.StatusAccepted || !a.Routed {
		g.t.Fatalf("publishing %s: %d %s", message, a.status, a.body)
	}
	return a.ID
}

// refused holds an answer to a status, a code and a part of its detail.
func (a answer) refused(status int, code, detail string) {
	a.t.Helper()
	if a.status != status || a.Code != code || !strings.Contains(a.Detail, detail) {
		a.t.Errorf("got %d %s, want %d %s with %q", a.status, a.body, status, code, detail)
	}
}

// inParallel calls do with 0 to count-1, so many at a time.
func inParallel(count, workers int, do func(i int)) {
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for i := first; i < count; i += workers {
				do(i)
			}
		})
	}
	running.Wait()
}

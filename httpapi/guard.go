package httpapi

import (
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/problem"
)

// guard decides who may publish.
type guard struct {
	// clients is keyed by a token's hash, so that a lookup's timing says nothing of the token.
	clients   map[[sha256.Size]byte]*config.Client
	anonymous bool
	origins   http.CrossOriginProtection
}

func newGuard(routes *config.Routes) *guard {
	g := &guard{clients: map[[sha256.Size]byte]*config.Client{}, anonymous: routes.Server.Anonymous}
	for _, client := range routes.Clients {
		for _, token := range client.Tokens {
			g.clients[sha256.Sum256([]byte(token.Reveal()))] = client
		}
	}
	return g
}

// authenticate returns the caller, which is nil where there are no clients.
func (g *guard) authenticate(r *http.Request) (*config.Client, error) {
	if len(g.clients) == 0 {
		return nil, g.refuseWebPages(r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, problem.New(problem.Unauthorized, `the request has no token; send "Authorization: Bearer <token>"`)
	}
	client := g.clients[sha256.Sum256([]byte(strings.TrimSpace(token)))]
	if client == nil {
		return nil, problem.New(problem.Unauthorized, "the token belongs to no client; check it against clients in the routes file")
	}
	return client, nil
}

// refuseWebPages keeps a page in the operator's browser from publishing, whether
// it posts across origins or points its own host name at the loopback address.
func (g *guard) refuseWebPages(r *http.Request) error {
	if g.origins.Check(r) != nil {
		return problem.New(problem.Forbidden, "a web page may not publish here; call the gateway from a server")
	}
	if !g.anonymous && !config.Address(r.Host).IsLoopback() {
		return problem.New(problem.Forbidden, "without a token, the Host must be localhost or a loopback address; behind a proxy, add clients or set server.anonymous")
	}
	return nil
}

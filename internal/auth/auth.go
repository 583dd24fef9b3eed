// Package auth answers one question about an HTTP request: who is this? What the
// caller may then do is for httpapi to say. Its errors are [*problem.Error] values.
//
// A provider proves itself with a signature over the body; see package provider.
package auth

import (
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
)

// digest is what credentials are compared by, so that the time taken says nothing of one.
type digest [sha256.Size]byte

func hashToken(token string) digest { return sha256.Sum256([]byte(token)) }

func bearerToken(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

func unauthorized(format string, args ...any) error {
	return problem.New(problem.Unauthorized, format, args...)
}

func noToken() error {
	return unauthorized(`the request has no token; send "Authorization: Bearer <token>"`)
}

var sameOrigin http.CrossOriginProtection

// Where no credential is needed, a web page in the operator's browser could reach
// the gateway in two ways: by posting across origins, or by pointing its own host
// name at the loopback address.

func isCrossOrigin(r *http.Request) bool { return sameOrigin.Check(r) != nil }

func hasLoopbackHost(r *http.Request) bool { return model.Address(r.Host).IsLoopback() }

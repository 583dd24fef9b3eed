package provider

import (
	"encoding/hex"
	"fmt"
	"regexp"

	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

const plainText = "text/plain; charset=utf-8"

// challengeSyntax is what a handshake may have echoed. It has no markup, and no ":", without
// which Zoom's answer cannot be the signature of an event.
var challengeSyntax = regexp.MustCompile(`^[\w.~+/=-]+$`)

// maxChallenge is no part of the pattern, which would compile to a copy for each repeat.
const maxChallenge = 512

func isChallenge(text string) bool {
	return len(text) <= maxChallenge && challengeSyntax.MatchString(text)
}

var errChallenge = problem.New(problem.InvalidField, "the handshake's challenge must be 1 to 512 letters, digits or characters of base64")

// Subscribe answers the GET with which Meta checks an endpoint. Its error is a [*problem.Error].
func (s *Sender) Subscribe(query string) (*Answer, error) {
	challenge := queryValue(query, "hub.challenge")
	switch {
	case s.VerifyToken == nil || !s.VerifyToken.is(queryValue(query, "hub.verify_token")):
		return nil, problem.New(problem.Forbidden, "hub.verify_token does not match; set the same text at the provider and as source.verify_token")
	case queryValue(query, "hub.mode") != "subscribe":
		return nil, problem.New(problem.InvalidQuery, "hub.mode must be subscribe")
	case !isChallenge(challenge):
		return nil, errChallenge
	}
	return &Answer{ContentType: plainText, Body: challenge}, nil
}

func answerZoom(r *request) (*Answer, error) {
	if r.text("event") != "endpoint.url_validation" {
		return nil, nil
	}
	token := r.text("payload.plainToken")
	if !isChallenge(token) {
		return nil, errChallenge
	}
	mac := hex.EncodeToString(Algorithm("sha256").mac(r.key, []byte(token)))
	return &Answer{ContentType: wire.JSON, Body: fmt.Sprintf(`{"plainToken":%q,"encryptedToken":%q}`, token, mac), probe: true}, nil
}

func isSlackSSLCheck(r *request) bool {
	const maxProbeSize = 1 << 10 // so that a stranger has nothing large parsed
	return len(r.Body) <= maxProbeSize && payload.IsForm(r.Body) && r.text("ssl_check") != ""
}

func answerSlack(r *request) (*Answer, error) {
	switch {
	case payload.IsForm(r.Body): // Slack shows the user any text in the answer to a form
		return &Answer{ContentType: plainText}, nil
	case r.text("type") == "url_verification":
		return &Answer{ContentType: plainText, Body: r.text("challenge"), probe: true}, nil
	}
	return nil, nil
}

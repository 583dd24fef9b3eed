package webhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/hopgate/hopgate/internal/model"
)

// tokenCache keeps one OAuth2 access token for all of a subscription's calls.
type tokenCache struct {
	source clientcredentials.Config
	client *http.Client
	slot   chan *oauth2.Token // holds the token and serves as its lock: take it, then put one back
}

func newTokenCache(settings *model.OAuth2, transport *http.Transport) *tokenCache {
	transport.DisableKeepAlives = true
	// A followed redirect could take the client's secret to another host.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	address, params := settings.TokenURL.Reveal(), url.Values{}
	for name, value := range settings.Params {
		params.Set(string(name), value.Reveal())
	}
	t := &tokenCache{client: client, slot: make(chan *oauth2.Token, 1), source: clientcredentials.Config{
		TokenURL: address.String(), ClientID: settings.ClientID, ClientSecret: settings.ClientSecret.Reveal(), Scopes: settings.Scopes, EndpointParams: params,
	}}
	t.slot <- nil
	return t
}

// get returns a valid token other than the refused one, which may be nil.
func (t *tokenCache) get(ctx context.Context, refused *oauth2.Token) (token *oauth2.Token, err error) {
	select {
	case token = <-t.slot:
		defer func() { t.slot <- token }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token.Valid() && token != refused {
		return token, nil
	}
	return t.source.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
}

// standardErrors are those of RFC 6749 and RFC 8707. Any other text of the server's may quote a secret.
var standardErrors = []string{
	"access_denied", "invalid_client", "invalid_grant", "invalid_request", "invalid_scope", "invalid_target", "unauthorized_client", "unsupported_grant_type",
}

func explainNoToken(err error) string {
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case refused && refusal.Response.StatusCode == http.StatusProxyAuthRequired:
		return proxyRefusal(refusal.Response.StatusCode).Error()
	case refused && slices.Contains(standardErrors, refusal.ErrorCode):
		return fmt.Sprintf("the token server answered %d, %s", refusal.Response.StatusCode, refusal.ErrorCode)
	case refused:
		return fmt.Sprintf("the token server answered %d", refusal.Response.StatusCode)
	case is[net.Error](err):
		return "cannot reach the token server: " + explainOther(err)
	default:
		return "the token server's answer holds no token"
	}
}

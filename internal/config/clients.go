package config

import (
	"net/url"

	"github.com/hopgate/hopgate/internal/auth/jwks"
	"github.com/hopgate/hopgate/internal/model"
)

func (l *loader) resolveClients(routes *model.Routes) {
	var earlier []*model.Client
	tokens, certificates := map[model.Token]model.Name{}, map[string]model.Name{}
	for name, client := range model.Sorted(routes.Clients) {
		client.Name, client.Messages = name, map[model.Name]bool{}
		client.Unset = len(client.Tokens) > 0 && l.At(client, "token").Item(0).StandIn
		for _, message := range l.matchMessages(routes, client.Publish, l.At(client, "publish")) {
			client.Messages[message.Name] = true
		}
		if !l.Has(client, "token") && !l.Has(client, "jwt") && !l.Has(client, "certificate") && !l.Invalid(client) {
			l.Errorf(l.At(client), `%s needs "token", "jwt" or "certificate"`, name)
		}
		if l.Has(client, "certificate") && !l.Has(&routes.Server.TLSFiles, "client_ca") {
			l.Errorf(l.At(client, "certificate"), "certificate needs server.tls.client_ca, the authority that issues it")
		}
		checkUnshared(l, client, "token", client.Tokens, tokens)
		checkUnshared(l, client, "certificate", client.Certificates, certificates)
		if client.JWT != nil && !l.Invalid(client, "jwt") {
			l.resolveJWT(client.JWT, earlier)
			earlier = append(earlier, client)
		}
	}
}

// checkUnshared refuses a credential that another client has, and adds the client's to owners.
func checkUnshared[C comparable](l *loader, client *model.Client, key string, credentials []C, owners map[C]model.Name) {
	for i, credential := range credentials {
		if owner, taken := owners[credential]; taken && owner != client.Name {
			l.Errorf(l.At(client, key).Item(i), "client %q has the same %s; give each client its own", owner, key)
		}
		owners[credential] = client.Name
	}
}

func (l *loader) resolveJWT(jwt *model.JWT, earlier []*model.Client) {
	if claims := l.Node(jwt).Child("claims"); claims != nil && claims.Len() == 0 {
		l.Errorf(l.At(jwt, "claims"), "claims needs an entry, such as sub: shop, since an issuer may give anyone a token for any audience")
	}
	for _, other := range earlier {
		if !l.Invalid(jwt, "issuer", "audience", "claims") && !l.Invalid(other.JWT, "claims") && (covers(jwt, other.JWT) || covers(other.JWT, jwt)) {
			l.Errorf(l.At(jwt, "claims"), "each token of this client, or of client %q, would match both; give each a claim that the other's tokens lack", other.Name)
		}
	}
	switch {
	case l.Has(jwt, "jwks_file"):
		l.RefuseKeys(jwt, "cannot go with jwks_file; keep one of the two", "jwks_url")
		l.readKeys(jwt)
	case jwt.URL != nil:
		l.checkKeysURL(jwt, "jwks_url", jwt.URL.Reveal())
	default:
		var issuer model.WebhookURL
		if err := issuer.UnmarshalText([]byte(jwt.Issuer)); err != nil {
			l.Errorf(l.At(jwt, "issuer"), "issuer must be an https:// URL for its keys to be discovered; or else set jwks_url or jwks_file")
		}
		l.checkKeysURL(jwt, "issuer", issuer.Reveal())
	}
}

// covers reports whether each token that matches b also matches a.
func covers(a, b *model.JWT) bool {
	for name, value := range a.Claims {
		if b.Claims[name] != value {
			return false
		}
	}
	return a.Issuer == b.Issuer && a.Audience == b.Audience
}

func (l *loader) readKeys(jwt *model.JWT) {
	at := l.At(jwt, "jwks_file")
	text, err := l.readFile(at, jwt.File)
	if err != nil {
		if !l.options.StandIns {
			l.Errorf(at, "jwks_file must name a file that can be read; paths are relative to this file")
		}
		return
	}
	if jwt.Keys, err = jwks.Parse([]byte(text)); err != nil {
		l.Errorf(at, "jwks_file %v", err)
	} else if jwt.Keys.IsEmpty() {
		l.Errorf(at, "jwks_file has no public RSA, ECDSA or Ed25519 key for signatures")
	}
}

func (l *loader) checkKeysURL(jwt *model.JWT, key string, address url.URL) {
	if address.Scheme == "http" && !model.Address(address.Host).IsLoopback() {
		l.warnings.Add(l.At(jwt, key).Position, "over http://, anyone on the way can swap the issuer's keys, and then publish; use https://")
	}
}

package jwks

import (
	"slices"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

// Whatever keys an issuer serves, none that is kept is secret, or verifies a made-up signature.
func FuzzKeySet(f *testing.F) {
	f.Add([]byte(`{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"a","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}`))
	f.Add([]byte(`{"keys":[{"kty":"oct","k":"c2VjcmV0"},{"kty":"RSA","n":"AQAB","e":"AQAB","use":"sig"},null]}`))
	var forged []*jose.JSONWebSignature
	for _, header := range []string{"eyJhbGciOiJSUzI1NiJ9", "eyJhbGciOiJFUzI1NiJ9", "eyJhbGciOiJFZERTQSJ9"} { // RS256, ES256 and EdDSA
		token, err := jose.ParseSignedCompact(header+".e30.c2ln", Algorithms)
		if err != nil {
			f.Fatal(err)
		}
		forged = append(forged, token)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		set, err := Parse(text)
		if err != nil {
			return
		}
		for _, key := range set.keys {
			if _, isSecret := key.Key.([]byte); isSecret || !key.IsPublic() || key.Use == "enc" {
				t.Errorf("the set keeps a %T for %q", key.Key, key.Use)
			}
		}
		if slices.ContainsFunc(forged, set.Verifies) {
			t.Error("the set verifies a made-up signature")
		}
	})
}

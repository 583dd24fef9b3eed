package auth

import (
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"
	"unicode/utf8"
)

// Two parsers read a token's claims, and neither may see one that encoding/json does not.
func FuzzClaims(f *testing.F) {
	f.Add(`{"alg":"ES256"}`, `{"exp":2e9,"iss":"a","sub":"shop","scope":"a b"}`)
	f.Add(`{"alg":"ES256"}`, `{"exp":2e9,"sub":"shop","s\u0075b":"admin"}`)
	f.Add(`{"alg":"none"}`, `{"exp":2e9,"EXP":1}`)
	now, encode := time.Unix(1e9, 0), base64.RawURLEncoding.EncodeToString
	f.Fuzz(func(t *testing.T, header, payload string) {
		token, err := parseJWT(encode([]byte(header))+"."+encode([]byte(payload))+".c2ln", now)
		if err != nil || !utf8.ValidString(payload) {
			return
		}
		var claims map[string]json.RawMessage
		var expiry float64
		if json.Unmarshal([]byte(payload), &claims) != nil || json.Unmarshal(claims["exp"], &expiry) != nil || expiry <= 1e9 {
			t.Fatalf("%q is taken for unexpired claims", payload)
		}
		for name, claim := range token.all {
			if want, found := claims[name]; found && claim.Raw != string(want) {
				t.Errorf("%q has the claim %s as %s, but encoding/json reads %s", payload, name, claim.Raw, want)
			}
		}
	})
}

// Package keygen makes fresh secrets, in the form in which a routes file takes them.
package keygen

import (
	"crypto/rand"
	"encoding/base64"

	"github.com/hopgate/hopgate/internal/signature"
)

// Symmetric returns a key for an encryption domain.
func Symmetric() string { return base64.StdEncoding.EncodeToString(random()) }

// Webhook returns a secret for signing webhooks.
func Webhook() string { return signature.SecretPrefix + base64.StdEncoding.EncodeToString(random()) }

// Token returns a bearer token.
func Token() string { return "hg_" + base64.RawURLEncoding.EncodeToString(random()) }

func random() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}

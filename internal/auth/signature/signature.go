// Package signature signs and verifies webhooks as Standard Webhooks 1.0 specifies.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The headers of a signed request.
const (
	HeaderID        = "Webhook-Id"
	HeaderTimestamp = "Webhook-Timestamp"
	HeaderSignature = "Webhook-Signature"
)

// SecretPrefix starts the text form of a [Secret].
const SecretPrefix = "whsec_"

const (
	minSecretSize = 24
	tolerance     = 5 * time.Minute
)

// Secret is a signing key.
type Secret struct{ key []byte }

// String hides the key.
func (Secret) String() string { return "[secret]" }

// GoString hides the key.
func (s Secret) GoString() string { return s.String() }

// UnmarshalText reads "whsec_" and the key in base64.
func (s *Secret) UnmarshalText(text []byte) (err error) {
	s.key, err = parseKey(string(text))
	return err
}

// parseKey returns the key in a secret's text.
func parseKey(text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, SecretPrefix))
	if err != nil || len(key) < minSecretSize {
		return nil, errors.New(`must be "whsec_" and at least 24 bytes in base64; "gateway keygen webhook" makes one`)
	}
	return key, nil
}

func (s Secret) newMAC() hash.Hash { return hmac.New(sha256.New, s.key) }

func appendSignature(to []byte, mac hash.Hash, id, timestamp string, body []byte) []byte {
	mac.Reset()
	signed := []byte(id + "." + timestamp + ".")
	mac.Write(signed)
	mac.Write(body)
	return base64.StdEncoding.AppendEncode(append(to, "v1,"...), mac.Sum(signed[:0]))
}

// Signer signs requests with each of its secrets. It is safe for concurrent use.
type Signer struct {
	macs sync.Pool // of *[]hash.Hash, one for each secret, which are costly to make for each request
}

// NewSigner returns a signer. With no secrets, it sets only the id and the timestamp.
func NewSigner(secrets ...Secret) *Signer {
	return &Signer{sync.Pool{New: func() any {
		macs := make([]hash.Hash, len(secrets))
		for i, secret := range secrets {
			macs[i] = secret.newMAC()
		}
		return &macs
	}}}
}

// Sign sets the id and the timestamp, and one signature for each secret.
func (s *Signer) Sign(header http.Header, id string, now time.Time, body []byte) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	header[HeaderID], header[HeaderTimestamp] = []string{id}, []string{timestamp}

	macs := s.macs.Get().(*[]hash.Hash)
	defer s.macs.Put(macs)
	signatures := make([]byte, 0, 128)
	for _, mac := range *macs {
		signatures = appendSignature(append(signatures, ' '), mac, id, timestamp, body)
	}
	if len(signatures) > 0 {
		header[HeaderSignature] = []string{string(signatures[1:])}
	}
}

// Verify checks that the request was signed with the secret, and recently.
func (s Secret) Verify(header http.Header, now time.Time, body []byte) error {
	timestamp, signatures := header.Get(HeaderTimestamp), header.Get(HeaderSignature)
	if signatures == "" {
		return errors.New("the request has no signature")
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return errors.New("the timestamp is missing or over 5 minutes off")
	}
	want := appendSignature(nil, s.newMAC(), header.Get(HeaderID), timestamp, body)
	for signature := range strings.FieldsSeq(signatures) {
		if hmac.Equal([]byte(signature), want) {
			return nil
		}
	}
	return errors.New("the signature does not match")
}

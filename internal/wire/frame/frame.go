// Package frame encrypts message bodies in the frame formats of D2.
package frame

import (
	"crypto/aes"
	"crypto/cipher"
	"slices"
)

// Keyring encrypts with its active key and decrypts with any of its keys.
// It is safe for concurrent use.
type Keyring interface {
	ActiveKID() string
	Encrypt(plaintext []byte) []byte
	// Decrypt fails with an [Error].
	Decrypt(frame []byte) ([]byte, error)
	// For returns the same keys under other associated data, so that neither opens the other's frames.
	For(purpose string) Keyring
}

func withPurpose(aad []byte, purpose string) []byte {
	return slices.Concat(aad, []byte{0}, []byte(purpose))
}

// Error says why a frame cannot be decrypted, spelled as in a dead letter's errorCode.
type Error string

// The reasons why a frame cannot be decrypted.
const (
	ErrMalformed       Error = "MALFORMED"
	ErrVersionMismatch Error = "VERSION_MISMATCH"
	ErrUnknownKID      Error = "UNKNOWN_KID"
	ErrAuthFailed      Error = "AUTH_FAILED"
)

func (e Error) Error() string { return string(e) }

// MaxKIDSize is the length of the longest key id, in bytes.
const MaxKIDSize = 64

// gcmOverhead is the 12-byte nonce before a ciphertext and the 16-byte tag after it.
const gcmOverhead = 12 + 16

// Key is an AES-256 key.
type Key [32]byte

// aead returns a cipher that writes and reads nonce, ciphertext and tag.
func (k *Key) aead() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(k[:]))))
}

// must is for calls that fail only on arguments which the types here rule out.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// begin starts a frame, with room for size more bytes.
func begin(version byte, kid string, size int) []byte {
	frame := make([]byte, 0, 2+len(kid)+size)
	return append(append(frame, version, byte(len(kid))), kid...)
}

// split reads what [begin] wrote. At least minRest bytes follow the key id.
func split(frame []byte, version byte, minRest int) (kid, rest []byte, err error) {
	if len(frame) < 2+minRest {
		return nil, nil, ErrMalformed
	}
	if frame[0] != version {
		return nil, nil, ErrVersionMismatch
	}
	end := 2 + int(frame[1])
	if frame[1] == 0 || len(frame) < end+minRest {
		return nil, nil, ErrMalformed
	}
	return frame[2:end], frame[end:], nil
}

func open(aead cipher.AEAD, ciphertext, aad []byte) ([]byte, error) {
	plaintext, err := aead.Open(nil, nil, ciphertext, aad)
	if err != nil {
		return nil, ErrAuthFailed
	}
	return plaintext, nil
}

package frame

import (
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"unicode/utf8"
)

const (
	sealedVersion    = 2
	minSealedSize    = 34
	maxEphemeralSize = 256
)

// sealed frames are: 0x02, kid length, kid, length of E in two bytes, E, nonce,
// ciphertext, tag. E is a public key made for that one frame.
type sealed struct {
	active    string
	public    *ecdh.PublicKey
	private   map[string]*ecdh.PrivateKey
	recipient []byte
	aad       []byte
}

// Sealed returns a keyring for version 2 frames, which encrypts to the active
// key's public half. It decrypts only if it has private keys. All are on P-256.
func Sealed(active string, public *ecdh.PublicKey, private map[string]*ecdh.PrivateKey, recipient string) Keyring {
	return &sealed{active: active, public: public, private: private, recipient: []byte(recipient), aad: []byte(recipient)}
}

func (s *sealed) ActiveKID() string { return s.active }

func (s *sealed) Encrypt(plaintext []byte) []byte {
	ephemeral := must(ecdh.P256().GenerateKey(nil))
	e := must(x509.MarshalPKIXPublicKey(ephemeral.PublicKey()))
	frame := appendSized(begin(sealedVersion, s.active, 2+len(e)+len(plaintext)+gcmOverhead), e)
	return s.cipher(ephemeral, s.public, e).Seal(frame, nil, plaintext, s.aad)
}

func (s *sealed) Decrypt(frame []byte) ([]byte, error) {
	if len(frame) < minSealedSize {
		return nil, ErrMalformed
	}
	kid, rest, err := split(frame, sealedVersion, 2+gcmOverhead)
	if err != nil {
		return nil, err
	}
	size, rest := int(binary.BigEndian.Uint16(rest)), rest[2:]
	if len(kid) > MaxKIDSize || !utf8.Valid(kid) || size == 0 || size > maxEphemeralSize || len(rest) < size+gcmOverhead {
		return nil, ErrMalformed
	}
	private, ok := s.private[string(kid)]
	if !ok {
		return nil, ErrUnknownKID
	}
	e, ciphertext := rest[:size], rest[size:]
	ephemeral, err := ParsePublicKey(e)
	if err != nil {
		return nil, ErrMalformed
	}
	return open(s.cipher(private, ephemeral, e), ciphertext, s.aad)
}

func (s *sealed) For(purpose string) Keyring {
	other := *s
	other.aad = withPurpose(s.aad, purpose)
	return &other
}

// cipher derives one frame's key, which is bound to its recipient and to E.
func (s *sealed) cipher(private *ecdh.PrivateKey, public *ecdh.PublicKey, e []byte) cipher.AEAD {
	info := appendSized(appendSized([]byte("d2-seal-v1"), s.recipient), e)
	key := Key(must(hkdf.Key(sha256.New, must(private.ECDH(public)), s.recipient, string(info), len(Key{}))))
	return key.aead()
}

func appendSized(to, value []byte) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(value))), value...)
}

var errNotP256 = errors.New("not a P-256 key")

// ParsePublicKey reads a P-256 key from a SubjectPublicKeyInfo in DER.
func ParsePublicKey(der []byte) (*ecdh.PublicKey, error) {
	parsed, err := x509.ParsePKIXPublicKey(der)
	if signing, ok := parsed.(*ecdsa.PublicKey); ok && err == nil {
		if key, err := signing.ECDH(); err == nil && key.Curve() == ecdh.P256() {
			return key, nil
		}
	}
	return nil, errNotP256
}

// ParsePrivateKey reads a P-256 key from PKCS #8 in DER.
func ParsePrivateKey(der []byte) (*ecdh.PrivateKey, error) {
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	if signing, ok := parsed.(*ecdsa.PrivateKey); ok && err == nil {
		if key, err := signing.ECDH(); err == nil && key.Curve() == ecdh.P256() {
			return key, nil
		}
	}
	return nil, errNotP256
}

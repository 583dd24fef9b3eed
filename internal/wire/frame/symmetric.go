package frame

import "crypto/cipher"

const symmetricVersion = 1

// symmetric frames are: 0x01, kid length, kid, nonce, ciphertext, tag.
type symmetric struct {
	active  string
	ciphers map[string]cipher.AEAD
	aad     []byte
}

// Symmetric returns a keyring for version 1 frames. keys must hold active.
func Symmetric(keys map[string]Key, active, aad string) Keyring {
	ring := &symmetric{active: active, ciphers: map[string]cipher.AEAD{}, aad: []byte(aad)}
	for kid, key := range keys {
		ring.ciphers[kid] = key.aead()
	}
	return ring
}

func (s *symmetric) ActiveKID() string { return s.active }

func (s *symmetric) Encrypt(plaintext []byte) []byte {
	frame := begin(symmetricVersion, s.active, len(plaintext)+gcmOverhead)
	return s.ciphers[s.active].Seal(frame, nil, plaintext, s.aad)
}

func (s *symmetric) Decrypt(frame []byte) ([]byte, error) {
	kid, ciphertext, err := split(frame, symmetricVersion, gcmOverhead)
	if err != nil {
		return nil, err
	}
	aead, ok := s.ciphers[string(kid)]
	if !ok {
		return nil, ErrUnknownKID
	}
	return open(aead, ciphertext, s.aad)
}

func (s *symmetric) For(purpose string) Keyring {
	return &symmetric{active: s.active, ciphers: s.ciphers, aad: withPurpose(s.aad, purpose)}
}

package wire

import (
	"crypto/ecdh"
	"testing"

	"github.com/hopgate/hopgate/internal/wire/frame"
	"github.com/hopgate/hopgate/test/assert"
)

func TestAKeptResponseAndAMessageCannotPassForEachOther(t *testing.T) {
	private, err := ecdh.P256().GenerateKey(nil)
	assert.NoError(t, err)
	for name, keyring := range map[string]frame.Keyring{
		"symmetric": frame.Symmetric(map[string]frame.Key{"k1": {1}}, "k1", "d2/orders"),
		"sealed":    frame.Sealed("k1", private.PublicKey(), map[string]*ecdh.PrivateKey{"k1": private}, "billing"),
	} {
		kept, _ := ReadKeptResponse(KeepResponse([]byte("no such customer"), 7, "orders", keyring))
		body, err := kept.Decrypt(keyring)
		assert.NoError(t, err)
		assert.Equal(t, name+" response", string(body), "no such")

		_, err = keyring.Decrypt(kept.Data)
		assert.Equal(t, name+" response as a message", err, error(frame.ErrAuthFailed))
		kept.Data = keyring.Encrypt(body)
		_, err = kept.Decrypt(keyring)
		assert.Equal(t, name+" message as a response", err, error(frame.ErrAuthFailed))
	}
}

package status

import (
	"unicode/utf8"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/frame"
)

// Plaintext is a body that an operator has asked to see. One of its fields is set, unless the body is empty.
type Plaintext struct {
	Body        string `json:"body,omitempty"`
	BodyBase64  []byte `json:"body_base64,omitempty"` // where it is not UTF-8
	Undecodable string `json:"undecodable,omitempty"` // the error code
}

// PlaintextOf takes the results of decrypting.
func PlaintextOf(body []byte, err error) Plaintext {
	switch {
	case err != nil:
		return Plaintext{Undecodable: err.Error()}
	case utf8.Valid(body):
		return Plaintext{Body: string(body)}
	default:
		return Plaintext{BodyBase64: body}
	}
}

// Response is a kept response, as an operator sees it.
type Response struct {
	Encrypted bool `json:"encrypted"`
	Truncated bool `json:"truncated,omitempty"`
	Plaintext
}

// ShowResponse describes a [wire.KeptResponse] and, if asked to, decrypts it. It returns nil if there is none.
func ShowResponse(routes *model.Routes, stored string, decrypt bool) *Response {
	kept, ok := wire.ReadKeptResponse(stored)
	if !ok {
		return nil
	}
	response := &Response{Encrypted: kept.Domain != "", Truncated: kept.Truncated}
	if !decrypt {
		return response
	}
	var keyring frame.Keyring
	if domain := routes.Encryption[model.Name(kept.Domain)]; domain != nil {
		keyring = domain.Keyring
	}
	body, err := kept.Decrypt(keyring)
	if kept.Truncated {
		body = withoutCutCharacter(body)
	}
	response.Plaintext = PlaintextOf(body, err)
	return response
}

// withoutCutCharacter keeps a text that was cut off inside a character from passing for binary data.
func withoutCutCharacter(body []byte) []byte {
	for end := len(body); end > max(len(body)-utf8.UTFMax, 0); end-- {
		if utf8.Valid(body[:end]) {
			return body[:end]
		}
	}
	return body
}

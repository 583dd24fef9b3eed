package wire

import (
	"encoding/json"

	"github.com/hopgate/hopgate/internal/wire/frame"
)

// KeptResponse is the start of a webhook's answer to a failed call, as it is stored: a JSON
// object in a dead letter's header, and in the history.
type KeptResponse struct {
	Version int `json:"v"`
	// Domain names the keys that Data is encrypted with, or is "" for clear text.
	Domain    string `json:"domain,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	Data      []byte `json:"data"`
}

const (
	keptResponseVersion = 1
	// responsePurpose keeps a response from passing for a message, and a message for a response.
	responsePurpose = "hopgate response 1"
)

// KeepResponse returns up to limit bytes of a body in their stored form. A nil keyring leaves them in clear text.
func KeepResponse(body []byte, limit int, domain string, keyring frame.Keyring) string {
	kept := KeptResponse{Version: keptResponseVersion, Truncated: len(body) > limit, Data: body[:min(len(body), limit)]}
	if keyring != nil {
		kept.Domain, kept.Data = domain, keyring.For(responsePurpose).Encrypt(kept.Data)
	}
	text, _ := json.Marshal(kept) // its types cannot fail
	return string(text)
}

// ReadKeptResponse reports false for any text that [KeepResponse] has not made.
func ReadKeptResponse(text string) (kept KeptResponse, ok bool) {
	err := json.Unmarshal([]byte(text), &kept)
	return kept, err == nil && kept.Version == keptResponseVersion
}

// Decrypt takes the keyring of the response's domain, or nil if there is none. It fails with a [frame.Error].
func (r KeptResponse) Decrypt(keyring frame.Keyring) ([]byte, error) {
	switch {
	case r.Domain == "":
		return r.Data, nil
	case keyring == nil:
		return nil, frame.ErrUnknownKID
	}
	return keyring.For(responsePurpose).Decrypt(r.Data)
}

package frame

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
)

// The vectors come from D2's own library, so passing them means that the two interoperate.
func TestSymmetricVectors(t *testing.T) {
	var file struct {
		Keyrings map[string]struct {
			AAD, ActiveKID string
			Keys           json.RawMessage // its shape depends on the mode
		}
		Vectors []struct {
			Name, Keyring, Expect        string
			Version                      int
			FrameBase64, PlaintextBase64 []byte
		}
	}
	text, err := os.ReadFile("testdata/frames.json")
	if err := errors.Join(err, json.Unmarshal(text, &file)); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range file.Vectors {
		if v.Version != 1 {
			continue
		}
		t.Run(v.Name, func(t *testing.T) {
			ring := file.Keyrings[v.Keyring]
			var raw map[string][]byte
			if err := json.Unmarshal(ring.Keys, &raw); err != nil {
				t.Fatal(err)
			}
			keys := map[string]Key{}
			for kid, key := range raw {
				keys[kid] = Key(key)
			}
			var want error
			if v.Expect != "ok" {
				want = Error(strings.ToUpper(v.Expect))
			}
			got, err := Symmetric(keys, ring.ActiveKID, ring.AAD).Decrypt(v.FrameBase64)
			if !errors.Is(err, want) || !bytes.Equal(got, v.PlaintextBase64) {
				t.Errorf("got %q, %v; want %q, %v", got, err, v.PlaintextBase64, want)
			}
		})
	}
}

func testRing(active string) Keyring {
	return Symmetric(map[string]Key{"old": {1}, "new": {2}}, active, "d2/orders")
}

func TestEncrypt(t *testing.T) {
	for _, plaintext := range [][]byte{nil, []byte(`{"id":1}`)} {
		ring := testRing("old")
		frame := ring.Encrypt(plaintext)
		if !bytes.HasPrefix(frame, []byte("\x01\x03old")) || len(frame) != 30+len("old")+len(plaintext) {
			t.Errorf("%q gave the frame %q", plaintext, frame)
		}
		if bytes.Equal(frame, ring.Encrypt(plaintext)) {
			t.Error("a nonce was used twice")
		}
		if got, err := testRing("new").Decrypt(frame); err != nil || !bytes.Equal(got, plaintext) {
			t.Errorf("after a rotation: got %q, %v; want %q", got, err, plaintext)
		}
	}
}

func FuzzSymmetricDecrypt(f *testing.F) {
	const plaintext = `{"id":1}`
	ring := testRing("new")
	valid, padding := ring.Encrypt([]byte(plaintext)), strings.Repeat("x", 28)
	f.Add(valid)
	f.Add(valid[:len(valid)-1])
	for _, seed := range []string{"", "\x01", "\x01\x00" + padding, "\x01\xff" + padding, "\x01\x03who" + padding, "\x02\x03new" + padding} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		before := bytes.Clone(frame)
		got, err := ring.Decrypt(frame)
		if _, coded := errors.AsType[Error](err); err != nil && (!coded || got != nil) {
			t.Errorf("got %q, %v; want nothing and an error code", got, err)
		}
		if err == nil && string(got) != plaintext {
			t.Errorf("a forged frame opened as %q", got)
		}
		if !bytes.Equal(frame, before) {
			t.Error("the frame changed, but retries and dead letters publish it again")
		}
	})
}

package signature

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

var body = []byte(`{"city":"Köln"}`)

func secretText(fill string, size int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(fill, size)))
}

// pair returns one secret as this package and as the stock library read it.
func pair(t *testing.T, fill string) (ours Secret, stock *standardwebhooks.Webhook) {
	text := secretText(fill, 32)
	stock, err := standardwebhooks.NewWebhook(text)
	if err != nil {
		t.Fatal(err)
	}
	if err := ours.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return ours, stock
}

func TestStockLibraryVerifiesEachSecretOfARotation(t *testing.T) {
	old, stockOld := pair(t, "o")
	next, stockNext := pair(t, "n")
	_, stranger := pair(t, "s")
	header := http.Header{}
	NewSigner(old, next).Sign(header, "id", time.Now(), body)
	for stock, want := range map[*standardwebhooks.Webhook]bool{stockOld: true, stockNext: true, stranger: false} {
		if err := stock.Verify(body, header); (err == nil) != want {
			t.Errorf("got %v, want valid = %t", err, want)
		}
	}
}

func TestSignWithoutASecret(t *testing.T) {
	header := http.Header{}
	NewSigner().Sign(header, "id", time.Unix(1700000000, 0), body)
	if len(header) != 2 || header.Get("webhook-id") != "id" || header.Get("webhook-timestamp") != "1700000000" {
		t.Errorf("got %v, want only the id and the timestamp", header)
	}
}

func TestVerifyWhatTheStockLibrarySigns(t *testing.T) {
	secret, stock := pair(t, "k")
	signed := time.Unix(1700000000, 0)
	signature, err := stock.Sign("id", signed, body)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		id, signature string
		body          []byte
		age           time.Duration
		valid         bool
	}{
		"five minutes old": {"id", signature, body, 5 * time.Minute, true},
		"one of several":   {"id", "v1,AAAA " + signature, body, 0, true},
		"too old":          {"id", signature, body, 301 * time.Second, false},
		"from the future":  {"id", signature, body, -301 * time.Second, false},
		"another id":       {"other", signature, body, 0, false},
		"another body":     {"id", signature, []byte("{}"), 0, false},
		"another version":  {"id", "v2" + signature[2:], body, 0, false},
		"unsigned":         {"id", "", body, 0, false},
	} {
		header := http.Header{"Webhook-Id": {c.id}, "Webhook-Timestamp": {strconv.FormatInt(signed.Unix(), 10)}, "Webhook-Signature": {c.signature}}
		if err := secret.Verify(header, signed.Add(c.age), c.body); (err == nil) != c.valid {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSecretSyntax(t *testing.T) {
	for text, ok := range map[string]bool{secretText("k", 24): true, secretText("k", 23): false, secretText("k", 24) + "!": false, "": false} {
		if err := new(Secret).UnmarshalText([]byte(text)); (err == nil) != ok {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

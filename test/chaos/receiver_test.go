package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/auth/signature"
)

func TestACallIsReadOnlyIfItsBodyIsExact(t *testing.T) {
	const (
		one, two       = `{"n":1,"key":7,"note":"x"}`, `{"n":2,"key":7,"note":"xx"}`
		newOne, newTwo = `{"key":7,"n":1,"text":"Note 1: x"}`, `{"key":7,"n":2,"text":"Note 2: xx"}`
	)
	first, second := message{1, 7}, message{2, 7}
	for name, c := range map[string]struct {
		subscription, body string
		want               []message
	}{
		"plain":                   {"billing", one, []message{first}},
		"transformed":             {crm, newOne, []message{first}},
		"not transformed":         {crm, one, []message{altered}},
		"wrongly transformed":     {crm, `{"key":7,"n":1,"text":"Note 2: xx"}`, []message{altered}},
		"an array":                {warehouse, "[" + two + "," + one + "]", []message{second, first}},
		"an altered member":       {warehouse, "[" + one + "," + newTwo + "]", []message{first, altered}},
		"an empty array":          {warehouse, "[]", []message{altered}},
		"no array":                {warehouse, one, []message{altered}},
		"lines":                   {journal, newOne + "\n" + newTwo + "\n", []message{first, second}},
		"a line not transformed":  {journal, newOne + "\n" + two + "\n", []message{first, altered}},
		"a last line with no end": {journal, newOne + "\n" + newTwo, []message{altered}},
	} {
		if got := readCall(c.subscription, []byte(c.body)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestOneRefusedMessageFailsItsBatch(t *testing.T) {
	if got := statusFor(flaky, []message{{n: 498}, {n: 499}, {n: 503}}, 0.9); got != http.StatusUnprocessableEntity {
		t.Errorf("got %d", got)
	}
}

func TestTheReceiverChecksSignaturesAndBodies(t *testing.T) {
	text := keygen.Webhook()
	verifier, err := standardwebhooks.NewWebhook(text)
	if err != nil {
		t.Fatal(err)
	}
	var secret signature.Secret
	if err := secret.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	original, result := bodyOf(0, 0), transformedBodyOf(0, 0)
	for name, c := range map[string]struct {
		signed, sent string
		strays       int
	}{
		"the result is signed":   {result, result, 0},
		"the original is signed": {original, result, 1},
		"the original is sent":   {original, original, 1},
	} {
		h := receiver{ledger: &ledger{}, traffic: &traffic{}, verifier: verifier}
		h.ledger.open("contact", 0, 1)
		request := httptest.NewRequest(http.MethodPost, "/replica0/"+crm, strings.NewReader(c.sent))
		signature.NewSigner(secret).Sign(request.Header, "id", time.Now(), []byte(c.signed))
		h.ServeHTTP(httptest.NewRecorder(), request)
		if got := h.ledger.audit().strays; len(got) != c.strays {
			t.Errorf("%s: got %q, want %d", name, got, c.strays)
		}
	}
}

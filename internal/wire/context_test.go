package wire

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func encoded(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }

// passedOn returns the JSON that goes out for a header that came in.
func passedOn(header string) string {
	json, _ := base64.RawURLEncoding.DecodeString(DecodeContext(header).Encode())
	return string(json)
}

const (
	edgeHop = `{"id":"a","kind":"Edge","timestamp":"2026-01-02T03:04:05Z"}`
	// fullContext has every field, in the order in which D2 writes them.
	fullContext = `{"requestId":"r","requestPath":"/a?b&c","requestStartedAt":"2026-01-02T03:04:05.1234567+01:00",` +
		`"idempotencyKey":"k","sessionFingerprint":"s","currentFingerprint":"c","riskScore":-2147483648,"edgeNodeId":"e",` +
		`"localeIetfBcp47Tag":"fr-CA","timezoneIanaName":"Europe/Paris","currencyIso4217Code":"EUR","orgPlanTier":"pro",` +
		`"featureFlagsCsv":"a,b","whoIsHashId":"w","callPath":[` + edgeHop + `]}`
)

func hopWith(old, replacement string) string {
	return `{"callPath":[` + strings.Replace(edgeHop, old, replacement, 1) + `]}`
}

func TestContextFields(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"every field":    {fullContext, fullContext},
		"written order":  {`{ "riskScore": 2147483647, "edgeNodeId": "e", "requestId": "r" }`, `{"requestId":"r","riskScore":2147483647,"edgeNodeId":"e"}`},
		"nulls":          {`{"requestId":"r","requestPath":null}`, `{"requestId":"r"}`},
		"identity":       {`{"userId":"u","orgId":"o","requestId":"r"}`, `{"requestId":"r"}`},
		"in a hop":       {hopWith(`{`, `{"userId":"u",`), `{"callPath":[` + edgeHop + `]}`},
		"another case":   {`{"RequestId":"x","RISKSCORE":"x","requestPath":"/"}`, `{"requestPath":"/"}`},
		"nothing known":  {`{"userId":"u"}`, ""},
		"not an object":  {`["requestId"]`, ""},
		"not only JSON":  {`{"requestId":"r"}x`, ""},
		"not even UTF-8": {"{\"requestId\":\"\xff\"}", ""},
	} {
		if got := passedOn(encoded(c.in)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	for _, kind := range []string{"WorkloadHop", "ModuleHop", "System"} {
		if json := hopWith("Edge", kind); passedOn(encoded(json)) != json {
			t.Errorf("a hop of kind %s was not kept", kind)
		}
	}
}

func TestOneBadFieldDropsTheWholeContext(t *testing.T) {
	for _, json := range []string{
		`{"requestId":1}`, `{"riskScore":"1"}`, `{"riskScore":1.5}`, `{"riskScore":2147483648}`, `{"riskScore":-2147483649}`,
		`{"requestStartedAt":"2026-01-02T03:04:05"}`, `{"callPath":{}}`, `{"callPath":[null]}`,
		hopWith("Edge", "Proxy"), hopWith(`"id"`, `"Id"`), hopWith("05Z", "05"),
	} {
		if got := passedOn(encoded(`{"edgeNodeId":"sound",` + json[1:])); got != "" {
			t.Errorf("%s: got %s", json, got)
		}
	}
}

func TestContextCaps(t *testing.T) {
	for _, c := range []struct {
		layout, unit string
		most         int
	}{
		{`{"requestId":"%s"}`, "x", 256},
		{`{"requestId":"%s"}`, "鍵", 256}, // one UTF-16 unit
		{`{"requestId":"%s"}`, "😀", 128}, // two
		{`{"idempotencyKey":"%s"}`, "x", 255},
		{`{"sessionFingerprint":"%s"}`, "x", 512},
		{`{"currentFingerprint":"%s"}`, "x", 512},
		{`{"whoIsHashId":"%s"}`, "x", 128},
		{hopWith(`"a"`, `"%s"`), "x", 128},
		{`{"callPath":[%s` + edgeHop + `]}`, edgeHop + ",", 15},
		// The whole has at most 1536 bytes, which comes before the path's own cap.
		{`{"requestPath":"%s"}`, "x", 1536 - len(`{"requestPath":""}`)},
		{`{"featureFlagsCsv":"%s"}`, "x", 1536 - len(`{"featureFlagsCsv":""}`)},
	} {
		if full := fmt.Sprintf(c.layout, strings.Repeat(c.unit, c.most)); passedOn(encoded(full)) != full {
			t.Errorf("%s: %d of %s were not kept", c.layout, c.most, c.unit)
		}
		if over := fmt.Sprintf(c.layout, strings.Repeat(c.unit, c.most+1)); len(DecodeContext(encoded(over))) > 0 {
			t.Errorf("%s: %d of %s were accepted", c.layout, c.most+1, c.unit)
		}
	}
}

func TestContextAlphabets(t *testing.T) {
	const want = "eyJyZXF1ZXN0SWQiOiI_Pz8-Pj4ifQ" // {"requestId":"???>>>"}
	standard := strings.NewReplacer("-", "+", "_", "/").Replace(want)
	for header, want := range map[string]string{want: want, want + "==": want, standard: want, standard + "==": want, want + "!": ""} {
		if got := DecodeContext(header).Encode(); got != want {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}

func TestWithRequestID(t *testing.T) {
	for name, c := range map[string]struct{ before, id, want string }{
		"no context":     {"", "new", `{"requestId":"new"}`},
		"the rest stays": {`{"requestId":"old","riskScore":1}`, "new", `{"requestId":"new","riskScore":1}`},
		"no room":        {`{"requestPath":"` + strings.Repeat("x", 1510) + `"}`, "new", `{"requestId":"new"}`},
		"too long":       {"", strings.Repeat("x", 257), ""},
		"not UTF-8":      {"", "\xff", ""},
	} {
		got, ok := DecodeContext(encoded(c.before)).WithRequestID(c.id)
		if got.Encode() != encoded(c.want) || ok != (c.want != "") || ok && got.RequestID() != c.id {
			t.Errorf("%s: got %v, %t; want %s", name, got, ok, c.want)
		}
	}
}

func FuzzDecodeContext(f *testing.F) {
	for _, json := range []string{"", "null", fullContext, `{"userId":"u","requestId":"\ud83d\u2028"}`, `{"riskScore":1e2,"callPath":[]}`} {
		f.Add(json)
		f.Add(base64.StdEncoding.EncodeToString([]byte(json)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, header := range []string{text, encoded(text)} { // the second lets the fuzzer edit the JSON itself
			first := DecodeContext(header)
			written := first.Encode()
			if len(written) > 2048 || strings.ContainsAny(written, "+/=") {
				t.Errorf("%q was written as %q", header, written)
			}
			// Escapes may take a context over the cap, and then nothing is written.
			if written == "" && len(first) > 0 && len(header) < 512 {
				t.Errorf("%v was not written", first)
			}
			if second := DecodeContext(written); written != "" && !reflect.DeepEqual(first, second) {
				t.Errorf("%v came back as %v", first, second)
			}
		}
	})
}

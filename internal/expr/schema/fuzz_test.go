package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/hopgate/hopgate/internal/problem"
)

// A body's strings of the format "regex" are compiled as patterns, so this reaches both engines.
func FuzzValidate(f *testing.F) {
	for _, seed := range []string{`{"name":"abc","pattern":"(?<=a)\\_"}`, `{"n":1e401}`, `{"next":{"a~/":1,"n":0.3}}`} {
		f.Add([]byte(seed))
	}
	s, err := Compile("/schema.json", func(string) (string, error) {
		return `{"additionalProperties": false, "properties": {"name": {"pattern": "^(?!x)(\\w+)*$"},
			"pattern": {"format": "regex"}, "n": {"multipleOf": 0.5}, "next": {"$ref": "#"}}}`, nil
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if !json.Valid(body) {
			return
		}
		err := s.Validate(body)
		if refusal, ok := errors.AsType[*problem.Error](err); err != nil && (!ok || refusal.Code != problem.SchemaViolation || len(refusal.Violations) > maxListed) {
			t.Errorf("%q gives %v", body, err)
		}
	})
}

func FuzzCountMembers(f *testing.F) {
	f.Add([]byte(`{"a:\\":{"\":":1},"a:\\":[":"]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if !json.Valid(body) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		want := 0
		for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
			if bytes.HasPrefix(bytes.TrimSpace(body[decoder.InputOffset():]), []byte(":")) {
				want++
			}
		}
		if got := countMembers(body); got != want {
			t.Errorf("%q has %d members, but encoding/json finds %d", body, got, want)
		}
	})
}

package payload

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"testing"
)

func FuzzForm(f *testing.F) {
	for _, seed := range []string{"a=1&a=2&b=x+y%21", "a=100%;&&=", "payload=%7B%22a%22%3A1%7D", "payload={"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if want, err := url.ParseQuery(text); err == nil && !maps.EqualFunc(parseForm(text), want, slices.Equal) {
			t.Errorf("got %q, but net/url reads %q", parseForm(text), want)
		}
		if document := Document([]byte(text)); IsForm([]byte(text)) && (!json.Valid(document) || document[0] != '{') {
			t.Errorf("the form gives %q, which is no JSON object", document)
		}
	})
}

func FuzzSplitLines(f *testing.F) {
	f.Add([]byte("[1,2]\r\n\n{\"a\":1}\n"))
	f.Add([]byte("1\n{"))
	f.Fuzz(func(t *testing.T, batch []byte) {
		items, err := SplitLines(batch)
		if err != nil {
			return
		}
		lines := bytes.Split(batch, []byte("\n"))
		for i, item := range items {
			if !json.Valid(item.Body) || item.Index != i || !bytes.Equal(bytes.TrimSpace(item.Body), bytes.TrimSpace(lines[item.Line-1])) {
				t.Errorf("message %d is %q, at %v", i, item.Body, item.Place)
			}
		}
		if filled := slices.DeleteFunc(lines, func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }); len(filled) != len(items) {
			t.Errorf("%d lines give %d messages", len(filled), len(items))
		}
	})
}

package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/hopgate/hopgate/internal/problem"
)

func trimBOM(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\uFEFF")) }

// checkJSON says where a body stops being JSON, without quoting any of it.
func checkJSON(body []byte) error {
	if !utf8.Valid(body) {
		return invalidJSON(body, len(body)-len(fromInvalidUTF8(body)), "is not UTF-8")
	}
	if json.Valid(body) {
		return nil
	}
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage)))
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return problem.New(problem.InvalidJSON, "the body is empty; send a JSON value")
	case strings.HasPrefix(syntax.Error(), "unexpected end"):
		return invalidJSON(body, len(body), "ends too early")
	case strings.HasSuffix(syntax.Error(), "exceeded max depth"):
		return invalidJSON(body, int(syntax.Offset)-1, "is nested over 10,000 levels deep")
	default:
		return invalidJSON(body, int(syntax.Offset)-1, "has an unexpected character")
	}
}

// fromInvalidUTF8 returns text from its first invalid byte on.
func fromInvalidUTF8(text []byte) []byte {
	for {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size <= 1 {
			return text
		}
		text = text[size:]
	}
}

func invalidJSON(body []byte, offset int, what string) error {
	before := body[:offset]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return problem.New(problem.InvalidJSON, "the body must be JSON, but %s at line %d, column %d (byte %d)", what, line, column, offset+1)
}

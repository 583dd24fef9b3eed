// Package schema holds JSON bodies to a JSON Schema.
package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/hopgate/hopgate/internal/payload"
	"github.com/hopgate/hopgate/internal/problem"
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Compile loads a schema, and the files that it refers to, through read.
func Compile(path string, read func(path string) (string, error)) (*Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(files(read))
	compiler.AssertFormat()
	compiled, err := compiler.Compile(path)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return &Schema{compiled}, nil
}

type files func(path string) (string, error)

func (read files) Load(url string) (any, error) {
	path, err := jsonschema.FileLoader{}.ToFile(url)
	if err != nil {
		return nil, errors.New("nothing is fetched; save it beside the schema, and refer to it by a path that no $id turns into a URL")
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	if err := payload.Check([]byte(text)); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "the body "))
	}
	return jsonschema.UnmarshalJSON(strings.NewReader(text))
}

const (
	maxListed = 100
	maxNamed  = 10 // in the detail
)

// Validate names each field of a JSON body that breaks the schema, but no field's value.
func (s *Schema) Validate(body []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	if err := checkCost(value, 0); err != nil {
		return err
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(value))
	if !failed {
		return nil
	}
	found := violations(nil, failure)
	slices.SortFunc(found, func(a, b problem.Violation) int {
		return cmp.Or(cmp.Compare(a.Pointer, b.Pointer), cmp.Compare(a.Detail, b.Detail))
	})
	found = slices.Compact(found)

	var named []string
	for _, v := range found[:min(len(found), maxNamed)] {
		named = append(named, cmp.Or(v.Pointer, "the body")+" "+v.Detail)
	}
	if len(found) > maxNamed {
		named = append(named, fmt.Sprintf("and %d more", len(found)-maxNamed))
	}
	refusal := problem.New(problem.SchemaViolation, "the body breaks its schema: %s", strings.Join(named, "; "))
	refusal.Violations = found[:min(len(found), maxListed)]
	return refusal
}

// Past these, the validator's work grows faster than the body: it computes with
// exact fractions, and copies the path of every error at every level.
const (
	maxDepth    = 128
	maxDigits   = 400
	maxExponent = 400
)

func checkCost(value any, depth int) (err error) {
	if depth > maxDepth {
		return problem.New(problem.SchemaViolation, "the body is nested over %d levels deep, the limit for a message with a schema", maxDepth)
	}
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			err = cmp.Or(err, checkCost(inner, depth+1))
		}
	case []any:
		for _, inner := range value {
			err = cmp.Or(err, checkCost(inner, depth+1))
		}
	case json.Number:
		digits, exponent, _ := strings.Cut(strings.ToLower(value.String()), "e")
		if power, _ := strconv.ParseUint(strings.TrimLeft(exponent, "+-"), 10, 64); len(digits) > maxDigits || power > maxExponent {
			return problem.New(problem.SchemaViolation, "a number has over %d digits or an exponent over %d, the limits for a message with a schema", maxDigits, maxExponent)
		}
	}
	return err
}

// Package expr defines the expressions that a routes file can apply to a message: filters,
// transforms and schemas. Their compilers are in the subpackages, which have large
// dependencies, and which only package config imports.
package expr

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// Input is what an expression sees of a message.
type Input struct {
	ID, Message, RoutingKey string
	Header                  http.Header
	Body                    []byte
	// KeyIsLost says that the routing key is not known. A filter whose result depends on it lets the message through.
	KeyIsLost bool
	// Vars are a transform's strings, by name.
	Vars map[string]any
}

// DecodeBody returns the body as a value, and reports whether it is JSON. Numbers stay
// json.Number, which keeps their digits.
func (in Input) DecodeBody() (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(in.Body))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil && len(bytes.TrimSpace(in.Body[decoder.InputOffset():])) == 0
}

// HeaderValues returns each header's first value, by its name in lower case.
func (in Input) HeaderValues() map[string]any {
	values := make(map[string]any, len(in.Header))
	for name, list := range in.Header {
		values[strings.ToLower(name)] = list[0]
	}
	return values
}

// Filter says which messages a subscription wants. It is safe for concurrent use.
type Filter interface {
	// Evaluate reports whether the message is wanted. ok is false if the expression failed.
	Evaluate(in Input) (wanted, ok bool)
}

// Transform makes the body that a webhook gets. It is safe for concurrent use.
type Transform interface {
	// Apply fails with a [*TransformError], or with ctx's error if that ends while it waits for its turn.
	Apply(ctx context.Context, in Input) ([]byte, error)
}

// TransformError says why a transform gave no body. Its text quotes no value.
type TransformError struct {
	Reason string
	// Quoted is the program's own error, if it has one. It quotes the payload and the vars, so never log it.
	Quoted error
}

func (e *TransformError) Error() string { return "the transform " + e.Reason }

// Schema checks JSON bodies. It is safe for concurrent use.
type Schema interface {
	// Validate names each field that breaks the schema, but no field's value.
	Validate(body []byte) error
}

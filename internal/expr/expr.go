// Package expr defines the expressions that a routes file can apply to a message: filters
// and schemas. Their compilers are in the subpackages. Only package config imports filter
// and schema, which have large dependencies.
package expr

import "net/http"

// Input is what an expression sees of a message.
type Input struct {
	Message, RoutingKey string
	Header              http.Header
	Body                []byte
	// KeyIsLost says that the routing key is not known. A filter that hangs on it wants the message.
	KeyIsLost bool
}

// Filter says which messages a subscription wants. It is safe for concurrent use.
type Filter interface {
	// Evaluate reports whether the message is wanted. ok is false if the expression failed.
	Evaluate(in Input) (wanted, ok bool)
}

// Schema checks JSON bodies. It is safe for concurrent use.
type Schema interface {
	// Validate names each field that breaks the schema, but no field's value.
	Validate(body []byte) error
}

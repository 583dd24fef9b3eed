package field

import (
	"errors"
	"regexp"
	"strings"
)

// Value is fixed text, or else one placeholder such as {body.tenant} or {id}.
type Value struct {
	Text string
	Ref  *Ref // nil for fixed text
}

// The placeholders that stand for what the gateway itself knows of a message.
var (
	messageID   = Ref{text: "id"}
	messageName = Ref{text: "message"}
	routingKey  = Ref{text: "routing_key"}
)

// valuePlaceholder leaves other braces alone, and those of a variable such as ${id}.
var valuePlaceholder = regexp.MustCompile(`(?i)(?:^|[^$])\{\s*((?:body|header)\.[^{}]*?|id|message|routing_key)\s*\}`)

// ParseValue looks for a placeholder in a value as it was written. Without one, the value
// is expanded, which is the same with its variables replaced.
func ParseValue(written, expanded string) (Value, error) {
	written = strings.TrimSpace(written)
	match := valuePlaceholder.FindStringSubmatch(written)
	switch {
	case match == nil:
		return Value{Text: expanded}, nil
	case match[0] != written || written[0] != '{':
		return Value{}, errors.New(`needs a placeholder to be the whole value, as in "{body.tenant}"`)
	}
	ref := &Ref{text: strings.ToLower(match[1])}
	if !strings.Contains(match[1], ".") {
		return Value{Ref: ref}, nil
	}
	return Value{Ref: ref}, ref.UnmarshalText([]byte(match[1]))
}

// Read returns the value for one message.
func (v Value) Read(from Source) (string, error) {
	if v.Ref == nil {
		return v.Text, nil
	}
	return v.Ref.Read(from)
}

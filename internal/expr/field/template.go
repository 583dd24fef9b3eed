package field

import (
	"errors"
	"regexp"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

// Template is a routing key in which whole segments may be placeholders, as in
// order.{body.region}. The zero Template is the empty key.
type Template struct {
	literals []string // around and between the refs
	refs     []Ref
}

// literal returns the text before the i-th ref, or after the last.
func (t Template) literal(i int) string {
	if t.literals == nil {
		return ""
	}
	return t.literals[i]
}

// Literal returns the template of a fixed routing key.
func Literal(key string) Template { return Template{literals: []string{key}} }

// WithEventType returns the template of a provider's routing keys.
func WithEventType(name string) Template {
	return Template{literals: []string{name + ".", ""}, refs: []Ref{eventType}}
}

var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Template) UnmarshalText(text []byte) error {
	parsed := Template{literals: placeholder.Split(string(text), -1)}
	for _, match := range placeholder.FindAllSubmatch(text, -1) {
		var ref Ref
		if err := ref.UnmarshalText(match[1]); err != nil {
			return err
		}
		parsed.refs = append(parsed.refs, ref)
	}
	skeleton := parsed.fill("{}")
	for segment := range strings.SplitSeq(skeleton, ".") {
		switch {
		case segment == "*" || segment == "#":
			return errors.New(`cannot hold "*" or "#"; wildcards belong in a subscription's bind`)
		case segment != "{}" && strings.ContainsAny(segment, "{}"):
			return errors.New("needs each placeholder to be a whole segment, as in order.{body.region}")
		}
	}
	if err := wire.CheckShort(skeleton); err != nil {
		return err
	}
	*t = parsed
	return nil
}

func (t Template) fill(with string) string { return strings.Join(t.literals, with) }

// String is the template as it was written.
func (t Template) String() string {
	var text strings.Builder
	for i, ref := range t.refs {
		text.WriteString(t.literals[i] + "{" + ref.String() + "}")
	}
	return text.String() + t.literal(len(t.refs))
}

// Refs lists the placeholders.
func (t Template) Refs() []Ref { return t.refs }

// IsFixed reports whether the template has no placeholder, and so gives one key.
func (t Template) IsFixed() bool { return len(t.refs) == 0 }

// Binding is the topic binding that takes every key of the template. Neighbouring
// placeholders share one "#", since RabbitMQ limits how many a binding may have.
func (t Template) Binding() string {
	parts := []string{t.literal(0)}
	for i := range t.refs {
		if literal, last := t.literals[i+1], i == len(t.refs)-1; last || literal != "." {
			parts = append(parts, literal)
		}
	}
	return strings.Join(parts, "#")
}

// UnmergedBinding is [Template.Binding] with a "#" for each placeholder.
func (t Template) UnmergedBinding() string { return t.fill("#") }

// Keys is the set of keys that the template can give. A value may hold dots,
// so a placeholder stands for one word or more.
func (t Template) Keys() topology.Pattern { return topology.Pattern(t.fill("*.#")) }

// Expand returns the routing key for one message.
func (t Template) Expand(from Source) (string, error) {
	var key strings.Builder
	key.WriteString(t.literal(0))
	for i, ref := range t.refs {
		value, err := ref.Read(from)
		if err != nil {
			return "", err
		}
		key.WriteString(value)
		key.WriteString(t.literals[i+1])
		if err := wire.CheckShort(key.String()); err != nil {
			return "", problem.New(problem.InvalidField, "%s goes into the routing key, which %v", ref, err)
		}
	}
	return key.String(), nil
}

package topology

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Exchange is where messages are published.
type Exchange struct {
	Name string
	Type ExchangeType
	// Alternate names the exchange, and its queue, for what no binding takes. It may be "".
	Alternate string
	// External says that it is another program's, and so is never declared.
	External bool
	// ForFaults says that only faults are published to it.
	ForFaults bool
	// Retention keeps its messages, or is nil.
	Retention *Retention
}

// Equal reports whether two exchanges are the same in every setting.
func (e Exchange) Equal(other Exchange) bool { return reflect.DeepEqual(e, other) }

// Arguments are those with which the exchange is declared.
func (e Exchange) Arguments() map[string]any {
	if e.Alternate == "" {
		return map[string]any{}
	}
	return map[string]any{"alternate-exchange": e.Alternate}
}

// AlternateQueue is for an exchange that has an alternate.
func (e Exchange) AlternateQueue() Queue {
	return Queue{Name: e.Alternate, Type: Quorum, Exchange: e.Alternate}
}

// ExchangeType says how an exchange routes.
type ExchangeType string

// The exchange types.
const (
	Topic   ExchangeType = "topic"
	Direct  ExchangeType = "direct"
	Fanout  ExchangeType = "fanout"
	Headers ExchangeType = "headers"
)

// Choices lists the values that a routes file may use.
func (ExchangeType) Choices() []string {
	return []string{string(Topic), string(Direct), string(Fanout), string(Headers)}
}

// Binding routes an exchange's messages to a queue.
type Binding struct {
	Exchange, Key string
	Match         Match // on a headers exchange
}

func (b Binding) String() string {
	if b.Match != "" {
		return fmt.Sprintf("exchange %q, headers %s", b.Exchange, b.Match)
	}
	return fmt.Sprintf("exchange %q, key %q", b.Exchange, b.Key)
}

// Takes reports whether the binding, on an exchange of this type, takes a message.
func (b Binding) Takes(kind ExchangeType, key string, headers map[string]any) bool {
	if kind == Headers {
		return b.Match.Holds(func(name, value string) bool { return headers[name] == value })
	}
	return kind.Routes(b.Key, key)
}

// Match is what a binding asks of a message's headers. It holds the binding's arguments as a
// JSON object, so that bindings can be compared. The zero Match takes every message.
type Match string

// ArgMatch is the argument of a binding that says whether all of the others must match, or any.
const ArgMatch = "x-match"

// NewMatch returns the match with these arguments.
func NewMatch(arguments map[string]string) Match {
	text, _ := json.Marshal(arguments) // strings cannot fail, and their keys come out sorted
	return Match(text)
}

// Arguments are those with which the binding is made.
func (m Match) Arguments() map[string]any {
	arguments := map[string]any{}
	_ = json.Unmarshal([]byte(m), &arguments) // only the zero Match fails
	return arguments
}

// Holds reports whether a message is taken, if has says which headers it has.
func (m Match) Holds(has func(name, value string) bool) bool {
	arguments := m.Arguments()
	needsAll := !strings.HasPrefix(fmt.Sprint(arguments[ArgMatch]), "any")
	delete(arguments, ArgMatch)
	for name, value := range arguments {
		if has(name, fmt.Sprint(value)) != needsAll {
			return !needsAll
		}
	}
	return needsAll
}

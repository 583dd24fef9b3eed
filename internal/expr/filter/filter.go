// Package filter decides, by a CEL expression, which messages a subscription wants.
package filter

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"golang.org/x/sync/semaphore"

	"github.com/hopgate/hopgate/internal/expr"
)

// maxCost allows a pass over a list of about 150,000 items, and no nested passes over a long one.
const maxCost = 1_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("body", cel.DynType),
		cel.Variable("header", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("message", cel.StringType),
		cel.Variable("routing_key", cel.StringType),
		cel.CrossTypeNumericComparisons(true),
		cel.CustomTypeAdapter(adapter{}),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
	)
})

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	program cel.Program
	parsing *semaphore.Weighted // the bytes of the bodies that it holds parsed
}

// SyntaxError says where an expression does not compile.
type SyntaxError struct {
	Column int
	Reason string // which may quote the expression
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("is not valid CEL at column %d: %s", e.Column, e.Reason)
}

var capitalHeader = regexp.MustCompile(`\bheader\[\s*["'][^"']*[A-Z]|["'][^"']*[A-Z][^"']*["']\s+in\s+header\b`)

// Compile compiles and checks an expression.
func Compile(text string) (*Filter, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	switch {
	case issues.Err() != nil:
		first := issues.Errors()[0]
		return nil, &SyntaxError{first.Location.Column() + 1, first.Message}
	case !checked.OutputType().IsAssignableType(cel.BoolType):
		return nil, fmt.Errorf("must give true or false, but gives a %s", checked.OutputType())
	case capitalHeader.MatchString(text):
		return nil, errors.New("must name headers in lower case")
	}
	program, err := env.Program(checked, cel.CustomDecoratorV2(mixNumbers), cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	return &Filter{program, semaphore.NewWeighted(maxParsing)}, err
}

// Evaluate reports whether the message is wanted. ok is false if the expression failed. It
// returns no error, since CEL's errors quote the payload.
func (f *Filter) Evaluate(in expr.Input) (wanted, ok bool) {
	var routingKey any = in.RoutingKey
	if in.KeyIsLost {
		routingKey = types.NewUnknown(0, nil)
	}
	endTurn := func() {}
	defer func() { endTurn() }()
	result, _, _ := f.program.Eval(map[string]any{
		"message":     in.Message,
		"routing_key": routingKey,
		"header":      func() any { return in.HeaderValues() }, // CEL calls these on first use
		"body": func() any {
			endTurn = f.awaitTurn(len(in.Body))
			return bodyOf(in)
		},
	})
	if types.IsUnknown(result) {
		return true, true
	}
	matches, ok := result.(types.Bool)
	return bool(matches), ok
}

// A parsed body can take 55 times its size, so bodies take turns. Small ones hardly ever wait.
const (
	maxParsing = 1 << 20  // bytes of one filter's bodies at once, or one larger body
	largeBody  = 64 << 10 // past which a body also needs one of largeTurns
)

// largeTurns are for all filters together. Each has few bodies in this line, so none can crowd out another.
var largeTurns = make(chan struct{}, max(min(runtime.GOMAXPROCS(0), 4), 2))

func (f *Filter) awaitTurn(size int) (end func()) {
	weight := int64(min(size, maxParsing))
	_ = f.parsing.Acquire(context.Background(), weight) // which fails only if its context ends
	if size > largeBody {
		largeTurns <- struct{}{}
	}
	return func() {
		if size > largeBody {
			<-largeTurns
		}
		f.parsing.Release(weight)
	}
}

// bodyOf returns null for a body that is not JSON.
func bodyOf(in expr.Input) any {
	if value, ok := in.DecodeBody(); ok && value != nil {
		return value
	}
	return types.NullValue
}

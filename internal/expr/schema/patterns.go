package schema

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// Limits on the patterns that need backtracking, whose time can be exponential in a string's length.
const (
	// quickPatternTime is what a body's patterns get before it must wait for its turn.
	quickPatternTime = 5 * time.Millisecond
	// patternTimePerMiB is what they then get, for each MiB of the body or part of one.
	patternTimePerMiB = 250 * time.Millisecond
	// maxPatternSize keeps compiling, which is quadratic and cannot be stopped, to a few milliseconds.
	maxPatternSize = 4 << 10
	maxStackSlots  = 1 << 20
)

var (
	errPatternsTooSlow = errors.New("the patterns are over their limit")
	errPatternTooLong  = errors.New("a pattern that needs backtracking may have at most 4 KiB")
)

func init() { regexp2.SetTimeoutCheckPeriod(2 * time.Millisecond) } // the default is longer than a quick check

// compilePattern takes Go's engine, which is linear, for each pattern that it understands.
// The rest, such as a lookahead, are read as ECMA-262. The library calls this for the
// schema's patterns, and also for a body's strings of the format "regex".
func (v *validator) compilePattern(text string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return linear, nil
	}
	if len(text) > maxPatternSize {
		return nil, errPatternTooLong
	}
	defer v.spendPatternTime(time.Now())
	stack := regexp2.OptionMaxBacktrackingStackSize(maxStackSlots)
	compiled, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode, stack)
	if err != nil { // many schemas have escapes such as \_, which only the older mode allows
		compiled, err = regexp2.Compile(text, regexp2.ECMAScript, stack)
	}
	return &backtracking{compiled, v}, err
}

// longPatternIn looks for errPatternTooLong in a schema's faults, where the library puts it after the whole pattern.
func longPatternIn(err error) error {
	switch err := err.(type) { //nolint:errorlint // the library's errors do not unwrap
	case *jsonschema.SchemaValidationError:
		return longPatternIn(err.Err)
	case *jsonschema.ValidationError:
		if format, ok := err.ErrorKind.(*kind.Format); ok && errors.Is(format.Err, errPatternTooLong) {
			return fmt.Errorf("%w; shorten the one that begins %.40q", errPatternTooLong, format.Got)
		}
		for _, cause := range err.Causes {
			if found := longPatternIn(cause); found != nil {
				return found
			}
		}
	}
	return nil
}

// backtracking is a pattern that spends its validator's time.
type backtracking struct {
	*regexp2.Regexp
	validator *validator
}

func (p *backtracking) MatchString(text string) bool {
	defer p.validator.spendPatternTime(time.Now())
	p.MatchTimeout = p.validator.patternTimeLeft
	matches, err := p.Regexp.MatchString(text)
	if err != nil { // false would pass under "not"
		panic(stop{errPatternsTooSlow})
	}
	return matches
}

func (v *validator) spendPatternTime(since time.Time) {
	v.patternTimeLeft -= time.Since(since)
	if v.patternTimeLeft <= 0 {
		panic(stop{errPatternsTooSlow})
	}
}

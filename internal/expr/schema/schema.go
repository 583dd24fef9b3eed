// Package schema validates JSON bodies against a JSON Schema.
package schema

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	idle chan *validator
	// slow holds the one validator for bodies whose patterns take long. They take
	// turns, so that they keep no other body waiting, and leave it a core.
	slow chan *validator
}

// Compile loads a schema, and the files that it refers to, through read.
func Compile(path string, read func(path string) (string, error)) (*Schema, error) {
	s := &Schema{idle: make(chan *validator, min(runtime.GOMAXPROCS(0), 4)), slow: make(chan *validator, 1)}
	for _, pool := range []chan *validator{s.idle, s.slow} {
		for range cap(pool) {
			v, err := newValidator(path, read)
			if err := cmp.Or(longPatternIn(err), err); err != nil {
				return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
			}
			pool <- v
		}
	}
	return s, nil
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
	maxListed = 100 // violations in the error's list
	maxNamed  = 10  // violations in the error's text
)

// Validate names each field of a JSON body that breaks the schema, but no field's value.
func (s *Schema) Validate(body []byte) error {
	err := s.validateQuickly(body)
	if errors.Is(err, errPatternsTooSlow) { // perhaps only because this goroutine had no core for a while
		err = s.validateQuickly(body)
	}
	if errors.Is(err, errPatternsTooSlow) {
		err = s.validateSlowly(body)
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](err)
	if !failed {
		return err
	}
	var found violations
	found.collect(failure, "", "")
	slices.SortFunc(found, func(a, b problem.Violation) int {
		return cmp.Or(cmp.Compare(a.Pointer, b.Pointer), cmp.Compare(a.Detail, b.Detail))
	})
	found = slices.Compact(found)

	var named []string
	for _, v := range found[:min(len(found), maxNamed)] {
		named = append(named, cmp.Or(v.Pointer, "the body")+" "+v.Detail)
	}
	if len(found) > maxNamed {
		named = append(named, "and more")
	}
	result := problem.New(problem.SchemaViolation, "the body breaks its schema: %s", strings.Join(named, "; "))
	result.Violations = found[:min(len(found), maxListed)]
	return result
}

func (s *Schema) validateQuickly(body []byte) error {
	v := <-s.idle
	defer func() { s.idle <- v }()
	return v.validate(body, quickPatternTime)
}

// maxTurnWait bounds the line of bodies that wait for the slow validator.
const maxTurnWait = 5 * time.Second

func (s *Schema) validateSlowly(body []byte) error {
	select {
	case v := <-s.slow:
		defer func() { s.slow <- v }()
		limit := patternTimePerMiB * time.Duration(1+len(body)>>20)
		if err := v.validate(body, limit); !errors.Is(err, errPatternsTooSlow) {
			return err
		}
		return refuse("its strings need over %v, or too much memory, to match its patterns; send shorter ones, or simplify the patterns", limit)
	case <-time.After(maxTurnWait):
		return problem.New(problem.Overloaded, "this body is slow to match against its schema's patterns, and too many others are waiting for that, so it was not published; send it again later")
	}
}

package schema

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/hopgate/hopgate/internal/problem"
)

// violations adds the fields that an error is about. The library's own messages
// would quote their values.
func violations(found []problem.Violation, failure *jsonschema.ValidationError) []problem.Violation {
	here := pointer(failure.InstanceLocation...)
	each := func(fields []string, detail string) []problem.Violation {
		for _, field := range fields {
			found = append(found, problem.Violation{Pointer: here + pointer(field), Detail: detail})
		}
		return found
	}
	switch broken := failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			found = violations(found, cause)
		}
		return found
	case *kind.Required:
		return each(broken.Missing, "is required")
	case *kind.DependentRequired:
		return each(broken.Missing, "is required with "+broken.Prop)
	case *kind.Dependency:
		return each(broken.Missing, "is required with "+broken.Prop)
	case *kind.AdditionalProperties:
		return each(broken.Properties, "is not allowed")
	case *kind.PropertyNames:
		return each([]string{broken.Property}, "has a name that is not allowed")
	case *kind.AnyOf, *kind.OneOf:
		for _, cause := range failure.Causes {
			for _, v := range violations(nil, cause) {
				found = append(found, problem.Violation{Pointer: v.Pointer, Detail: v.Detail + ", in one of the allowed forms"})
			}
		}
	}
	return append(found, problem.Violation{Pointer: here, Detail: demand(failure.ErrorKind)})
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

// pointer writes a path as in RFC 6901. It shortens a key that would swell the answer.
func pointer(keys ...string) string {
	var text strings.Builder
	for _, key := range keys {
		text.WriteString("/" + escapePointer.Replace(key[:min(len(key), 200)]))
	}
	return text.String()
}

// demand says what the schema wants of a value.
func demand(broken jsonschema.ErrorKind) string {
	switch broken := broken.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(broken.Want, " or "), broken.Got)
	case *kind.Enum:
		return "must be one of " + asJSON(broken.Want)
	case *kind.Const:
		return "must be " + asJSON(broken.Want)
	case *kind.Format:
		return "must have the format " + broken.Want
	case *kind.Pattern:
		return "must match " + broken.Want
	case *kind.Minimum:
		return "must be at least " + decimal(broken.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(broken.Want)
	case *kind.ExclusiveMinimum:
		return "must be over " + decimal(broken.Want)
	case *kind.ExclusiveMaximum:
		return "must be under " + decimal(broken.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(broken.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", broken.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", broken.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items", broken.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", broken.Want)
	case *kind.FalseSchema, *kind.Not:
		return "is not allowed"
	default:
		return "must satisfy " + strings.Join(broken.KeywordPath(), "/")
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it was read from JSON
	return fmt.Sprintf("%.500s", text)
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

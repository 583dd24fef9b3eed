package decode

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/model"
)

// Enum is a string type that has a fixed set of values.
type Enum interface{ Choices() []string }

func (d *Decoder) decodeScalar(n *Node, target reflect.Value, tag reflect.StructTag) {
	switch n.shape {
	case null:
		d.Errorf(n, `%s has no value; put quotes around a value that starts with "#"`, n.Name())
		return
	case list, mapping:
		d.Errorf(n, `%s must be a single value; put quotes around a value that starts with "{" or "["`, n.Name())
		return
	case scalar:
	}
	text, err := d.expand(n, target, tag)
	if err != nil {
		d.Errorf(n, "%v", err)
		return
	}
	err = setScalar(target, text)
	if err == nil {
		err = checkRange(target, tag)
	}
	if err != nil {
		d.Errorf(n, "%s %v", n.Name(), err)
	}
}

// setScalar parses text into target. Its errors complete a sentence that starts
// with the key, and do not quote the text, which may be a secret.
func setScalar(target reflect.Value, text string) (err error) {
	switch value := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return value.UnmarshalText([]byte(text))
	case Enum:
		choice := NormalKey(text)
		if !slices.Contains(value.Choices(), choice) {
			return fmt.Errorf("must be one of: %s", strings.Join(value.Choices(), ", "))
		}
		target.SetString(choice)
	case *time.Duration:
		*value, err = model.ParseDuration(text)
		if err != nil {
			return errors.New("must be a duration with a unit, such as 500ms, 30s, 5m, 24h or 7d")
		}
	case *int:
		*value, err = strconv.Atoi(text)
		if err != nil {
			return errors.New("must be a whole number")
		}
	case *float64:
		*value, err = strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(*value) {
			return errors.New("must be a number, such as 0.2")
		}
	case *bool:
		word := strings.ToLower(text)
		*value = word == "true" || word == "yes" || word == "on"
		if !*value && word != "false" && word != "no" && word != "off" {
			return errors.New("must be true or false")
		}
	default:
		if text == "" {
			return errors.New("is empty")
		}
		target.SetString(text)
	}
	return nil
}

func checkRange(value reflect.Value, tag reflect.StructTag) error {
	number := func(v reflect.Value) float64 { return v.Convert(reflect.TypeFor[float64]()).Float() }
	limit := func(text string) float64 {
		parsed := reflect.New(value.Type()).Elem()
		if err := setScalar(parsed, text); err != nil {
			panic(fmt.Sprintf("the limit in tag %s %v", tag, err))
		}
		return number(parsed)
	}
	if least := tag.Get("min"); least != "" && number(value) < limit(least) {
		return fmt.Errorf("must be at least %s", least)
	}
	if most := tag.Get("max"); most != "" && number(value) > limit(most) {
		return fmt.Errorf("must be at most %s", most)
	}
	return nil
}

// Package decode fills tagged structs from YAML, and reports every mistake with
// its line. It knows nothing of routes.
//
// The tag yaml names a field's key, and default, min, max and required constrain
// its value. The values of a map with the tag deferred are left empty, for the
// caller to decode once it knows what they inherit. A list needs the tag empty to
// be allowed no items.
package decode

import (
	"cmp"
	"encoding"
	"maps"
	"reflect"
	"sync"
)

// Expander returns a scalar's text with references such as ${VAR} replaced. target
// and tag describe the field that will hold the value.
type Expander func(n *Node, target reflect.Value, tag reflect.StructTag) (string, error)

// Decoder parses and decodes YAML, and collects the errors that it finds.
type Decoder struct {
	Errors ErrorList

	expand   Expander
	nodes    int           // parsed so far, of all files
	sections map[any]*Node // what each struct was decoded from, by its address
}

// New returns a decoder that passes each scalar through expand.
func New(expand Expander) *Decoder { return &Decoder{expand: expand, sections: map[any]*Node{}} }

// Errorf reports a mistake at n and marks it invalid. It reports nothing if n is
// already invalid, or is a stand-in, whose real value is unknown.
func (d *Decoder) Errorf(n *Node, format string, args ...any) {
	if !n.Invalid && !n.StandIn {
		d.Errors.Add(n.Position, format, args...)
	}
	n.Invalid = true
}

// Decode fills the value that target points to. It reports each mistake and
// carries on, so that one run finds them all.
func (d *Decoder) Decode(n *Node, target any) { d.decode(n, reflect.ValueOf(target).Elem(), "") }

// IsText reports whether values of a type parse their own text.
func IsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// TextOrMapping is a type that parses its own text, and may also be written as a mapping.
type TextOrMapping interface {
	// Mapping returns a pointer to the map that such a mapping fills.
	Mapping() any
}

func (d *Decoder) decode(n *Node, target reflect.Value, tag reflect.StructTag) {
	either, isEither := reflect.TypeAssert[TextOrMapping](target.Addr())
	switch kind := target.Kind(); {
	case isEither && n.shape == mapping:
		d.decodeMap(n, reflect.ValueOf(either.Mapping()).Elem(), "")
	case IsText(target.Type()):
		d.decodeScalar(n, target, tag)
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(n, target.Elem(), tag)
	case kind == reflect.Struct:
		d.decodeStruct(n, target)
	case kind == reflect.Map:
		d.decodeMap(n, target, tag)
	case kind == reflect.Slice:
		d.decodeList(n, target, tag)
	default:
		d.decodeScalar(n, target, tag)
	}
}

var keysByType sync.Map

// Keys returns a struct's fields by their keys in the file. The map is cached, so
// the caller must not change it.
func Keys(t reflect.Type) map[string]reflect.StructField {
	if keys, ok := keysByType.Load(t); ok {
		return keys.(map[string]reflect.StructField)
	}
	keys := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if key := field.Tag.Get("yaml"); key != "" {
			keys[key] = field
		}
	}
	keysByType.Store(t, keys)
	return keys
}

func (d *Decoder) decodeStruct(n *Node, target reflect.Value) {
	d.sections[target.Addr().Interface()] = n
	keys := Keys(target.Type())
	seen := map[string]bool{}
	for _, value := range d.entries(n) {
		key := NormalKey(value.key.Text)
		field, known := keys[key]
		switch {
		case !known:
			d.rejectKey(n, value, keys)
		case seen[key]:
			d.Errorf(value.key, "%s is set twice", value.Name())
		default:
			seen[key] = true
			d.decode(value, target.FieldByIndex(field.Index), field.Tag)
		}
	}
	for key, field := range keys {
		if !seen[key] {
			d.decodeAbsent(n, key, target.FieldByIndex(field.Index), field.Tag)
		}
	}
}

// rejectKey reports an unknown key. The key that was probably meant then counts
// as present but invalid, so that it is not reported as missing too.
func (d *Decoder) rejectKey(parent, value *Node, keys map[string]reflect.StructField) {
	written := value.key.Text
	d.Errors.Add(value.key.Position, "unknown key %s%s", value.key.Quoted(), DidYouMean(written, maps.Keys(keys)))
	if meant := closest(written, maps.Keys(keys)); meant != "" && parent.Child(meant) == nil {
		value.key.Text, value.Invalid = meant, true
	}
}

// decodeAbsent handles a key that the file leaves out: it applies the default, or
// reports the key if it is required.
func (d *Decoder) decodeAbsent(parent *Node, key string, target reflect.Value, tag reflect.StructTag) {
	heading := cmp.Or(parent.key, parent)
	absent := &Node{Position: heading.Position, key: &Node{Position: heading.Position, shape: scalar, Text: key}, Invalid: parent.Invalid || parent.Child(key) != nil}
	text, hasDefault := tag.Lookup("default")
	switch {
	case hasDefault:
		absent.shape, absent.Text = scalar, text
		d.decode(absent, target, tag)
	case target.Kind() == reflect.Struct && !IsText(target.Type()):
		d.decode(absent, target, tag)
	case tag.Get("required") != "":
		d.Errorf(absent, "%s needs %q", parent.Name(), key)
		if parent.Child(key) == nil {
			parent.Set([]string{key}, absent)
		}
	}
}

func (d *Decoder) decodeMap(n *Node, target reflect.Value, tag reflect.StructTag) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, value := range d.entries(n) {
		key, element := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		if err := setScalar(key, value.key.Text); err != nil {
			d.Errorf(value.key, "a key under %s %v", n.Name(), err)
			continue
		}
		if target.MapIndex(key).IsValid() {
			d.Errorf(value.key, "%s is set twice", value.Name())
			continue
		}
		if tag.Get("deferred") != "" {
			element.Set(reflect.New(element.Type().Elem()))
			d.sections[element.Interface()] = value
		} else {
			d.decode(value, element, "")
		}
		target.SetMapIndex(key, element)
	}
}

// entries returns the values of a mapping. A heading with nothing under it has none.
func (d *Decoder) entries(n *Node) []*Node {
	if n.shape != mapping {
		if n.shape != null {
			d.Errorf(n, `%s must be a mapping of "key: value" lines`, n.Name())
		}
		return nil
	}
	var values []*Node
	for _, value := range n.children {
		if value.bareKey {
			d.Errorf(value.key, `this entry has no value; write "key: value", with a space after the colon`)
			value.Invalid = true
			continue
		}
		values = append(values, value)
	}
	return values
}

func (d *Decoder) decodeList(n *Node, target reflect.Value, tag reflect.StructTag) {
	size := 1
	if n.shape == list {
		size = len(n.children)
	}
	if size == 0 && tag.Get("empty") == "" {
		d.Errorf(n, "%s needs at least one value", n.Name())
	}
	target.Set(reflect.MakeSlice(target.Type(), size, size))
	for i := range size {
		d.decode(n.Item(i), target.Index(i), tag)
	}
	for i := range size {
		n.Invalid = n.Invalid || n.Item(i).Invalid
	}
}

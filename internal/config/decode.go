package config

import (
	"cmp"
	"encoding"
	"maps"
	"reflect"
	"slices"
	"sync"
)

// decode fills target from n. It reports each fault and carries on, so that one
// run finds them all.
func (l *loader) decode(n *node, target reflect.Value, tag reflect.StructTag) {
	_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	switch kind := target.Kind(); {
	case isText:
		l.decodeScalar(n, target, tag)
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		l.decode(n, target.Elem(), tag)
	case kind == reflect.Struct:
		l.decodeStruct(n, target)
	case kind == reflect.Map:
		l.decodeMap(n, target, tag)
	case kind == reflect.Slice:
		l.decodeList(n, target, tag)
	default:
		l.decodeScalar(n, target, tag)
	}
}

var keysByType sync.Map

// keysOf returns a struct's fields by their keys in the file. The map is shared.
func keysOf(t reflect.Type) map[string]reflect.StructField {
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

func (l *loader) decodeStruct(n *node, target reflect.Value) {
	if s, ok := reflect.TypeAssert[located](target.Addr()); ok {
		s.decodedFrom(n)
	}
	if _, ok := reflect.TypeAssert[interface{ deferred() }](target.Addr()); ok {
		return
	}
	keys := keysOf(target.Type())
	seen := map[string]bool{}
	for _, value := range l.entries(n) {
		key := normalKey(value.key.text)
		field, known := keys[key]
		switch {
		case !known:
			l.rejectKey(n, value, keys)
		case seen[key]:
			l.fault(value.key, "%s is set twice", value.name())
		default:
			seen[key] = true
			l.decode(value, target.FieldByIndex(field.Index), field.Tag)
		}
	}
	for key, field := range keys {
		if !seen[key] {
			l.decodeAbsent(n, key, target.FieldByIndex(field.Index), field.Tag)
		}
	}
}

// rejectKey reports an unknown key. The key that was probably meant then counts
// as present but faulty, so that it is not reported as missing too.
func (l *loader) rejectKey(parent, value *node, keys map[string]reflect.StructField) {
	written := value.key.text
	l.faults.add(value.key.at, "unknown key %s%s", value.key.quoted(), didYouMean(written, maps.Keys(keys)))
	if meant := closest(written, maps.Keys(keys)); meant != "" && parent.child(meant) == nil {
		value.key.text, value.faulty = meant, true
	}
}

func (l *loader) decodeAbsent(parent *node, key string, target reflect.Value, tag reflect.StructTag) {
	heading := cmp.Or(parent.key, parent)
	absent := &node{at: heading.at, key: &node{at: heading.at, shape: scalar, text: key}, faulty: parent.faulty || parent.child(key) != nil}
	_, isSection := reflect.TypeAssert[located](target.Addr())
	switch text, hasDefault := tag.Lookup("default"); {
	case hasDefault:
		absent.shape, absent.text = scalar, text
		l.decode(absent, target, tag)
	case isSection:
		l.decode(absent, target, tag)
	case tag.Get("required") != "":
		l.fault(absent, "%s needs %q", parent.name(), key)
		if parent.child(key) == nil {
			parent.set([]string{key}, absent)
		}
	}
}

func (l *loader) decodeMap(n *node, target reflect.Value, tag reflect.StructTag) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, value := range l.entries(n) {
		key, element := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		if err := setScalar(key, value.key.text); err != nil {
			l.fault(value.key, "a key under %s %v", n.name(), err)
			continue
		}
		if target.MapIndex(key).IsValid() {
			l.fault(value.key, "%s is set twice", value.name())
			continue
		}
		l.decode(value, element, "")
		target.SetMapIndex(key, element)
	}
	if len(n.children) == 0 && tag.Get("required") != "" {
		l.fault(n, "%s needs at least one entry", n.name())
	}
}

// entries returns the values of a mapping. A heading with nothing under it has none.
func (l *loader) entries(n *node) []*node {
	if n.shape != mapping {
		if n.shape != null {
			l.fault(n, `%s must be a mapping of "key: value" lines`, n.name())
		}
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.children), func(value *node) bool {
		if value.dangling {
			l.fault(value.key, `this entry has no value; write "key: value", with a space after the colon`)
		}
		return value.dangling
	})
}

func (l *loader) decodeList(n *node, target reflect.Value, tag reflect.StructTag) {
	size := 1
	if n.shape == list {
		size = len(n.children)
	}
	if size == 0 {
		l.fault(n, "%s needs at least one value", n.name())
	}
	target.Set(reflect.MakeSlice(target.Type(), size, size))
	for i := range size {
		l.decode(n.item(i), target.Index(i), tag)
	}
	for i := range size {
		n.faulty = n.faulty || n.item(i).faulty
	}
}

package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// node is a value as it was written, in a file, a variable or a flag.
type node struct {
	at       position
	shape    shape
	key      *node   // under which it stands; a list's items share the list's
	text     string  // of a scalar, before ${...} is expanded
	children []*node // of a list or a mapping
	dangling bool    // a lone word inside { }, which YAML reads as a key, and which may be a secret
	verbatim bool    // from a variable or a flag, and so not expanded
	standIn  bool    // its variable is unset, and a throwaway value took its place
	faulty   bool    // already reported, so that one mistake makes one fault
}

// name is the key that n stands under, as the subject of a message.
func (n *node) name() string {
	if n.key == nil {
		return "the file"
	}
	return strings.Trim(strconv.Quote(n.key.text), `"`)
}

// quoted is n for a message. A secret from a variable shows as ${VARIABLE}.
func (n *node) quoted() string { return strconv.Quote(n.text) }

// child returns the value of a key, or nil.
func (n *node) child(key string) *node {
	if n == nil || n.shape != mapping {
		return nil
	}
	i := slices.IndexFunc(n.children, func(c *node) bool { return normalKey(c.key.text) == key })
	if i < 0 {
		return nil
	}
	return n.children[i]
}

// entry returns the value of a key that is a user's own, and so is matched exactly.
func (n *node) entry(key string) *node {
	return n.children[slices.IndexFunc(n.children, func(c *node) bool { return c.key.text == key })]
}

// item returns the i-th value of a list, which may have been written as one bare value.
func (n *node) item(i int) *node {
	if n.shape == list {
		return n.children[i]
	}
	return n
}

// set puts value at a path of keys below n, in place of what was there.
func (n *node) set(path []string, value *node) {
	if n.shape == null {
		n.shape = mapping
	}
	if n.shape != mapping {
		return // the decoder reports it
	}
	child := n.child(path[0])
	if child == nil {
		child = &node{at: value.at}
		n.children = append(n.children, child)
	}
	key := cmp.Or(child.key, &node{at: value.at, shape: scalar, text: path[0]})
	if len(path) > 1 {
		child.set(path[1:], value)
	} else {
		*child = *value
		for _, item := range child.children {
			item.key = key
		}
	}
	child.key = key
}

// normalKey lets Max-Size mean max_size.
func normalKey(key string) string { return strings.ReplaceAll(strings.ToLower(key), "-", "_") }

// section lets a decoded struct point back into the file.
type section struct{ node *node }

// located is a struct with a section in it.
type located interface{ decodedFrom(*node) }

func (s *section) decodedFrom(n *node) { s.node = n }

func (s *section) has(key string) bool { return s.node.child(key) != nil }

// at returns the value of the first of these keys that is set, or else the
// section's own heading.
func (s *section) at(keys ...string) *node {
	for _, key := range keys {
		if child := s.node.child(key); child != nil {
			return child
		}
	}
	return cmp.Or(s.node.key, s.node)
}

// faulty reports whether a fault has been reported on the section as a whole or
// on any of these keys.
func (s *section) faulty(keys ...string) bool {
	return s.node.faulty || slices.ContainsFunc(keys, func(key string) bool { return s.has(key) && s.at(key).faulty })
}

// layer is a part of the file whose decoding waits until what it inherits is known.
type layer[T any] struct{ section }

func (*layer[T]) deferred() {}

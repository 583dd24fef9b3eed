package decode

import (
	"maps"
	"slices"
	"strings"
)

// DropKeys removes the entries of a mapping whose keys have this prefix, in any letter case.
func (n *Node) DropKeys(prefix string) {
	if n.shape == mapping {
		n.children = slices.DeleteFunc(n.children, func(c *Node) bool { return strings.HasPrefix(strings.ToLower(c.key.Text), prefix) })
	}
}

// Merge adds the entries of other files' sections to those of root. A file may hold only
// these sections, and no name may be in two files. known lists the keys that only root may have.
func (d *Decoder) Merge(root *Node, files []*Node, sections, known []string) {
	defined := map[string]map[string]Position{} // by section and name
	for _, name := range sections {
		defined[name] = map[string]Position{}
		if section := root.Child(name); section != nil {
			for _, entry := range d.entries(section) {
				defined[name][entry.key.Text] = entry.key.Position
			}
		}
	}
	for _, file := range files {
		for _, section := range d.entries(file) {
			switch name := NormalKey(section.key.Text); {
			case defined[name] != nil:
				d.mergeSection(root, name, section, defined[name])
			case slices.Contains(known, name):
				d.Errorf(section.key, "%s belongs in the main file; an included one holds only %s", name, strings.Join(sections, ", "))
			default:
				d.Errorf(section.key, "unknown key %s%s", section.key.Quoted(), DidYouMean(section.key.Text, maps.Keys(defined)))
			}
		}
	}
}

func (d *Decoder) mergeSection(root *Node, name string, section *Node, defined map[string]Position) {
	if root.Child(name) == nil {
		root.Set([]string{name}, &Node{Position: section.Position})
	}
	into := root.Child(name)
	if into != nil && into.shape == null {
		into.shape = mapping
	}
	if into == nil || into.shape != mapping {
		return // the decoder reports it
	}
	for _, entry := range d.entries(section) {
		if first, twice := defined[entry.key.Text]; twice {
			d.Errorf(entry.key, "%s is also defined under %s at %s; rename one of the two", entry.key.Quoted(), name, first)
			continue
		}
		defined[entry.key.Text] = entry.key.Position
		into.children = append(into.children, entry)
	}
}

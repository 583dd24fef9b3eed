package config

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/hopgate/hopgate/internal/model"
)

// The checks between keys run also after a value has been refused, and must not rely on it.
func TestNoWrongValueMakesALoadPanic(t *testing.T) {
	wrong := []string{"~", "abc", "'a.{b}.*'", "'${UNSET}'", "-1", "[]", "[[a]]", "{}", "{a: b}"}
	paths, _ := filepath.Glob("testdata/*.txtar")
	tried := map[string]bool{} // the paths of keys, without the names that users choose
	for _, path := range paths {
		files := readCase(t, path)
		var root yaml.Node
		if files["errors"] != "" || yaml.Unmarshal([]byte(files["routes.yaml"]), &root) != nil {
			continue
		}
		for keys, value := range valuesOf(root.Content[0], nil) {
			if len(keys) > 1 && strings.HasSuffix(keys[0], "s") {
				keys = append([]string{keys[0]}, keys[2:]...)
			}
			name := strings.Join(keys, ".")
			if tried[name] {
				continue
			}
			tried[name] = true
			right := *value
			for _, text := range wrong {
				if err := loadWith(&root, value, text); strings.Contains(fmt.Sprint(err), "a bug in the gateway") {
					t.Errorf("%s, with %s: %s: %v", path, name, text, err)
				}
			}
			*value = right
		}
	}
	if len(tried) < 100 {
		t.Errorf("only %d keys were tried", len(tried))
	}
}

// loadWith loads a file in which one value is replaced.
func loadWith(root, value *yaml.Node, text string) error {
	var replacement yaml.Node
	_ = yaml.Unmarshal([]byte(text), &replacement) // or else the next line panics
	*value = *replacement.Content[0]
	routes, _ := yaml.Marshal(root)
	load := func(options Options) (*model.Routes, error) { return Parse("routes.yaml", string(routes), options) }
	_, err := NewWatcher(Options{StandIns: !strings.Contains(text, "UNSET")}, load).Load()
	return err
}

// valuesOf yields each value below a mapping, with the keys that lead to it.
func valuesOf(n *yaml.Node, above []string) iter.Seq2[[]string, *yaml.Node] {
	return func(yield func([]string, *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			keys := append(slices.Clone(above), n.Content[i].Value)
			if more := yield(keys, n.Content[i+1]); !more {
				return
			}
			valuesOf(n.Content[i+1], keys)(yield)
		}
	}
}

func TestAPanicInALoadIsAnError(t *testing.T) {
	watcher := NewWatcher(Options{}, func(Options) (*model.Routes, error) { panic(canary) })
	if _, err := watcher.Load(); err == nil || !strings.Contains(err.Error(), "a bug in the gateway") || strings.Contains(err.Error(), canary) {
		t.Errorf("got %v", err)
	}
}

func TestTooManyValuesAreRefusedUnparsed(t *testing.T) {
	for _, item := range []string{"[1,", "- 1\n", "a:\n"} { // which the parser would refuse in other words
		if _, err := Parse("routes.yaml", strings.Repeat(item, 500_001)+"]]", Options{}); err == nil || !strings.Contains(err.Error(), "over 500000 values, counted by") {
			t.Errorf("%q: got %v", item, err)
		}
	}
}

package config

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

// extensionPrefix starts the top-level keys that are left alone, as a place for anchors.
const extensionPrefix = "x-"

const maxIncluded = 2000

// includable are the sections that an included file may hold.
var includable = []string{"clients", "encryption", "messages", "subscriptions", "policies"}

// hasContent matches a line that is more than a comment.
var hasContent = regexp.MustCompile(`(?m)^\s*([^#\s-]|-[^-])`)

// include merges the files that root includes into it. It reports false if one of them cannot
// be read, since checking the rest without it would report mistakes that are none.
func (l *loader) include(root *decode.Node, main string) (ok bool) {
	root.DropKeys(extensionPrefix)
	list := root.Child("include")
	if list == nil {
		return true
	}
	errorsBefore := len(l.Errors)
	var files []*decode.Node
	for _, path := range l.findIncluded(list, main) {
		l.included[path] = true
		text, err := l.options.read.readText(path)
		if err != nil {
			l.Errorf(list, "%v", err)
		} else if text == "" || hasContent.MatchString(text) { // an empty file may be one that is being written
			files = append(files, l.parseFile(path, text))
		}
	}
	if len(l.Errors) > errorsBefore || slices.Contains(files, nil) {
		return false
	}
	for _, file := range files {
		file.DropKeys(extensionPrefix)
	}
	l.Merge(root, files, includable, slices.Collect(maps.Keys(decode.Keys(reflect.TypeFor[model.Routes]()))))
	return true
}

// findIncluded returns the paths that the list's patterns name, in order and each once.
func (l *loader) findIncluded(list *decode.Node, main string) (paths []string) {
	var patterns []string
	l.Decode(list, &patterns)
	for i, pattern := range patterns {
		if at := list.Item(i); !at.Invalid && !at.StandIn {
			paths = append(paths, l.matchFiles(pattern, at)...)
		}
	}
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return isSameFile(path, main) })
	if len(paths) > maxIncluded {
		l.Errorf(list, "include names over %d files", maxIncluded)
		return nil
	}
	return paths
}

var escapeGlob = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func (l *loader) matchFiles(pattern string, at *decode.Node) []string {
	special := strings.IndexAny(pattern, "*?[")
	if special < 0 {
		if _, err := l.options.read.readText(l.path(pattern)); err != nil {
			l.Errorf(at, "%v", err)
			return nil
		}
		return []string{l.path(pattern)}
	}
	folder := l.path(filepath.Dir(pattern[:special+1]))
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(escapeGlob.Replace(l.dir), pattern)
	}
	matches, globErr := l.options.read.glob(pattern)
	_, err := os.ReadDir(folder) // a glob passes over a folder that is missing or unreadable
	switch {
	case globErr != nil || strings.Contains(pattern, "**"):
		l.Errorf(at, `include takes globs in which "*" stays within one folder, such as teams/*.yaml or teams/*/*.yaml`)
	case err != nil:
		l.Errorf(at, "%v", err)
	case len(matches) == 0:
		l.warnings.Add(at.Position, "%s matches no file", at.Quoted())
	}
	// Editors leave hidden files, and Kubernetes keeps a second copy of each file in a hidden folder.
	return slices.DeleteFunc(matches, func(path string) bool {
		below, _ := filepath.Rel(folder, path) // both start alike
		return strings.Contains("/"+filepath.ToSlash(below), "/.")
	})
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a) // one that is missing is the same as no other
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// pathAt resolves a name that is relative to the file in which it is written.
func (l *loader) pathAt(at *decode.Node, name string) string {
	if source := at.Position.Source; l.included[source] {
		return relativeTo(filepath.Dir(source), name)
	}
	return l.path(name)
}

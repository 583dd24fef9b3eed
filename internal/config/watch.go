package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/hopgate/hopgate/internal/model"
)

// Watcher loads a routes file, and tells when that or any file around it has
// changed. It compares contents, since file events miss some ways of saving. It
// is not safe for concurrent use.
type Watcher struct {
	load   func(Options) (*model.Routes, error)
	base   Options
	loaded digests // as the last load read them
	seen   digests // as the last call of Changed read them
}

// digests holds a hash of the content of each file and folder that was read, by path.
// A nil digests reads without recording.
type digests map[string][sha256.Size]byte

// NewWatcher returns a watcher that calls load with the options.
func NewWatcher(options Options, load func(Options) (*model.Routes, error)) *Watcher {
	options.standIns = map[string]string{}
	return &Watcher{load: load, base: options}
}

// Load reads the routes afresh. Stand-ins keep their values. A panic becomes an error,
// since a saved file would otherwise stop every replica at once.
func (w *Watcher) Load() (routes *model.Routes, err error) {
	defer func() {
		if recover() != nil { // whose value may quote a secret
			routes, err = nil, fmt.Errorf("a bug in the gateway keeps it from reading the routes; please report it, with this:\n%s", debug.Stack())
		}
	}()
	options := w.base
	options.read = digests{}
	w.loaded = options.read
	return w.load(options)
}

// Changed reports whether the files differ from those last loaded, and have
// stayed the same since it was last called. The second condition avoids loading a
// file that is still being written.
func (w *Watcher) Changed() bool {
	now := digests{}
	for path := range w.loaded {
		if pattern, isGlob := strings.CutPrefix(path, globMark); isGlob {
			_, _ = now.glob(pattern) // only the digest is wanted
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			_, _ = now.readDir(path)
		} else {
			_, _ = now.readText(path)
		}
	}
	settled := maps.Equal(now, w.seen)
	w.seen = now
	return settled && !maps.Equal(now, w.loaded)
}

func (d digests) readText(path string) (string, error) {
	text, err := readText(path)
	d.record(path, text, err)
	return text, err
}

func (d digests) readDir(path string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(path)
	d.record(path, fmt.Sprint(entries), err)
	return entries, err
}

// globMark tells a pattern from a path, which cannot hold it.
const globMark = "\x00"

func (d digests) glob(pattern string) ([]string, error) {
	matches, err := filepath.Glob(pattern)
	d.record(globMark+pattern, strings.Join(matches, globMark), err)
	return matches, err
}

// record keeps only the first digest of a path, so that a file that changes during a
// load still counts as changed afterwards.
func (d digests) record(path, content string, err error) {
	if _, recorded := d[path]; d == nil || recorded {
		return
	}
	if errors.Is(err, fs.ErrNotExist) {
		content = ""
	}
	d[path] = sha256.Sum256(fmt.Append(nil, err == nil, content))
}

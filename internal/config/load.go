// Package config turns routes.yaml, and the files, variables and flags around it,
// into a [model.Routes]. It reports every mistake at once, each with its line.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

// DevReceiver is where the example's webhooks go, and where "gateway dev" prints them.
const DevReceiver = "127.0.0.1:9000"

// Options are a load's inputs besides the file.
type Options struct {
	// Environ is the environment, as [os.Environ] returns it.
	Environ []string
	// Flags overrides settings by key, such as "server.listen".
	Flags map[string]Override
	// StandIns puts made-up values in place of unset variables and missing secret files.
	StandIns bool

	// A [Watcher] sets these.
	read     digests           // records each file that the load reads
	standIns map[string]string // those made so far, by type and unexpanded text
	// [LoadChange] sets this.
	copyOf string // the routes file of which the loaded one is an older copy
}

// ErrorList is every mistake that a load found, in the order of the file.
type ErrorList = decode.ErrorList

// Load reads a routes file and the files around it. If they have mistakes, the
// error is an [ErrorList].
func Load(path string, options Options) (*model.Routes, error) {
	text, err := options.read.readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w; "gateway init" writes a starter, and -c names another file`, err)
	}
	if err != nil {
		return nil, err
	}
	return Parse(path, text, options)
}

// Parse is [Load] for a file whose text is already at hand.
func Parse(path, text string, options Options) (*model.Routes, error) {
	l := newLoader(path, options)
	root := l.parseFile(path, text)
	if root == nil {
		return nil, l.Errors.Sorted()
	}
	if included := l.include(root, path); !included {
		return nil, l.Errors.Sorted()
	}
	if err := l.override(root); err != nil {
		return nil, err
	}

	routes := &model.Routes{Included: slices.Sorted(maps.Keys(l.included)), Hash: fmt.Sprintf("%.6x", l.texts.Sum(nil))}
	l.Decode(root, routes)
	routes.Server.MaxHold = model.MaxHold
	routes.Server.TLS = l.serverTLS(&routes.Server.TLSFiles)
	l.resolveAdmin(&routes.Admin)
	l.resolveBroker(&routes.Broker)
	l.resolveDedup(&routes.Dedup)
	l.resolveDomains(routes)
	l.resolveMessages(routes)
	l.resolveOutbox(routes)
	l.resolveClients(routes)
	l.checkAccess(routes)
	l.resolvePolicies(routes)
	l.resolveSubscriptions(routes)

	if len(l.Errors) > 0 {
		return nil, l.Errors.Sorted()
	}
	routes.Warnings = l.warnings.Sorted().Lines()
	return routes, nil
}

// LoadAdmin reads only the admin section, and ignores every mistake, so that "gateway
// status" can still reach a running replica whose routes file no longer loads.
func LoadAdmin(path string, options Options) *model.Admin {
	l := newLoader(path, options)
	text, _ := readText(path) // the caller reports what is wrong
	root := cmp.Or(l.Parse(path, text), &decode.Node{})
	_ = l.override(root)
	admin := &model.Admin{}
	l.Decode(cmp.Or(root.Child("admin"), &decode.Node{}), admin)
	return admin
}

// loader is the state of one load.
type loader struct {
	*decode.Decoder
	options   Options
	dir       string          // of the routes file
	home      string          // dir, or else that of the file of which this one is an older copy
	included  map[string]bool // by path
	variables map[string]string
	warnings  ErrorList
	texts     hash.Hash // of the routes file and those that it includes
}

func newLoader(path string, options Options) *loader {
	l := &loader{options: options, dir: filepath.Dir(path), home: filepath.Dir(cmp.Or(options.copyOf, path)), included: map[string]bool{}, texts: sha256.New()}
	l.Decoder = decode.New(l.textOf)
	l.readVariables()
	return l
}

func (l *loader) parseFile(path, text string) *decode.Node {
	l.texts.Write([]byte(text))
	return l.Parse(path, text)
}

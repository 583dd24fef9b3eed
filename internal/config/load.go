package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
)

// DevReceiver is where the example's webhooks go, and where "gateway dev" prints them.
const DevReceiver = "127.0.0.1:9000"

// Options are a load's inputs besides the file.
type Options struct {
	// Environ is the environment, as [os.Environ] returns it.
	Environ []string
	// Flags overrides settings by key, such as "server.listen".
	Flags map[string]Override
	// StandIns puts throwaway values in place of unset variables and missing secret files.
	StandIns bool

	// A [Watcher] sets these.
	read       digests
	throwaways map[string]string // by the text that they stand in for
}

// Load reads a routes file and the files around it. If they have mistakes, the
// error is a [Faults].
func Load(path string, options Options) (*Routes, error) {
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
func Parse(path, text string, options Options) (*Routes, error) {
	l := &loader{options: options, dir: filepath.Dir(path)}
	l.readVariables()
	root := l.parse(path, text)
	if root == nil {
		return nil, l.faults.sorted()
	}
	if err := l.override(root); err != nil {
		return nil, err
	}

	routes := &Routes{}
	l.decode(root, reflect.ValueOf(routes).Elem(), "")
	routes.Server.TLS = l.serverTLS(&routes.Server.TLSFiles)
	l.resolveAdmin(&routes.Admin)
	l.resolveBroker(&routes.Broker)
	l.resolveDedup(&routes.Dedup)
	l.resolveDomains(routes)
	l.resolveMessages(routes)
	l.resolveOutbox(routes)
	l.resolveClients(routes)
	l.checkAccess(routes)
	l.resolveSubscriptions(routes, l.resolvePolicies(routes))

	if len(l.faults) > 0 {
		return nil, l.faults.sorted()
	}
	routes.Warnings = l.warnings.sorted()
	return routes, nil
}

// Salvage reads the admin section from a file with faults, or else from variables,
// flags and defaults, so that its replica can still be asked.
func Salvage(path string, options Options) *Admin {
	l := &loader{options: options, dir: filepath.Dir(path)}
	l.readVariables()
	text, _ := readText(path) // the caller reports what is wrong
	root := cmp.Or(l.parse(path, text), &node{})
	_ = l.override(root)
	admin := &Admin{}
	l.decode(cmp.Or(root.child("admin"), &node{}), reflect.ValueOf(admin).Elem(), "")
	return admin
}

// loader is the state of one load.
type loader struct {
	options   Options
	dir       string
	variables map[string]string
	faults    Faults
	warnings  Faults
}

// fault reports a mistake at n, unless that value has been reported already or
// is a stand-in, about which nothing can be said.
func (l *loader) fault(n *node, format string, args ...any) {
	if !n.faulty && !n.standIn {
		l.faults.add(n.at, format, args...)
	}
	n.faulty = true
}

// refuseKeys reports each of the keys that is set, with the reason why it cannot be.
func (l *loader) refuseKeys(s *section, why string, keys ...string) {
	for _, key := range keys {
		if s.has(key) {
			l.fault(s.at(key), "%s %s", key, why)
		}
	}
}

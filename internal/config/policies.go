package config

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/hopgate/hopgate/policies"
)

const defaultPolicy Name = "default"

// resolvePolicies builds each policy from its layers: the default policy, then
// the built-in one of its name, then the user's.
func (l *loader) resolvePolicies(routes *Routes) map[Name]*policies.Policy {
	builtin, own := l.builtinPolicies(), l.policyFiles()
	for name, inline := range routes.Policies {
		if file := own[name]; file != nil {
			l.fault(inline.at(), "policy %q is also defined in %s; keep one of the two", name, file.at.source)
		}
		own[name] = inline.node
	}
	base := l.layPolicy(policies.Policy{}, builtin[defaultPolicy], own[defaultPolicy])
	resolved := map[Name]*policies.Policy{defaultPolicy: base}
	for _, source := range []map[Name]*node{builtin, own} {
		for name := range source {
			if resolved[name] == nil {
				resolved[name] = l.layPolicy(*base, builtin[name], own[name])
			}
		}
	}
	return resolved
}

func (l *loader) layPolicy(policy policies.Policy, layers ...*node) *policies.Policy {
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		inherited := policy.Status
		policy.Status = nil
		l.decode(layer, reflect.ValueOf(&policy).Elem(), "")
		if policy.Status[policies.Network] == policies.Ack {
			l.fault(layer.child("status").child("network"), "network cannot be ack, which would drop messages that nobody received")
		}
		policy.Status = policy.Status.Over(inherited)
	}
	return &policy
}

func (l *loader) builtinPolicies() map[Name]*node {
	builtin := map[Name]*node{}
	for name, text := range policies.Builtin() {
		builtin[Name(name)] = l.parse("builtin/"+name+".yaml", text)
	}
	return builtin
}

// policyFiles reads policies/<name>.yaml beside the routes file.
func (l *loader) policyFiles() map[Name]*node {
	found := map[Name]*node{}
	dir := l.path("policies")
	entries, err := l.options.read.readDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.faults.add(position{source: dir}, "%v", err)
	}
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		isYAML := strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml")
		if !isYAML || strings.HasPrefix(entry.Name(), ".") { // editors leave hidden files
			continue
		}
		name, at := Name(strings.TrimSuffix(entry.Name(), extension)), position{source: filepath.Join(dir, entry.Name())}
		if other := found[name]; other != nil {
			l.faults.add(at, "policy %q is also defined in %s; keep one of the two", name, other.at.source)
		}
		var policy *node
		if text, err := l.options.read.readText(at.source); err != nil {
			l.faults.add(at, "%v", err)
		} else {
			policy = l.parse(at.source, text)
		}
		found[name] = cmp.Or(policy, &node{at: at})
	}
	return found
}

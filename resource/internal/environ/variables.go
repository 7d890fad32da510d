package environ

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
)

// mostNames is how many variables one log line names.
const mostNames = 30

var (
	// usable is checked before the case is changed, which would make ASCII of some other letters.
	usable      = regexp.MustCompile(`^[A-Za-z_./-][\w./-]*$`)
	underscores = strings.NewReplacer("/", "_", "-", "_", ".", "_")
)

// variables has values by name. It does not change once it is made.
type variables map[string]string

// variablesOf returns what keys give for s, and a log line for each key that is left out.
func variablesOf(s *spec.Resource, keys memkv.Snapshot) (variables, []string, error) {
	var skipped []string
	vars, given := variables{}, map[string]string{}
	for _, entry := range os.Environ() { // in any case, since many programs prefer HTTP_PROXY to http_proxy
		name, _, _ := strings.Cut(entry, "=")
		given[strings.ToUpper(name)] = name
	}
	for _, root := range s.Scope.Keys {
		owners := map[string]string{}
		for key, value := range spec.Below(keys, root) {
			rest := strings.TrimPrefix(key, keypath.Folder(root))
			name, key := strings.ToUpper(underscores.Replace(rest)), path.Join("/", s.Scope.Prefix, key)
			switch {
			case !usable.MatchString(rest):
				return nil, nil, fmt.Errorf("the key %q does not make a valid variable name; below %s use only ASCII letters, digits and _-./, with no digit first", key, root)
			case isReserved(name):
				skipped = append(skipped, fmt.Sprintf("Ignoring the key %q, since the store may not set %s; rename it, or set that in confd's own environment", key, name))
			case given[name] != "":
				skipped = append(skipped, fmt.Sprintf("Ignoring the key %q, since %s is set in confd's own environment, and the program gets that value", key, given[name]))
			case owners[name] != "":
				return nil, nil, fmt.Errorf("the keys %q and %q both map to %s; rename or remove one", owners[name], key, name)
			case strings.Contains(value, "\x00"):
				return nil, nil, fmt.Errorf("the value of %q holds a NUL byte, which a variable cannot contain; store it in base64, or write it to a file", key)
			default:
				owners[name], vars[name] = key, value
			}
		}
	}
	return vars, skipped, nil
}

func (v variables) names() []string { return slices.Sorted(maps.Keys(v)) }

// entries returns each as NAME=VALUE.
func (v variables) entries() []string {
	entries := v.names()
	for i, name := range entries {
		entries[i] = name + "=" + v[name]
	}
	return entries
}

// changesFrom words how v differs from old, with no value.
func (v variables) changesFrom(old variables) string {
	var changes []string
	for _, name := range v.names() {
		if was, had := old[name]; !had {
			changes = append(changes, name+" added")
		} else if was != v[name] {
			changes = append(changes, name+" changed")
		}
	}
	for _, name := range old.names() {
		if _, has := v[name]; !has {
			changes = append(changes, name+" removed")
		}
	}
	return list(changes)
}

func list(items []string) string {
	if len(items) > mostNames {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:mostNames], ", "), len(items)-mostNames)
	}
	return strings.Join(items, ", ")
}

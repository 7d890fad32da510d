package spec

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// These are the name of the resource that stands for the program's environment, and what messages call its dest.
const (
	EnvironmentName = "program-env"
	EnvironmentDest = "the program's environment"
)

// optionalMark goes before a key that may have nothing below it. No position implies that, since a mistyped key looks the same.
const optionalMark = "optional:"

// IsEnvironment reports whether s stands for the program's environment. It then has no file, template or path.
func (s *Resource) IsEnvironment() bool { return s.environment }

// environmentOf returns the resource for opts.ProgramEnv, which is that of the last load if it can be.
func environmentOf(opts *Options, last []*Resource) *Resource {
	if i := slices.IndexFunc(last, (*Resource).IsEnvironment); i >= 0 && last[i].opts == opts {
		return last[i]
	}
	s := &Resource{
		File: "-" + EnvironmentName, Name: EnvironmentName, Dest: EnvironmentDest, environment: true, opts: opts,
		Scope: backends.Scope{Prefix: opts.Prefix, Sources: opts.Sources},
	}
	for _, key := range opts.ProgramEnv {
		key, optional := strings.CutPrefix(key, optionalMark)
		key = path.Join("/", strings.TrimSpace(key))
		if s.Scope.Keys = append(s.Scope.Keys, key); !optional {
			s.requiredKeys = append(s.requiredKeys, key)
		}
	}
	return s
}

// Below yields the keys below root. It leaves out the empty values with which some stores make a folder.
func Below(keys memkv.Snapshot, root string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, value := range keys.Prefixed(keypath.Folder(root)) {
			if key == root || value == "" && (keys.IsMarker(key) || hasPrefix(keys, key+"/")) {
				continue
			}
			if !yield(key, value) {
				return
			}
		}
	}
}

func hasPrefix(keys memkv.Snapshot, prefix string) bool { return !isEmpty(keys.Prefixed(prefix)) }

func isEmpty(pairs iter.Seq2[string, string]) bool {
	for range pairs {
		return false
	}
	return true
}

// emptyRoot returns the first of the required keys of s with nothing below it, or "".
func (s *Resource) emptyRoot(keys memkv.Snapshot) string {
	for _, root := range s.requiredKeys {
		if isEmpty(Below(keys, root)) {
			return root
		}
	}
	return ""
}

func (s *Resource) emptyRootError(keys memkv.Snapshot, root string) error {
	fix := fmt.Sprintf("set some, correct the flag, or write %s%s if it may be empty", optionalMark, root)
	if value, _ := keys.Get(root); value != "" {
		fix = "it is a single value, so name the folder that holds it"
	}
	return MissingKeys{fmt.Errorf("%s: the store has no key below %q; %s", s.File, path.Join("/", s.Scope.Prefix, root), fix)}
}

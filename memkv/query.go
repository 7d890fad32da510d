package memkv

import (
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/keypath"
)

// Glob returns the pairs whose key matches a [path.Match] pattern, in key order.
// As in the original confd, a malformed pattern is an error only if there is a key to try it on.
func (s Snapshot) Glob(pattern string) ([]Pair, error) {
	found := []Pair{}
	if s.Len() == 0 {
		return found, nil
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, err
	}
	// A class or an escape can match a slash, so such a pattern cannot be split at slashes.
	if !strings.ContainsAny(pattern, `[\`) {
		var few [32]Pair // on the stack, so that most results are allocated once
		return s.listed(append(found, s.glob(few[:0], "", pattern)...)), nil
	}
	for key, value := range s.Prefixed(pattern[:strings.IndexAny(pattern, `*?[\`)]) {
		if matches(pattern, key) {
			found = append(found, Pair{key, value})
		}
	}
	return s.listed(found), nil
}

// glob appends what pattern matches inside dir, entering only the folders that can match.
func (s Snapshot) glob(found []Pair, dir, pattern string) []Pair {
	wild := strings.IndexAny(pattern, "*?")
	if wild < 0 {
		if value, ok := s.Get(dir + pattern); ok {
			found = append(found, Pair{dir + pattern, value})
		}
		return found
	}
	start := strings.LastIndexByte(pattern[:wild], '/') + 1
	dir += pattern[:start]
	segment, rest, deeper := strings.Cut(pattern[start:], "/")
	s.children(dir, pattern[start:wild], func(c child) {
		switch {
		case c.isDir != deeper || !matches(segment, c.name):
		case deeper:
			found = s.glob(found, dir+c.name+"/", rest)
		default:
			found = append(found, c.first)
		}
	})
	return found
}

// matches is path.Match for a pattern known to be well formed.
func matches(pattern, name string) bool {
	if pattern == "*" {
		return !strings.Contains(name, "/")
	}
	ok, _ := path.Match(pattern, name)
	return ok
}

// List returns the sorted names of the keys and folders directly inside dir, and
// dir's own name if it is a key. As in the original confd, "/" lists no folders, and
// a dir that is not clean, such as "/a//", gives the first name of each key inside it.
func (s Snapshot) List(dir string) []string {
	names := []string{}
	if _, ok := s.Get(dir); ok && !s.unlisted(dir) {
		names = append(names, path.Base(dir))
	}
	if inside, ok := folder(dir); ok {
		s.children(inside, "", func(c child) {
			if c.first.Key != dir && (inside != "/" || !c.isDir) && (c.isDir || !s.unlisted(c.first.Key)) {
				names = append(names, nameAfter(dir, c.first.Key))
			}
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ListDirs returns the sorted names of the folders directly inside dir. As in the original
// confd, their keys must also start with dir as it is spelled, so "/a//" has none.
func (s Snapshot) ListDirs(dir string) []string {
	names := []string{}
	if inside, ok := folder(dir); ok && (inside != "/" || dir == "/") {
		s.children(inside, "", func(c child) {
			if c.isDir && strings.HasPrefix(c.first.Key, dir) {
				names = append(names, c.name)
			}
		})
	}
	slices.Sort(names)
	return names
}

// folder returns dir cleaned, with one trailing slash. A relative path names no folder.
func folder(dir string) (string, bool) {
	return keypath.Folder(path.Clean(dir)), strings.HasPrefix(dir, "/")
}

// nameAfter returns the first name in key once dir is removed from it as text.
func nameAfter(dir, key string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, dir), "/"), "/")
	return name
}

// child is a key or a folder directly inside another folder.
type child struct {
	name  string
	isDir bool
	first Pair // the key itself, or the folder's first
}

// children visits, in key order, the children of dir whose name starts with stem.
// It seeks past each folder's content instead of reading it.
func (s Snapshot) children(dir, stem string, visit func(child)) {
	prefix := dir + stem
	for from := prefix; ; {
		next := ""
		s.tree.Ascend(from, func(key, value string) bool {
			if !strings.HasPrefix(key, prefix) {
				return false
			}
			name, _, isDir := strings.Cut(key[len(dir):], "/")
			visit(child{name, isDir, Pair{key, value}})
			if isDir {
				next = dir + name + "0" // the byte after '/'
			}
			return !isDir
		})
		if from = next; from == "" {
			return
		}
	}
}

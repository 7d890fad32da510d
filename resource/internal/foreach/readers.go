package foreach

import (
	"path"
	"slices"

	"github.com/confd/confd/memkv"
)

// Readers knows which children have read which keys, so that a change renders no others. The zero value is empty.
type Readers struct {
	byPath  map[string]map[string]struct{}
	byChild map[string][]string
}

// Set replaces the paths that a child has read.
func (r *Readers) Set(child string, paths []string) {
	slices.Sort(paths)
	if paths = slices.Compact(paths); slices.Equal(paths, r.byChild[child]) {
		return
	}
	if r.byPath == nil {
		r.byPath, r.byChild = map[string]map[string]struct{}{}, map[string][]string{}
	}
	for _, p := range r.byChild[child] {
		if delete(r.byPath[p], child); len(r.byPath[p]) == 0 {
			delete(r.byPath, p)
		}
	}
	for _, p := range paths {
		if r.byPath[p] == nil {
			r.byPath[p] = map[string]struct{}{}
		}
		r.byPath[p][child] = struct{}{}
	}
	if r.byChild[child] = paths; len(paths) == 0 {
		delete(r.byChild, child)
	}
}

// Of returns the children that have read one of the changed keys, or a folder above it.
func (r *Readers) Of(changes []memkv.Change) (children []string) {
	seen := map[string]bool{}
	for _, c := range changes {
		for p := c.Key; !seen[p] && len(r.byPath) > 0; p = path.Dir(p) {
			seen[p] = true
			for child := range r.byPath[p] {
				children = append(children, child)
			}
		}
	}
	return children
}

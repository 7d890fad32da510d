package render

import (
	"bytes"
	"context"
	"slices"

	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/template"
)

// Same reports whether a resource certainly has the same files with either keys. It changes nothing.
func (r *Renderer) Same(ctx context.Context, setup Setup, s *spec.Resource, a, b memkv.Snapshot) bool {
	i, changes, editions := slices.Index(setup.Resources, s), a.Diff(b), r.lastCompiled()
	if len(changes) == 0 {
		return true
	}
	if i < 0 || len(editions) <= i || editions[i].err != nil || s.CheckRequired(a) != nil || s.CheckRequired(b) != nil {
		return false
	}
	same := func(data any) bool {
		in := template.Input{Keys: a, Roots: s.Scope.Keys, Include: editions[i].include(setup.Templates), Data: data}
		old, oldErr := editions[i].render(ctx, in, false)
		in.Keys = b
		next, err := editions[i].render(ctx, in, false)
		return oldErr == nil && err == nil && bytes.Equal(old, next)
	}
	if s.ForEach == nil {
		return same(nil)
	}
	// The children that have changed come first, since one of them mostly decides it.
	var names []string
	for _, c := range changes {
		names = append(names, s.ForEach.NameOf(c.Key))
	}
	for key := range a.Prefixed(s.ForEach.Folder) {
		names = append(names, s.ForEach.NameOf(key))
	}
	return !slices.ContainsFunc(slices.Compact(names), func(name string) bool {
		item := s.ForEach.Item(name)
		return name != "" && (!spec.HasSubtree(a, item.Key) || !spec.HasSubtree(b, item.Key) || !same(item))
	})
}

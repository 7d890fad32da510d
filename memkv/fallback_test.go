package memkv

import (
	"maps"
	"slices"
	"testing"
)

func TestAFallbackCountsOnlyWhileTheSpansBeforeItAreEmpty(t *testing.T) {
	w := Window{Spans: []Span{{Text: "/a", Exact: true}, {Text: "/a/", Fallback: true}, {Text: "/b/"}}}
	store := New([]Pair{{"/a/x", "1"}, {"/b/y", "1"}})
	view := NewView(store, w)
	for _, step := range []struct {
		change  Change
		changed bool
		want    []string
	}{
		{Change{Key: "/a/z"}, true, []string{"/a/x", "/a/z", "/b/y"}},
		{Change{Key: "/a"}, true, []string{"/a", "/b/y"}},
		{Change{Key: "/a/x", Deleted: true}, false, []string{"/a", "/b/y"}},
		{Change{Key: "/a", Deleted: true}, true, []string{"/a/z", "/b/y"}},
	} {
		var changed bool
		store = store.Apply(step.change)
		view, changed = view.Update(store, []string{step.change.Key})
		if got := slices.Sorted(maps.Keys(maps.Collect(view.Snapshot().Prefixed("")))); changed != step.changed || !slices.Equal(got, step.want) {
			t.Errorf("after %+v: %q (changed: %t), want %q", step.change, got, changed, step.want)
		}
	}
}

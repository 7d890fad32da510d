package memkv

import (
	"fmt"
	"slices"
	"testing"
)

func TestMarkers(t *testing.T) {
	store := New([]Pair{
		{"/app/", ""}, {"/app/pool/", ""}, {"/app/pool/a", "1"}, {"/app/pool/bare/", ""}, {"/app/pool/old/", ""}, {"/app/pool/old/c", "3"},
		{"/app/real", ""}, {"/app/real/", ""}, {"/app/real/x", "4"}, {"/app/valued/", "5"}, {"/app/valued/y", "6"},
	})
	show := func(s Snapshot) string {
		top, _ := s.Glob("/*")
		pool, _ := s.Glob("/pool/*")
		class, _ := s.Glob("/pool/[a-z]*")
		if !slices.Equal(pool, class) {
			t.Errorf("two patterns give %v and %v", pool, class)
		}
		_, exists := s.Get("/pool")
		return fmt.Sprint(top, pool, s.List("/"), s.List("/pool"), exists)
	}
	want := func(s Snapshot, text string) {
		t.Helper()
		if got := show(s); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
	want(NewView(store, Window{Spans: []Span{{Text: "/app"}}, Strip: "/app"}).Snapshot(),
		"[{/ } {/pool } {/real } {/valued 5}] [{/pool/a 1} {/pool/bare } {/pool/old }] [/ pool real valued] [a bare old pool] true")

	view := NewView(store, Window{Spans: []Span{{Text: "/app", Markers: true}}, Strip: "/app"})
	first := view.Snapshot()
	const atFirst = "[{/real } {/valued 5}] [{/pool/a 1} {/pool/bare }] [real valued] [a bare old] true"
	want(first, atFirst)

	// The marker takes the place of an empty key, and another loses what was below it.
	view, changed := view.Update(store.Apply(Change{Key: "/app/real", Deleted: true}), []string{"/app/real"})
	if !changed {
		t.Error("a key that became a marker is no change")
	}
	view, _ = view.Update(store.Apply(Change{Key: "/app/real", Deleted: true}, Change{Key: "/app/pool/old/c", Deleted: true}), []string{"/app/pool/old/c"})
	const atLast = "[{/valued 5}] [{/pool/a 1} {/pool/bare } {/pool/old }] [valued] [a bare old] true"
	want(view.Snapshot(), atLast)
	want(first, atFirst)

	for _, from := range []Snapshot{first, {}, New([]Pair{{"/real", ""}})} {
		want(from.Apply(from.Diff(view.Snapshot())...), atLast)
	}
	if got := fmt.Sprint(slices.Collect(first.Markers())); got != "[/ /pool /pool/bare /pool/old]" {
		t.Errorf("got the markers %s", got)
	}
}

package memkv

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
)

// show is what w shows of m, found by a scan.
func (m model) show(w Window) model {
	shown := model{}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		inSpan := func(s Span) bool { return name == s.Text || !s.Exact && strings.HasPrefix(name, s.Text) }
		if !slices.ContainsFunc(w.Spans, inSpan) {
			continue
		}
		key := name
		if w.Key != nil {
			key = w.Key(name)
		}
		key = path.Join("/", strings.TrimPrefix(key, w.Strip))
		if _, taken := shown[key]; !taken || name == strings.TrimSuffix(w.Strip, "/")+key {
			shown[key] = m[name]
		}
	}
	return shown
}

// oddName returns a name from so few that many collide.
func (d dice) oddName() string {
	name := d.path(3, "a", "a", "a", "b", "ab", "", ".", "..", "A", "a_b", "a\x00")
	return name[d.IntN(6)/5:]
}

func (d dice) window() Window {
	w := Window{Strip: d.pick("", "/", "/a", "/a/", "/a/b", "/a//")}
	for range d.IntN(4) {
		w.Spans = append(w.Spans, Span{Text: d.pick("", "/", "/a", "/a/", "/a/b", "/b", "a", "/A"), Exact: d.IntN(4) == 0})
	}
	if d.IntN(3) == 0 {
		w.Key = func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "/")) }
	}
	return w
}

func TestViewFollowsItsStore(t *testing.T) {
	eachSeed(t, 200, func(t *testing.T, d dice) {
		w := d.window()
		store, m := d.store(d.IntN(80), d.oddName)
		view, shown := NewView(store, w), m.show(w)
		for range 20 {
			changes := d.changes(d.IntN(6), d.oddName)
			var names []string
			for _, c := range changes {
				names = append(names, c.Key)
			}
			nextStore, nextModel := store.Apply(changes...), m.apply(changes)
			next, changed := view.Update(nextStore, names)
			nextShown := nextModel.show(w)
			agree(t, next.Snapshot(), nextShown)
			agree(t, view.Snapshot(), shown)
			if changed == maps.Equal(shown, nextShown) {
				t.Errorf("changed = %v after %+v", changed, changes)
			}
			if t.Failed() {
				t.Fatalf("in window %+v", w)
			}
			if d.IntN(4) > 0 { // else go on from the older view, which must be unharmed
				store, m, view, shown = nextStore, nextModel, next, nextShown
			}
		}
	})
}

func TestCollidingNamesTakeOverInTurn(t *testing.T) {
	for _, strip := range []string{"/p", "/p/"} {
		winners := []string{"/p/a/b", "/p/a/../a/b", "/p/a//b", "/p/a/b/"}
		var store Snapshot
		for _, name := range winners {
			store = store.Apply(Change{Key: name, Value: name})
		}
		view := NewView(store, Window{Spans: []Span{{Text: "/p/"}}, Strip: strip})
		for _, name := range winners {
			agree(t, view.Snapshot(), model{"/a/b": name})
			store = store.Apply(Change{Key: name, Deleted: true})
			view, _ = view.Update(store, []string{name})
		}
		agree(t, view.Snapshot(), model{})
	}
}

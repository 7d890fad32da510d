package memkv

import (
	"path"
	"slices"
	"strings"
)

// Span is a range of a store's names: those that start with Text or, if Exact, that one name.
type Span struct {
	Text  string
	Exact bool
	// Fallback makes it count only while the spans before it, back to the nearest
	// that is no fallback, hold no name.
	Fallback bool
	// Markers makes its names that end in a slash, and have no value, folder markers.
	Markers bool
}

func (s Span) contains(name string) bool {
	return name == s.Text || !s.Exact && strings.HasPrefix(name, s.Text)
}

// Window says which part of a store a view shows, and under what keys.
type Window struct {
	Spans []Span
	// Key turns a store's name into a key. Nil means that names are keys.
	Key func(name string) string
	// Strip is the text removed from the front of each key, which is then cleaned.
	Strip string
	// Hides, unless nil, reports whether a name in the spans is left out.
	Hides func(name string) bool
}

// on returns w with only the spans that count in store.
func (w Window) on(store Snapshot) Window {
	if !slices.ContainsFunc(w.Spans, func(s Span) bool { return s.Fallback }) {
		return w
	}
	all, found := w.Spans, false
	w.Spans = nil
	for _, span := range all {
		if span.Fallback && found {
			continue
		}
		w.Spans, found = append(w.Spans, span), false
		for name := range store.Prefixed(span.Text) {
			found = span.contains(name) // an exact name would come first
			break
		}
	}
	return w
}

func (w Window) contains(name string) bool {
	return slices.ContainsFunc(w.Spans, func(s Span) bool { return s.contains(name) }) && !w.hides(name)
}

func (w Window) hides(name string) bool { return w.Hides != nil && w.Hides(name) }

func (w Window) marks(name, value string) bool {
	return value == "" && strings.HasSuffix(name, "/") && slices.ContainsFunc(w.Spans, func(s Span) bool { return s.Markers && s.contains(name) })
}

// shown returns the key under which the view shows name.
func (w Window) shown(name string) string {
	if w.Key != nil {
		name = w.Key(name)
	}
	key := strings.TrimPrefix(name, w.Strip)
	switch at := len(name) - len(key); {
	case strings.HasPrefix(key, "/"):
	case at > 0 && name[at-1] == '/':
		key = name[at-1:] // shares the name's memory
	default:
		key = "/" + key
	}
	return path.Clean(key)
}

// plain reports whether name is the usual spelling of key.
func (w Window) plain(name, key string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(w.Strip, "/"))
	return ok && rest == key
}

// View is what one window shows of a store. Like a snapshot, it is immutable.
//
// Several names can be shown under one key: "/a/b", "/a//b" and "/a/b/", say.
// The plain spelling wins, and otherwise the first in byte order.
type View struct {
	// window is asked, but with only the spans that count now.
	asked, window Window
	shown         Snapshot
	// aliases maps key+"\x00"+name to name, for each name that is not plain.
	aliases Snapshot
}

// NewView returns what w shows of store.
func NewView(store Snapshot, w Window) View {
	v := View{asked: w, window: w.on(store)}
	var aliased []string
	add := func(name, value string) {
		if w.hides(name) {
			return
		}
		if key := w.shown(name); w.plain(name, key) && !w.marks(name, value) {
			v.shown.tree.Load(key, value)
		} else {
			aliased = append(aliased, name)
		}
	}
	for _, span := range v.window.Spans {
		if !span.Exact {
			for name, value := range store.Prefixed(span.Text) {
				add(name, value)
			}
		} else if value, ok := store.Get(span.Text); ok {
			add(span.Text, value)
		}
	}
	v, _ = v.Update(store, aliased)
	return v
}

// Snapshot returns the keys and values that v shows.
func (v View) Snapshot() Snapshot { return v.shown }

// Update returns the view of store, in which only the given names differ from the
// store that v shows, and reports whether anything that it shows has changed.
func (v View) Update(store Snapshot, names []string) (View, bool) {
	if !slices.Equal(v.asked.on(store).Spans, v.window.Spans) {
		next := NewView(store, v.asked)
		return next, len(v.shown.Diff(next.shown)) > 0
	}
	var keys []string
	var aliases []Change
	for _, name := range names {
		if !v.window.contains(name) {
			continue
		}
		key := v.window.shown(name)
		keys = append(keys, key)
		if !v.window.plain(name, key) {
			_, exists := store.Get(name)
			aliases = append(aliases, Change{Key: key + "\x00" + name, Value: name, Deleted: !exists})
		}
	}
	v.aliases = v.aliases.Apply(aliases...)

	var changes []Change
	for _, key := range keys {
		if c := v.resolve(store, key); c != v.shown.At(key) {
			changes = append(changes, c)
		}
	}
	v.shown = v.shown.Apply(changes...)
	return v, len(changes) > 0
}

// resolve returns key as the name that wins it has it.
func (v View) resolve(store Snapshot, key string) Change {
	w := v.window
	name := strings.TrimSuffix(w.Strip, "/") + key
	if value, ok := store.Get(name); ok && w.contains(name) && w.shown(name) == key {
		return Change{Key: key, Value: value, Marker: w.marks(name, value)}
	}
	for _, name := range v.aliases.Prefixed(key + "\x00") {
		if w.shown(name) == key { // a key may itself hold the separator
			value, ok := store.Get(name)
			return Change{Key: key, Value: value, Deleted: !ok, Marker: ok && w.marks(name, value)}
		}
	}
	return Change{Key: key, Deleted: true}
}

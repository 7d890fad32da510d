package backends

import (
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/memkv"
)

// Scope is the part of a store that a resource asks for: each of Keys under
// Prefix, seen with Prefix removed.
type Scope struct {
	Prefix string
	Keys   []string
}

// strip returns the prefix with a leading slash. A trailing one stays, because
// the original confd removes the prefix as text.
func (s Scope) strip() string { return "/" + strings.TrimPrefix(s.Prefix, "/") }

// prefixes returns what the scopes fetch, sorted and distinct.
func prefixes(scopes ...Scope) []string {
	var all []string
	for _, s := range scopes {
		for _, key := range s.Keys {
			all = append(all, path.Join(s.strip(), key))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// id is equal for scopes that show the same keys.
func (s Scope) id() string {
	return s.strip() + "\x00" + strings.Join(prefixes(s), "\x00")
}

// window returns the names that s shows in b's store.
func (s Scope) window(b Backend) memkv.Window {
	w := memkv.Window{Strip: s.strip()}
	spans := subtree
	if layout, ok := b.(Layout); ok {
		spans, w.Key = layout.Spans, layout.Key
	}
	for _, prefix := range prefixes(s) {
		w.Spans = append(w.Spans, spans(prefix)...)
	}
	return w
}

// subtree is the default layout.
func subtree(prefix string) []memkv.Span {
	return []memkv.Span{{Text: prefix, Exact: true}, {Text: strings.TrimSuffix(prefix, "/") + "/"}}
}

// failure returns why state does not hold all that s asks for, or nil.
func (s Scope) failure(state State) error {
	if len(state.Failed) == 0 {
		return nil
	}
	for _, prefix := range prefixes(s) {
		if err := state.Failed[prefix]; err != nil {
			return err
		}
	}
	return nil
}

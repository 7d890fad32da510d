package backends

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Overlay is writes that are not made, but laid over readings. Its keys are clean and absolute, and include any prefix and mount.
type Overlay struct {
	// Unset comes first. Each of its keys goes, with all below it, from the layer that gives it now, so a lower one may show.
	Unset []string
	Set   []memkv.Pair

	used map[string]bool
}

// Apply returns r, a reading of scope, as it would be after the writes. A nil Overlay has none.
func (o *Overlay) Apply(ctx context.Context, f *Feed, scope Scope, r Reading) Reading {
	if o == nil || !r.Loaded {
		return r
	}
	if o.used == nil {
		o.used = map[string]bool{}
	}
	r.Layers = slices.Clone(r.Layers)
	write := func(layer int, c memkv.Change) {
		r.Layers[layer].Keys = r.Layers[layer].Keys.Apply(c)
		r.Keys = r.Keys.Apply(winner(r.Layers, c.Key))
	}
	for key := range r.Keys.Prefixed("") {
		for _, gone := range o.Unset {
			if keypath.Within(path.Join("/", scope.Prefix, key), gone) {
				o.used[gone] = true
				write(topmost(r.Layers, func(l Layer) bool { return !l.Keys.At(key).Deleted }), memkv.Change{Key: key, Deleted: true})
				break
			}
		}
	}
	for _, p := range o.Set {
		if layer := topmost(r.Layers, func(l Layer) bool { return f.fetches(ctx, scope, l.Source, p.Key) }); layer >= 0 {
			o.used[p.Key] = true
			write(layer, memkv.Change{Key: path.Join("/", strings.TrimPrefix(p.Key, "/"+strings.TrimPrefix(scope.Prefix, "/"))), Value: p.Value})
		}
	}
	return r
}

// Unused returns the keys of Set that no reading has fetched, and those of Unset that none has had.
func (o *Overlay) Unused() (set, unset []string) {
	for _, p := range o.Set {
		if !o.used[p.Key] {
			set = append(set, p.Key)
		}
	}
	return set, slices.DeleteFunc(slices.Clone(o.Unset), func(key string) bool { return o.used[key] })
}

func topmost(layers []Layer, is func(Layer) bool) int {
	for i, l := range slices.Backward(layers) {
		if is(l) {
			return i
		}
	}
	return -1
}

// fetches reports whether scope would get key if src had it. Some stores take a prefix as text, and so give /apple for /app.
func (f *Feed) fetches(ctx context.Context, scope Scope, src Source, key string) bool {
	if !keypath.Within(key, src.mount()+"/") {
		return false
	}
	key = path.Join("/", strings.TrimPrefix(key, src.mount()))
	b, release, _ := f.Backend(ctx, src) // one that cannot be opened has the usual layout
	defer release()
	layout, own := b.(Layout)
	return slices.ContainsFunc(scope.share(src, nil).prefixes, func(prefix string) bool {
		return keypath.Within(key, prefix) || own && strings.HasPrefix(key, prefix) && slices.ContainsFunc(layout.Spans(prefix), func(s memkv.Span) bool {
			return !s.Exact && !s.Fallback && strings.HasPrefix(layout.Spans(key)[0].Text, s.Text)
		})
	})
}

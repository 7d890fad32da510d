package input

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/rollout"
	"github.com/confd/confd/resource/internal/spec"
)

// Stage gives the resources of a rollout one version of its staged keys, with all others as the store has them. It is safe for concurrent use.
type Stage struct {
	Covers rollout.Covers
	// Store is the source that it stages. It is zero for the feed's own backend.
	Store backends.Source
	views map[*spec.Resource]string

	mu       sync.Mutex
	readings map[*spec.Resource]backends.Reading
	// layers has each view as it was last read, and present the staged keys among those.
	layers, present rollout.Version
	// pinned is nil until there is a version to give, and err then says why. Free gives the present one, whatever that is.
	pinned rollout.Version
	err    error
	free   bool
	// patches take a view from its present keys to the pinned ones.
	patches map[string][]memkv.Change
}

// NewStage returns that of r, whose resources those are.
func NewStage(r spec.Rollout, resources []*spec.Resource) *Stage {
	st := &Stage{
		Covers: rollout.Covers{Live: r.LiveKeys()}, views: map[*spec.Resource]string{},
		readings: map[*spec.Resource]backends.Reading{}, layers: rollout.Version{}, present: rollout.Version{}, patches: map[string][]memkv.Change{},
	}
	views := map[string]rollout.View{}
	for _, s := range resources {
		st.Store, _ = s.Staged(r)
		view := rollout.View{Prefix: "/" + strings.TrimPrefix(s.Scope.Prefix, "/"), Mount: strings.TrimSuffix(path.Join("/", st.Store.Mount), "/")}
		for _, key := range s.Scope.Keys {
			view.Keys = append(view.Keys, path.Join("/", key))
		}
		view.Keys = slices.Compact(slices.Sorted(slices.Values(view.Keys)))
		st.views[s], views[view.ID()] = view.ID(), view
	}
	for _, id := range slices.Sorted(maps.Keys(views)) {
		st.Covers.Views = append(st.Covers.Views, views[id])
	}
	return st
}

// layerOf returns the index of the staged layer, or -1 if that gives r no keys.
func (st *Stage) layerOf(r backends.Reading) int {
	return slices.IndexFunc(r.Layers, func(l backends.Layer) bool {
		return st.Store.ID == "" || l.Source.ID == st.Store.ID && l.Source.Name == st.Store.Name
	})
}

// Put takes readings of one moment, and reports whether the staged keys may have changed.
func (st *Stage) Put(readings map[*spec.Resource]backends.Reading) (changed bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	present := maps.Clone(st.present)
	for s, r := range readings {
		view, i := st.views[s], st.layerOf(r)
		changed = changed || (Held(r) == nil) != (Held(st.readings[s]) == nil)
		if st.readings[s] = r; !r.Loaded || i >= 0 && !r.Layers[i].Loaded {
			continue
		}
		var l backends.Layer
		if i >= 0 {
			l = r.Layers[i]
		}
		last, known := present[view]
		if st.layers[view] == l.Keys && known {
			continue
		}
		if present[view] = l.Keys; len(st.Covers.Live)+len(l.Source.Live) > 0 || l.Secrets.Len() > 0 || last != st.layers[view] {
			present[view] = last.Apply(slices.DeleteFunc(slices.Clone(st.layers[view].Diff(l.Keys)), func(c memkv.Change) bool {
				_, secret := l.Secrets.Get(c.Key)
				return secret || st.Covers.IsLive(c.Key) || l.Source.IsLive(path.Join("/", s.Scope.Prefix, c.Key)) || c == last.At(c.Key)
			})...)
		}
		if st.layers[view] = l.Keys; present[view] != last || !known {
			changed = true
			delete(st.patches, view)
		}
	}
	st.present = present
	return changed
}

// Present returns the staged keys as the store has them, if it has given them all and lost none.
func (st *Stage) Present() (v rollout.Version, known, lost bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, r := range st.readings {
		lost = lost || Held(r) != nil
	}
	return st.present, len(st.present) == len(st.Covers.Views), lost
}

// Pin sets the version to give or, for nil, has the present keys given.
func (st *Stage) Pin(v rollout.Version) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.pinned, st.free = v, v == nil
	clear(st.patches)
}

// Fail says why there is no version yet.
func (st *Stage) Fail(err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.err = err
}

// Reading returns what s is to render.
func (st *Stage) Reading(s *spec.Resource) backends.Reading {
	st.mu.Lock()
	defer st.mu.Unlock()
	r := st.readings[s]
	// The cache has what was last applied, and so needs no version.
	if i := st.layerOf(r); !r.Loaded || i < 0 || !r.Layers[i].Loaded || st.free || Held(r) != nil {
		return r
	}
	if st.pinned == nil {
		return backends.Reading{Err: st.err, Partial: errors.Is(st.err, rollout.ErrBadRecord) || errors.Is(st.err, backends.ErrRefused)}
	}
	return st.patched(r, st.patch(st.views[s]))
}

func (st *Stage) patch(view string) []memkv.Change {
	if _, known := st.patches[view]; !known {
		st.patches[view] = st.present[view].Diff(st.pinned[view])
	}
	return st.patches[view]
}

func (st *Stage) patched(r backends.Reading, patch []memkv.Change) backends.Reading {
	if i := st.layerOf(r); len(patch) > 0 && i >= 0 {
		r.Layers = slices.Clone(r.Layers)
		r.Layers[i].Keys = r.Layers[i].Keys.Apply(patch...)
		r.Keys = backends.Merge(r.Layers)
	}
	return r
}

// With returns what s would render with another version.
func (st *Stage) With(s *spec.Resource, v rollout.Version) backends.Reading {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.patched(st.readings[s], st.present[st.views[s]].Diff(v[st.views[s]]))
}

// HeldBack returns the names of the resources that the store has other keys for.
func (st *Stage) HeldBack() (names []string) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for s, view := range st.views {
		if _, known := st.present[view]; known && st.pinned != nil && len(st.patch(view)) > 0 {
			names = append(names, s.Name)
		}
	}
	return names
}

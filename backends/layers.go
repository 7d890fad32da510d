package backends

import (
	"errors"
	"slices"
	"time"

	"github.com/confd/confd/memkv"
)

// Reading is what a scope shows at one moment.
type Reading struct {
	Keys memkv.Snapshot
	// Loaded is false until the scope has been read whole. Until then Keys means nothing.
	Loaded bool
	// Err is why the scope cannot be read now. If it is also Loaded, Keys is stale.
	Err error
	// Partial says that Err concerns this scope alone: the store itself has answered.
	Partial bool
	// Version grows whenever Keys changes. It is comparable within one feed.
	Version uint64
	// Since is when the oldest of the changes that it brings arrived.
	Since time.Time
	// Layers are the parts of Keys, lowest first. A source that is mounted elsewhere has none.
	Layers []Layer
}

// Layer is what one source gives to a reading.
type Layer struct {
	Source Source
	// Keys, Loaded, Err and partial are as for a Reading.
	Keys    memkv.Snapshot
	Loaded  bool
	Err     error
	partial bool
	// Spared says that it has failed to load, and that the reading does without it.
	Spared bool
	// Secrets are those of Keys that are secret.
	Secrets memkv.Snapshot
	// Blanks are those of Keys that may have lost their content.
	Blanks Blanks
	// History is that of the store when it gave Keys.
	History History
	// Emptied says how it has lost the last of its keys, if a subscription has seen that.
	Emptied Emptied
	// outside has the paths, as the scope names them, that the store cannot hold.
	outside map[string]error
}

// Emptied is how a layer came to have no keys.
type Emptied int

// The zero value is for a layer that has keys, or was never seen with any.
const (
	ByDelete Emptied = iota + 1
	// ByLoss says that they went along with the store's history.
	ByLoss
)

// compose returns the reading of the layers, but for its Keys.
func compose(layers []Layer) Reading {
	r := Reading{Layers: layers, Loaded: true}
	for _, l := range layers {
		blocks := !l.Loaded && !l.Spared
		// The error is that of an outage that it waits for, else of any layer that counts.
		if l.Err != nil && !l.Spared && (r.Err == nil || blocks && (r.Loaded || r.Partial)) {
			r.Err, r.Partial = l.Err, l.partial
		}
		r.Loaded = r.Loaded && !blocks
	}
	return r
}

// Merge returns the keys of the layers, each with its value from the last layer that has it.
func Merge(layers []Layer) memkv.Snapshot {
	var m merger
	m.update(layers)
	return m.keys
}

// merger keeps a merge up to date. It shares its memory with the largest layer.
type merger struct {
	keys memkv.Snapshot
	of   []memkv.Snapshot // the layers' keys that it was made from
}

// update reports whether the merge has changed.
func (m *merger) update(layers []Layer) (changed bool) {
	if len(layers) == 1 {
		changed, m.keys = m.keys != layers[0].Keys, layers[0].Keys
		return changed
	}
	if m.of == nil && len(layers) > 0 {
		m.of = make([]memkv.Snapshot, len(layers))
		largest := 0
		for i, l := range layers {
			if l.Keys.Len() > layers[largest].Keys.Len() {
				largest = i
			}
		}
		m.keys, m.of[largest], changed = layers[largest].Keys, layers[largest].Keys, true
	}
	var changes []memkv.Change
	for i, l := range layers {
		if m.of[i] == l.Keys {
			continue
		}
		for _, c := range m.of[i].Diff(l.Keys) {
			if won := winner(layers, c.Key); won != m.keys.At(c.Key) {
				changes = append(changes, won)
			}
		}
		m.of[i] = l.Keys
	}
	m.keys = m.keys.Apply(changes...)
	return changed || len(changes) > 0
}

func winner(layers []Layer, key string) memkv.Change {
	for _, l := range slices.Backward(layers) {
		if c := l.Keys.At(key); !c.Deleted {
			return c
		}
	}
	return memkv.Change{Key: key, Deleted: true}
}

// Unreachable reports whether the layer has failed to load for want of an answer from its store.
func (l Layer) Unreachable() bool {
	return !l.Loaded && l.Err != nil && !l.partial && !errors.Is(l.Err, ErrRefused)
}

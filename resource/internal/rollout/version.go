package rollout

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/status"
)

const (
	// mostBytes bounds the keys of a version, as JSON.
	mostBytes = 256 << 20
	// namedKeys is how many changed keys a record names.
	namedKeys = 20
)

// Covers is what a record stages: the keys in its views, less the live ones.
type Covers struct {
	Views []View   `json:"views"` // sorted and distinct
	Live  []string `json:"live,omitempty"`
}

// View is what one or more resources ask of the store. Its keys are named as their templates see them.
type View struct {
	Prefix string   `json:"prefix"`
	Mount  string   `json:"mount,omitempty"`
	Keys   []string `json:"keys"`
}

// ID is equal for equal views, and short.
func (v View) ID() string { return sum(fmt.Appendf(nil, "%q %q %q", v.Prefix, v.Mount, v.Keys)) }

// Hash names the record of c among those of its rollout.
func (c Covers) Hash() string { return sum(fmt.Appendf(nil, "%q %q", c.Views, c.Live)) }

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data))[:16] }

func withinAny(key string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return keypath.Within(key, folder) })
}

// IsLive reports whether a key is never held back.
func (c Covers) IsLive(key string) bool { return withinAny(key, c.Live) }

// Version is a set of staged keys, by the ID of their view. It does not change.
type Version map[string]memkv.Snapshot

// ID is the hash of its keys and values.
func (v Version) ID() string {
	hash := sha256.New()
	var line []byte
	for _, view := range slices.Sorted(maps.Keys(v)) {
		fmt.Fprintf(hash, "%s %d\n", view, v[view].Len())
		for key, value := range v[view].Prefixed("") {
			line = fmt.Appendf(line[:0], "%d %d %t %s%s", len(key), len(value), value == "" && v[view].IsMarker(key), key, value)
			hash.Write(line)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))[:32]
}

// Empty reports whether it has no keys.
func (v Version) Empty() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(keys memkv.Snapshot) bool { return keys.Len() > 0 })
}

// Changes names the first keys that differ in next, and counts the rest.
func (c Covers) Changes(from, next Version) (keys []status.Key, more int) {
	actions := map[string]status.Action{}
	for _, view := range c.Views {
		old := from[view.ID()]
		for _, change := range old.Diff(next[view.ID()]) {
			actions[path.Join("/", view.Prefix, change.Key)] = status.ActionOn(old, change)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(actions))[:min(len(actions), namedKeys)] {
		keys = append(keys, status.Key{Name: name, Action: actions[name]})
	}
	return keys, len(actions) - len(keys)
}

// pair is a key of a copy. Bytes, since neither need be UTF-8.
type pair struct {
	Key    []byte `json:"k"`
	Value  []byte `json:"v,omitempty"`
	Marker bool   `json:"m,omitempty"`
}

func (v Version) encode() ([]byte, error) {
	views := map[string][]pair{}
	for id, keys := range v {
		views[id] = []pair{}
		for key, value := range keys.Prefixed("") {
			views[id] = append(views[id], pair{[]byte(key), []byte(value), keys.IsMarker(key)})
		}
	}
	text, _ := json.Marshal(views) // plain data
	if len(text) > mostBytes {
		return nil, fmt.Errorf("the keys in the rollout exceed the limit of %d MiB; name fewer in keys, or more in live_keys", mostBytes>>20)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(text)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func decodeVersion(packed []byte) (Version, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var views map[string][]pair
	if err := json.NewDecoder(io.LimitReader(r, mostBytes)).Decode(&views); err != nil {
		return nil, err
	}
	v := Version{}
	for id, pairs := range views {
		changes := make([]memkv.Change, len(pairs))
		for i, p := range pairs {
			changes[i] = memkv.Change{Key: string(p.Key), Value: string(p.Value), Marker: p.Marker}
		}
		v[id] = memkv.Snapshot{}.Apply(changes...)
	}
	return v, nil
}

// shows returns the name under which v shows a key of the store, if it asks for it.
func (v View) shows(key string) (string, bool) {
	name, under := strings.CutPrefix(key, strings.TrimSuffix(v.Prefix, "/"))
	name = path.Join("/", name)
	return name, under && keypath.Within(key, path.Clean(v.Prefix)) && withinAny(name, v.Keys)
}

// overlay returns v with all keys that another record stages as its version has them.
func (c Covers) overlay(v Version, other Covers, its Version) Version {
	v = maps.Clone(v)
	for _, view := range c.Views {
		for _, from := range other.Views {
			var changes []memkv.Change
			theirs, alike := its[from.ID()], from.ID() == view.ID()
			for key := range v[view.ID()].Prefixed("") {
				if name, asked := from.shows(path.Join(view.Prefix, key)); alike && !other.IsLive(key) || !alike && asked && !other.IsLive(name) {
					changes = append(changes, memkv.Change{Key: key, Deleted: true})
				}
			}
			for key := range theirs.Prefixed("") {
				change, asked := theirs.At(key), true
				if !alike {
					change.Key, asked = view.shows(path.Join(from.Prefix, key))
				}
				if asked && !c.IsLive(change.Key) {
					changes = append(changes, change)
				}
			}
			if from.Mount == view.Mount {
				v[view.ID()] = v[view.ID()].Apply(changes...)
			}
		}
	}
	return v
}

// overlaps reports whether two records may stage the same key.
func (c Covers) overlaps(other Covers) bool {
	for _, a := range c.Views {
		for _, b := range other.Views {
			for _, key := range a.Keys {
				if key = path.Join(a.Prefix, key); slices.ContainsFunc(b.Keys, func(theirs string) bool {
					return keypath.Within(key, path.Join(b.Prefix, theirs)) || keypath.Within(path.Join(b.Prefix, theirs), key)
				}) {
					return true
				}
			}
		}
	}
	return false
}

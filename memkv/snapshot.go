// Package memkv holds keys and values in ordered, immutable snapshots. A query
// costs O(log n + matches) and a change O(log n), and any number of goroutines
// may share a snapshot without a lock.
package memkv

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// Pair is a key and its value.
type Pair struct {
	Key   string
	Value string
}

// Change sets Key to Value, or removes it.
type Change struct {
	Key     string
	Value   string
	Deleted bool
	// Marker makes Key a folder marker. Value is then empty.
	Marker bool
}

// Snapshot is a set of pairs in byte order of their keys. The zero value is empty.
type Snapshot struct {
	tree btree.Map[string, string]
	last *step
	// markers is nil while there are none.
	markers *btree.Set[string]
}

// New returns a snapshot of pairs. Of equal keys the last wins. Sorted input loads fastest.
func New(pairs []Pair) Snapshot {
	var s Snapshot
	for _, p := range pairs {
		s.tree.Load(p.Key, p.Value)
	}
	return s
}

// Apply returns s with the changes made, in order. The two share all that is unchanged.
func (s Snapshot) Apply(changes ...Change) Snapshot {
	if len(changes) == 0 {
		return s
	}
	// Copy writes to its receiver, which here is this call's own copy of the root.
	next := s.tree.Copy()
	for _, c := range changes {
		if c.Deleted {
			next.Delete(c.Key)
		} else {
			next.Set(c.Key, c.Value)
		}
	}
	return Snapshot{tree: *next, last: s.last.then(changes), markers: s.markersAfter(changes)}
}

// Len returns the number of keys.
func (s Snapshot) Len() int { return s.tree.Len() }

// Get returns the value of exactly this key.
func (s Snapshot) Get(key string) (string, bool) { return s.tree.Get(key) }

// At returns the change that makes key, in any snapshot, what it is in s.
func (s Snapshot) At(key string) Change {
	value, exists := s.Get(key)
	return Change{Key: key, Value: value, Deleted: !exists, Marker: value == "" && s.IsMarker(key)}
}

// Prefixed yields, in order, the pairs whose key starts with the text prefix.
func (s Snapshot) Prefixed(prefix string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		s.tree.Ascend(prefix, func(key, value string) bool {
			return strings.HasPrefix(key, prefix) && yield(key, value)
		})
	}
}

// Diff returns the changes that turn s into next, in key order. It costs O(n), and
// usually only O(log n) for each change if next has come of s by Apply.
func (s Snapshot) Diff(next Snapshot) []Change {
	var changes []Change
	if keys, related := next.last.since(s.last); related {
		for _, key := range keys {
			if c := next.At(key); c != s.At(key) {
				changes = append(changes, c)
			}
		}
		return changes
	}
	a, b := s.tree.Iter(), next.tree.Iter()
	moreA, moreB := a.First(), b.First()
	for moreA || moreB {
		switch {
		case !moreB || moreA && a.Key() < b.Key():
			changes = append(changes, Change{Key: a.Key(), Deleted: true})
			moreA = a.Next()
		case !moreA || b.Key() < a.Key():
			changes = append(changes, Change{Key: b.Key(), Value: b.Value(), Marker: next.IsMarker(b.Key())})
			moreB = b.Next()
		default:
			if a.Value() != b.Value() || a.Value() == "" && s.IsMarker(a.Key()) != next.IsMarker(b.Key()) {
				changes = append(changes, Change{Key: b.Key(), Value: b.Value(), Marker: next.IsMarker(b.Key())})
			}
			moreA, moreB = a.Next(), b.Next()
		}
	}
	return changes
}

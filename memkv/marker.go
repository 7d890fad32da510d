package memkv

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/confd/confd/internal/keypath"
)

// A folder marker is an empty key that a store keeps only to show a folder. Glob and
// List leave one out while it has keys below it. To all else it is a key like any other.

// IsMarker reports whether key is a folder marker.
func (s Snapshot) IsMarker(key string) bool { return s.markers != nil && s.markers.Contains(key) }

// Markers yields the keys that are folder markers, in order.
func (s Snapshot) Markers() iter.Seq[string] {
	return func(yield func(string) bool) {
		if s.markers != nil {
			s.markers.Scan(yield)
		}
	}
}

// markersAfter returns the markers once the changes are made, or nil if there are none.
func (s Snapshot) markersAfter(changes []Change) *btree.Set[string] {
	next := s
	for _, c := range changes {
		marker := c.Marker && !c.Deleted
		if marker == next.IsMarker(c.Key) {
			continue
		}
		if next.markers == s.markers {
			var own btree.Set[string] // Copy writes to its receiver.
			if s.markers != nil {
				own = *s.markers
			}
			next.markers = own.Copy()
		}
		if marker {
			next.markers.Insert(c.Key)
		} else {
			next.markers.Delete(c.Key)
		}
	}
	if next.markers == nil || next.markers.Len() == 0 {
		return nil
	}
	return next.markers
}

// unlisted reports whether key is a marker with keys below it.
func (s Snapshot) unlisted(key string) bool {
	if s.IsMarker(key) {
		for below := range s.Prefixed(keypath.Folder(key)) {
			if below != key { // "/" is its own folder
				return true
			}
		}
	}
	return false
}

func (s Snapshot) listed(pairs []Pair) []Pair {
	if s.markers == nil {
		return pairs
	}
	return slices.DeleteFunc(pairs, func(p Pair) bool { return p.Value == "" && s.unlisted(p.Key) })
}

package backends

import "github.com/confd/confd/memkv"

// History says where a store stands in its own past. It tells keys that were deleted
// from keys that went missing when the store was wiped, restored or replaced.
//
// Neither field may depend on the prefixes that were read, or on which node or process
// has answered: histories are compared across edits of conf.d and restarts of confd.
type History struct {
	// ID changes when the store starts anew or is another store.
	ID string
	// Revision, if the store has one, is positive and rises with every delete.
	Revision uint64
	// Exact says that the pairs are those of that very revision, not of one just before or after.
	Exact bool
}

// Follows reports whether the store can have come from past to h by ordinary writes.
func (h History) Follows(past History) bool {
	return past == History{} || h.ID == past.ID && h.Revision >= past.Revision
}

// Deleted reports whether keys that the store had at past, and lacks at h, can have been deleted.
func (h History) Deleted(past History) bool {
	return h == History{} || h.Follows(past) && (!past.Exact || h.Revision > past.Revision)
}

// revisionSink is a Sink that keeps the history of its store.
type revisionSink interface {
	ApplyAt(revision uint64, changes []memkv.Change)
}

// ApplyAt is sink.Apply for a store with revisions: the changes have brought it to that
// one. With no changes, it says how far other keys have taken the store.
func ApplyAt(sink Sink, revision uint64, changes []memkv.Change) {
	if s, ok := sink.(revisionSink); ok {
		s.ApplyAt(revision, changes)
	} else if len(changes) > 0 {
		sink.Apply(changes)
	}
}

package backends

import "github.com/confd/confd/memkv"

// Blanks are the keys of [State.Blank]. Only somebody who knows that one had content can tell that it was lost.
type Blanks struct {
	Keys memkv.Snapshot
	// Known is false for a store that has no such keys, and for keys from a cache.
	Known bool
}

func (s State) blanks() Blanks {
	if len(s.Blank) == 0 {
		return Blanks{Known: s.Blank != nil}
	}
	pairs := make([]memkv.Pair, len(s.Blank))
	for i, name := range s.Blank {
		pairs[i].Key = name
	}
	return Blanks{memkv.New(pairs), true}
}

// in returns those that w shows.
func (b Blanks) in(w memkv.Window) Blanks {
	if b.Keys.Len() > 0 {
		b.Keys = memkv.NewView(b.Keys, w).Snapshot()
	}
	return b
}

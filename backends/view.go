package backends

import (
	"github.com/confd/confd/memkv"
)

// view is one distinct share of a store. The feed's lock guards it.
type view struct {
	share
	store   *store
	entries map[*entry]struct{}

	window memkv.Window
	shown  memkv.View
	// keys is what shown holds, and is replaced only when that differs.
	keys    memkv.Snapshot
	loaded  bool
	err     error
	partial bool
	// current says that shown was made from store.keys, so that changes can be applied to it.
	current bool
	// history is that of the store when the view was last current.
	history History
	emptied Emptied
	secrets memkv.Snapshot
	blanks  Blanks
	// outside has the prefixes that the store has never been able to hold.
	outside map[string]error
}

func (st *store) viewOf(sh share, e *entry) *view {
	id := sh.id()
	if st.views[id] == nil {
		st.views[id] = &view{share: sh, store: st, entries: map[*entry]struct{}{}, loaded: len(sh.prefixes) == 0}
	}
	st.views[id].entries[e] = struct{}{}
	return st.views[id]
}

func (v *view) release(e *entry) {
	if delete(v.entries, e); len(v.entries) == 0 {
		delete(v.store.views, v.id())
	}
}

func (v *view) layer(src Source) Layer {
	l := Layer{Source: src, Keys: v.keys, Loaded: v.loaded, Err: v.err, partial: v.partial, History: v.history, Emptied: v.emptied, Blanks: v.blanks}
	if l.Secrets, l.outside = src.Secrecy.among(v.keys, v.secrets), v.mounted(v.outside); v.current {
		l.History = v.store.history
	}
	return l
}

// show gives v other keys. How says what it means if they are none.
func (v *view) show(keys memkv.Snapshot, how Emptied) {
	if keys.Len() > 0 {
		v.emptied = 0
	} else if v.keys.Len() > 0 {
		v.emptied = how
	}
	v.keys = keys
}

// emptiedAt says what it means if v has no keys at that point of the store's history.
func (v *view) emptiedAt(now History) Emptied {
	if now.Deleted(v.history) {
		return ByDelete
	}
	return ByLoss
}

// publish comes after all of the views are up to date, since an entry may have several.
func (f *Feed) publish(views []*view) {
	f.version++
	for _, v := range views {
		for e := range v.entries {
			f.refresh(e)
		}
	}
}

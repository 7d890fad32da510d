package input

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// lostHistory is one that no store's follows. It keeps a hold when the store's revision has caught up.
var lostHistory = backends.History{ID: "lost"}

// wiped is the error of a reading whose keys went missing along with the store's history, or have lost their content.
type wiped struct{ error }

// wipes tells keys that were deleted from keys that a store has lost.
type wipes struct {
	kept *state.Folder
	mu   sync.Mutex
	// had says where each source stood when it last gave a dest some keys. It is zero once they have been deleted.
	had map[[2]string]backends.History
}

// check returns r, with a wiped error if one of its layers has lost all of the keys that it had for s, or the content of one.
func (w *wipes) check(s *spec.Resource, r backends.Reading, c *Cache) backends.Reading {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.had == nil {
		w.had = map[[2]string]backends.History{}
	}
	for _, l := range r.Layers {
		id := [2]string{s.Path, l.Source.Name}
		past, known := w.had[id]
		if !known {
			past = w.recall(s, l.Source, c)
		}
		sums, err := filled(s, l, w.kept.Source(s.Name, l.Source.Name))
		switch {
		case !l.Loaded:
			continue
		case err != nil:
			r.Err = wiped{err}
			continue
		case hasKeys(s, l.Keys):
			// Not exact, since an edit of keys can leave it with none at this very revision.
			w.had[id] = backends.History{ID: l.History.ID, Revision: l.History.Revision}
		case s.Scope.AllowEmpty || past == backends.History{} || l.Emptied == backends.ByDelete || l.Emptied == 0 && l.History.Deleted(past):
			w.had[id] = backends.History{}
		default:
			w.had[id] = lostHistory
			c.lose(s, l.Source)
			outcome := "this resource's keys, so its files are held; restore the keys, or set allow_empty = true to render without them"
			if s.IsEnvironment() {
				outcome = "its keys, so the program gets no new environment; restore the keys"
			}
			r.Err = wiped{fmt.Errorf("%s: the %s has been wiped, restored or replaced, and has none of %s", s.File, strings.TrimSpace("store "+l.Source.Name), outcome)}
		}
		var kept state.Source
		if now := w.had[id]; now != (backends.History{}) {
			kept = state.Source{Store: storeOf(l.Source), ID: now.ID, Revision: now.Revision, Lost: now == lostHistory, Filled: sums}
		}
		w.kept.SetSource(s.Name, l.Source.Name, kept)
	}
	return r
}

// recall returns where src stood when it last gave s some keys, before the start. Without the cache, another store has no past.
func (w *wipes) recall(s *spec.Resource, src backends.Source, c *Cache) backends.History {
	kept := w.kept.Source(s.Name, src.Name)
	if kept.Lost && kept.Store == storeOf(src) {
		return lostHistory
	}
	if past := c.history(s, src); past != (backends.History{}) || kept.Store != storeOf(src) {
		return past
	}
	return backends.History{ID: kept.ID, Revision: kept.Revision}
}

func storeOf(src backends.Source) string { return stage.Sum([]byte(src.Identity))[:16] }

// hasKeys does not count the empty folders with which a restore begins.
func hasKeys(s *spec.Resource, keys memkv.Snapshot) bool {
	for key, value := range keys.Prefixed("") {
		asked := func(root string) bool { return path.Join("/", root) == key }
		if value != "" || !keys.IsMarker(key) && !slices.ContainsFunc(s.Scope.Keys, asked) {
			return true
		}
	}
	return false
}

// Held returns why nothing may be rendered from r, or nil.
func Held(r backends.Reading) error {
	if err, ok := errors.AsType[wiped](r.Err); ok {
		return status.During(status.Read, err)
	}
	return nil
}

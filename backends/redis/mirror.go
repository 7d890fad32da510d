package redis

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/memkv"
)

// mirror is a copy of what the targets fetch.
type mirror struct {
	roots map[string]item
	// folders are those of the targets whose root is no string or hash.
	folders stems
	values  map[string]string // by the names of pairs
	failed  map[string]error
	// stale says that the data may have been replaced while it was read.
	stale   bool
	history backends.History
}

// load reads the targets, and again after a flush: keys from before it must not get the history of after.
func (s *session) load(ctx context.Context, targets []target) (*mirror, error) {
	const tries = 3
	for try := 1; ; try++ {
		m, err := s.loadOnce(ctx, targets)
		if err != nil {
			return nil, err
		}
		if !m.stale || try == tries {
			m.history = s.lineage.note(s.servers, true)
			return m, nil
		}
	}
}

// loadOnce scans only if one of the targets is not a string or a hash.
func (s *session) loadOnce(ctx context.Context, targets []target) (*mirror, error) {
	m := &mirror{values: map[string]string{}, failed: map[string]error{}}
	var names []string
	for _, t := range targets {
		names = append(names, t.root)
	}
	var err error
	if m.roots, err = s.roots(ctx, names); err != nil {
		return nil, err
	}
	for name, it := range m.roots {
		m.set(name, item{}, it)
	}
	open := slices.DeleteFunc(slices.Clone(targets), func(t target) bool {
		return m.roots[t.root].kind == text || m.roots[t.root].kind == hash
	})
	if len(open) > 0 {
		if err := s.loadFolders(ctx, m, open); err != nil {
			return nil, err
		}
	}
	m.stale, err = s.verify(ctx)
	return m, err
}

func (s *session) loadFolders(ctx context.Context, m *mirror, open []target) error {
	if err := s.probeFolders(ctx, m, open); err != nil {
		return err
	}
	m.findFolders(open)
	for _, sv := range s.servers {
		names, err := sv.scan(ctx, stemsOf(open))
		if err != nil {
			return err
		}
		// SCAN lists forbidden names too, which shows whether a forbidden root exists.
		names = slices.DeleteFunc(names, func(name string) bool {
			if m.roots[name].kind == denied {
				m.deny(sv, open, name)
				return true
			}
			return !m.folders.match(name) || s.omitted.match(name)
		})
		items, err := sv.strings(ctx, names)
		if err != nil {
			return err
		}
		for i, it := range items {
			if it.kind == denied {
				m.deny(sv, open, names[i])
			}
			m.set(names[i], item{}, it)
		}
	}
	m.findFolders(open)
	return nil
}

// probeFolders fails the targets of which the user may read neither root nor folder.
// The folder alone is enough, since the usual grant "~/app/*" leaves out "/app".
func (s *session) probeFolders(ctx context.Context, m *mirror, open []target) error {
	open = slices.DeleteFunc(slices.Clone(open), func(t target) bool { return m.roots[t.root].kind != denied })
	var names []string
	for _, t := range open {
		names = append(names, t.folder)
	}
	replies, err := s.servers[0].each(ctx, "GET", names)
	for i, r := range replies {
		if r.refusal.is("NOPERM") {
			m.failed[open[i].prefix] = denial(s.servers[0], open[i])
		}
	}
	return err
}

func (m *mirror) findFolders(open []target) {
	var folders []string
	for _, t := range open {
		if m.failed[t.prefix] == nil {
			folders = append(folders, t.folder)
		}
	}
	m.folders = newStems(folders)
}

// deny fails the targets that need name.
func (m *mirror) deny(sv *server, open []target, name string) {
	for _, t := range open {
		if m.failed[t.prefix] == nil && (name == t.root || strings.HasPrefix(name, t.folder)) {
			m.failed[t.prefix] = denial(sv, t)
		}
	}
}

func denial(sv *server, t target) error {
	pattern := startingWith(stemsOf([]target{t}).common())
	return sv.blame(connect.Refusal("permission denied; grant the user +@read and ~%s, or change -username", pattern))
}

// set replaces what name held, and returns the changes to pairs.
func (m *mirror) set(name string, old, now item) (changes []memkv.Change) {
	put := func(key, value string, exists bool) {
		if was, existed := m.values[key]; existed == exists && was == value {
			return
		}
		if m.values[key] = value; !exists {
			delete(m.values, key)
		}
		changes = append(changes, memkv.Change{Key: key, Value: value, Deleted: !exists})
	}
	put(stringName(name), now.value, now.kind == text)
	for field := range old.fields {
		if _, stays := now.fields[field]; !stays {
			put(fieldName(name, field), "", false)
		}
	}
	for field, value := range now.fields {
		put(fieldName(name, field), value, true)
	}
	return changes
}

func (m *mirror) concerns(name string) bool {
	_, isRoot := m.roots[name]
	return isRoot || m.folders.match(name)
}

// refresh reads the names again. If that is not enough, as when a root has come
// or gone, it marks m as stale.
func (s *session) refresh(ctx context.Context, m *mirror, sv *server, names []string) (changes []memkv.Change, err error) {
	var roots, others []string
	for _, name := range names {
		if _, isRoot := m.roots[name]; isRoot {
			roots = append(roots, name)
		} else {
			others = append(others, name)
		}
	}
	fresh, err := s.roots(ctx, roots)
	if err != nil {
		return nil, err
	}
	for name, it := range fresh {
		m.stale = m.stale || it.kind != m.roots[name].kind || it.kind == denied
		changes = append(changes, m.set(name, m.roots[name], it)...)
		m.roots[name] = it
	}
	items, err := sv.strings(ctx, others)
	for i, it := range items {
		m.stale = m.stale || it.kind == denied
		changes = append(changes, m.set(others[i], item{}, it)...)
	}
	return changes, err
}

func (m *mirror) state() backends.State {
	pairs := make([]memkv.Pair, 0, len(m.values))
	for _, name := range slices.Sorted(maps.Keys(m.values)) {
		pairs = append(pairs, memkv.Pair{Key: name, Value: m.values[name]})
	}
	return backends.State{Pairs: pairs, Failed: m.failed, History: m.history}
}

package resource

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// heirs hands the state of resources from a group that has ended to the one
// that takes its place, so that they neither render nor reload for an edit that does not concern them.
type heirs struct {
	mu    sync.Mutex
	units map[string]*unit // by the file of each member
}

func (h *heirs) leave(units []*unit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.units == nil {
		h.units = map[string]*unit{}
	}
	for _, u := range units {
		for _, s := range u.specs {
			h.units[s.file] = u
		}
	}
}

// keep forgets all but these resources.
func (h *heirs) keep(specs []*spec) {
	wanted := map[string]bool{}
	for _, s := range specs {
		wanted[s.file] = true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.units, func(file string, _ *unit) bool { return !wanted[file] })
}

func (h *heirs) adopt(units []*unit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, u := range units {
		for _, m := range u.members {
			old := h.units[m.file]
			if old == nil {
				continue
			}
			delete(h.units, m.file)
			was := old.members[slices.IndexFunc(old.specs, func(s *spec) bool { return s.file == m.file })]
			// With other keys, a template that was good might render an empty config.
			if reflect.DeepEqual(was.inputs(), m.inputs()) {
				u.inherit(old, m, was)
			}
		}
	}
}

// inputs lists what decides which template s renders, and from which keys.
func (s *spec) inputs() []any {
	var store []string
	if s.backend != nil {
		store = []string{s.backend.Identity(), s.backend.Mount}
	}
	return []any{s.src, s.scope.Prefix, s.scope.Keys, s.sources, store, strings.Join(s.requiredKeys, "\n"), s.each != nil}
}

// inherit gives u's member m the state of was, a member of old.
func (u *unit) inherit(old *unit, m, was *member) {
	m.latest, m.proven, m.warned = was.latest, was.proven, was.warned
	u.need = needRepair
	if u.fan != nil {
		u.fan.heir, u.fan.edition = old.fan, old.fan.edition
	}
	// A verdict holds only for the commands that gave it.
	if !slices.Equal(old.resource().specs, u.resource().specs) || old.group.policy != u.group.policy {
		return
	}
	if u.edit = old.edit; old.held != notHeld {
		u.held, u.rejected, u.pardoned, u.err, u.settled = old.held, old.rejected, old.pardoned, old.err, true
		u.note(u.err)
	}
}

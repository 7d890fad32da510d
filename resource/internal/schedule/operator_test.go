package schedule_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/status"
)

func (w *world) pause(r *resource) {
	w.logf("pause %s", r.name)
	w.pauses[r.name] = status.Pause{Since: w.now}
	w.dispatch(maps.Clone(w.pauses))
}

func (w *world) resume() {
	if len(w.pauses) == 0 {
		return
	}
	w.logf("resume")
	for _, r := range w.resources {
		if w.paused(r) {
			w.trouble(r, w.now.Add(time.Minute))
		}
	}
	clear(w.pauses)
	w.dispatch(schedule.Pauses{})
}

func (w *world) paused(r *resource) bool {
	for _, other := range w.resources {
		if other != r && (r.bundle == "" || other.bundle != r.bundle) {
			continue
		}
		if _, paused := w.pauses[other.name]; paused || slices.ContainsFunc(slices.Collect(maps.Keys(other.after)), w.paused) {
			return true
		}
	}
	return false
}

// rollBack asks for the files that r had at first.
func (w *world) rollBack(r *resource) {
	for _, renderer := range w.renderers {
		if slices.Contains(renderer.resources, r) {
			w.pause(r)
			w.logf("roll back %s", r.name)
			w.rollbacks++
			w.dispatch(schedule.Rollback{Renderer: renderer, Files: true})
		}
	}
}

func (r *renderer) listGiven(want *schedule.Restore) {
	listed, ids := schedule.Listed{Renderer: r}, []string{""}
	if r.resources[0].forEach {
		ids = r.resources[0].dests()
	}
	if want.Files == nil {
		listed.Err, ids = schedule.ErrNoHistory, nil
	}
	for _, id := range ids {
		target := schedule.Target{ID: id}
		for _, dest := range r.dests(id) {
			target.Files = append(target.Files, schedule.File{Path: dest, Typed: dest, Resource: r.w.owner(dest).name})
		}
		listed.Targets = append(listed.Targets, target)
	}
	r.w.after(pick(r.w, 0, time.Millisecond), func() { r.w.dispatch(listed) })
}

func (r *renderer) restore(id string) schedule.Rendered {
	c := &change{id: id, files: map[string]file{}, old: map[string]file{}, restoring: true}
	result := schedule.Rendered{Renderer: r, Target: id, Change: c}
	for _, dest := range r.dests(id) {
		if c.files[dest] = (file{value: content{n: 1}, template: content{n: 1}}); c.files[dest] != r.w.disk[dest] {
			result.Dests = append(result.Dests, dest)
		}
	}
	result.Sum = fmt.Sprint(c.files)
	return result
}

// checkPauses is what must hold whenever files are sent in.
func (w *world) checkPauses(changes []*apply.Change) {
	for _, c := range changes {
		if r := w.owner(c.Dests[0]); w.paused(r) && !c.Staged.(*change).restoring {
			w.failf("%s is swapped while it is paused", c.Dests[0])
		}
	}
}

func (w *world) healthy(s *service) bool {
	for dest, f := range s.loaded {
		if w.owner(dest).service == s && f.has(failsHealth) {
			return false
		}
	}
	return !s.down
}

func (tx *transaction) hasUnhealthy() bool {
	return slices.ContainsFunc(tx.changes, func(c *apply.Change) bool {
		return slices.ContainsFunc(tx.Installed(c), func(dest string) bool { return tx.w.disk[dest].has(failsHealth) })
	})
}

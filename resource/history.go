package resource

import (
	"slices"
	"time"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// logChanges puts the changes that actions settle in the history, with one entry for those of a
// step that end alike. It comes before they are settled, which makes their files the last good ones.
func (e *engine) logChanges(actions []schedule.Action) {
	type kind struct {
		worker  *worker
		outcome status.Outcome
	}
	var firsts []schedule.Settle
	alike := map[kind][]*render.Change{}
	for _, action := range actions {
		if a, ok := action.(schedule.Settle); ok && a.Entry.Outcome != "" && e.config.Load().env.History != nil && !isEnvironment(a.Renderer) {
			k := kind{a.Renderer.(*worker), a.Entry.Outcome}
			if alike[k] == nil {
				firsts = append(firsts, a)
			}
			alike[k] = append(alike[k], a.Change.(*render.Change))
		}
	}
	for _, a := range firsts {
		w, now := a.Renderer.(*worker), time.Now()
		w.enqueue(&e.tasks, func() {
			for _, entry := range render.Log(alike[kind{w, a.Entry.Outcome}], a.Entry, now) {
				if entry.Cause.Kind == status.Rollback && w.rollback != nil && (w.rollback.entry.ID == 0 || entry.Error != "") {
					w.rollback.entry = entry
				}
			}
		})
	}
}

func (e *engine) listGiven(w *worker, want schedule.Restore) {
	setup := w.setup
	setup.Env = e.config.Load().env
	w.enqueue(&e.tasks, func() {
		var earlier *render.Earlier
		if w.rollback, _ = want.Files.(*rollbackCall); w.rollback != nil {
			earlier = &w.rollback.Earlier
		}
		listed := w.ListGiven(setup, want, earlier)
		listed.Renderer = w
		e.dispatch(listed)
	})
}

func (e *engine) restored(a schedule.Restored) {
	answer := func() {
		if rb, ok := a.Files.(*rollbackCall); ok {
			rb.done <- a.Err
		}
	}
	w, begun := a.Renderer.(*worker)
	if !begun {
		answer()
		return
	}
	w.enqueue(&e.tasks, func() {
		w.EndGiven()
		w.rollback = nil
		answer()
	})
}

func commandsOf(st *plan.Step) string { return stage.Sum([]byte(st.Group.Policy.Commands()))[:16] }

// remember keeps a step's rejections under its first resource.
func (e *engine) remember(a schedule.Remember) {
	var kept []state.Rejection
	for _, r := range a.Rejections {
		kept = append(kept, state.Rejection{
			Target: r.Target, Sum: r.Sum, Commands: commandsOf(a.Step), Step: r.Step, Error: r.Error, Batch: r.Batch, Retries: r.Retries, Edited: r.Edited, Due: r.Due,
		})
	}
	e.kept.folder.SetRejections(a.Step.Resources[0].Name, kept)
}

// recall returns the rejections that were kept for a step, if it has the same commands.
func (e *engine) recall(st *plan.Step) (rejections []schedule.Rejection) {
	name := st.Resources[0].Name
	kept := slices.DeleteFunc(slices.Clone(e.kept.folder.Rejections(name)), func(r state.Rejection) bool { return r.Commands != commandsOf(st) })
	e.kept.folder.SetRejections(name, kept)
	for _, r := range kept {
		rejections = append(rejections, schedule.Rejection{
			Target: r.Target, Sum: r.Sum, Step: r.Step, Error: r.Error, Batch: r.Batch, Retries: r.Retries, Edited: r.Edited, Due: r.Due,
		})
	}
	return rejections
}

// keep tells the state folder which resources there are.
func (e *engine) keep(resources []*spec.Resource, p plan.Plan) {
	present := map[string]state.Resource{}
	for _, s := range resources {
		present[s.Name] = state.Resource{Dest: s.Path}
	}
	for _, st := range p.Steps {
		for _, s := range st.Resources[1:] {
			present[s.Name] = state.Resource{Dest: s.Path, Bundle: st.Resources[0].Name}
		}
	}
	e.kept.folder.Keep(present)
}

// intact returns the resources that cannot run but have the files that last worked.
func (e *engine) intact(refused []*spec.Resource) map[string]bool {
	intact, history := map[string]bool{}, e.config.Load().env.History
	for _, s := range refused {
		if history == nil {
			break
		}
		_, paused := history.Pauses(time.Now())[s.Name]
		for place := range history.Good(s.Name) {
			if intact[s.Name] = render.InPlace(history, place, paused); !intact[s.Name] {
				break
			}
		}
	}
	return intact
}

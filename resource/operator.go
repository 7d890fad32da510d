package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

const (
	swapPoll = 20 * time.Millisecond
	// clockCheck is how often the end of a pause is compared with the clock, which may have been set.
	clockCheck = time.Minute
)

// History returns the changes of a resource or, for "", of all, newest first.
func (r *Runner) History(name string) ([]status.Change, error) { return r.kept.History(name) }

// Diff returns one change of a resource with the contents of its files.
func (r *Runner) Diff(name string, id uint64) (status.Diff, error) { return r.kept.Diff(name, id) }

// Pause has a resource or, for "", all left alone for d or, if that is 0, until Resume, along with
// their bundles and dependents. It returns their names once none has files on trial.
func (r *Runner) Pause(ctx context.Context, name string, d time.Duration, reason string) ([]string, error) {
	names, err := r.kept.Pause(ctx, name, d, reason)
	if names == nil {
		return nil, err
	}
	r.inRun(func(e *engine) { e.dispatchPauses() })
	for r.swapping() {
		select {
		case <-time.After(swapPoll):
		case <-ctx.Done():
			return names, fmt.Errorf("the pause is set, but a change that was in progress has not finished yet: %w", context.Cause(ctx))
		}
	}
	for _, res := range r.Status().Resources {
		if res.Pause != nil && slices.Contains(names, res.Pause.With) && !slices.Contains(names, res.Name) {
			names = append(names, res.Name)
		}
	}
	return names, err
}

func (r *Runner) swapping() bool {
	r.stateMu.Lock()
	defer r.stateMu.Unlock()
	return r.state.Swapping()
}

// Resume ends the pause of a resource and its bundle or, for "", of all, and returns those that had one.
// They get the store's present state. With retry, their rejected contents are tried again too.
func (r *Runner) Resume(_ context.Context, name string, retry bool) ([]string, error) {
	names, err := r.kept.find(name)
	if err != nil {
		return nil, err
	}
	names = r.kept.folder.Bundles(names)
	resumed, err := r.kept.resume(names, retry)
	r.inRun(func(e *engine) {
		e.dispatchWith(func() []schedule.Event {
			var forgive schedule.Forgive
			for name, w := range e.byName {
				if retry && (names == nil || slices.Contains(names, name)) {
					forgive.Renderers = append(forgive.Renderers, w)
				}
			}
			return []schedule.Event{forgive, e.pauses()}
		})
	})
	for _, res := range r.Status().Resources {
		if err == nil && len(resumed) == 0 && slices.Contains(names, res.Name) && res.Pause != nil && res.Pause.With != "" {
			return nil, fmt.Errorf("%s stays paused, since it depends on %s; resume that resource first", res.Name, res.Pause.With)
		}
	}
	return resumed, err
}

// rollbackCall is one call of Rollback. Entry belongs to the worker until done has received.
type rollbackCall struct {
	render.Earlier
	entry status.Change
	done  chan error
}

// Rollback pauses a resource and its bundle, and puts back their files as they were after the change
// of that id or, if it is 0, before the present one. It needs Run to be under way. The
// change that it returns has no id if the files were like that already.
func (r *Runner) Rollback(ctx context.Context, name string, id uint64) (status.Change, error) {
	name, err := plan.FindName(r.kept.folder.Names(), name)
	if err != nil {
		return status.Change{}, err
	}
	if _, _, err := r.planRollback(name, id); err != nil {
		return status.Change{}, err
	}
	_, wasPaused := r.kept.folder.Pauses(time.Now())[name]
	_, unsaved := r.Pause(ctx, name, 0, "rolled back")
	if ctx.Err() != nil {
		return status.Change{}, unsaved
	}
	// Anew, since a change that was under way may have ended.
	w, rb, err := r.planRollback(name, id)
	if err == nil && !r.inRun(func(e *engine) { e.dispatch(schedule.Rollback{Renderer: w, Files: rb}) }) {
		err = errNotRunning
	}
	if err != nil {
		if !wasPaused {
			_, _ = r.Resume(ctx, name, false) // the first error is the one to tell
		}
		return status.Change{}, err
	}
	select {
	case err := <-rb.done:
		if err != nil && rb.entry.Outcome == status.Installed {
			return rb.entry, fmt.Errorf("%s is paused and has the earlier files, but their reload failed and is still pending: %w", name, err)
		} else if err != nil {
			return rb.entry, fmt.Errorf("%s is paused, but the rollback has failed: %w", name, err)
		}
		return rb.entry, unsaved
	case <-ctx.Done():
		return status.Change{}, fmt.Errorf("the rollback is still running: %w", context.Cause(ctx))
	}
}

var errNotRunning = errors.New("confd is starting or stopping; try again in a moment")

func (r *Runner) planRollback(name string, id uint64) (w *worker, rb *rollbackCall, err error) {
	var setup render.Setup
	running := false
	r.inRun(func(e *engine) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if running, w = !e.once && e.byName != nil, e.byName[name]; w != nil {
			setup = w.setup
		}
	})
	switch {
	case !running:
		return nil, nil, errNotRunning
	case w == nil:
		return nil, nil, fmt.Errorf("%s does not run, since its resource file is missing or invalid; fix that first", name)
	case setup.History == nil:
		return nil, nil, errors.New("this confd keeps no history")
	}
	names := []string{name}
	for _, s := range setup.Resources {
		if s.Name != name {
			names = append(names, s.Name)
		}
	}
	rb = &rollbackCall{done: make(chan error, 1)}
	rb.Files, rb.Before, err = setup.History.Earlier(names, id)
	return w, rb, cmp.Or(err, render.CanRollBack(setup, rb.Files))
}

// inRun calls do with the engine of the present run, and reports whether there is one.
func (r *Runner) inRun(do func(*engine)) bool {
	r.runMu.RLock()
	defer r.runMu.RUnlock()
	if r.run != nil {
		do(r.run)
	}
	return r.run != nil
}

func (r *Runner) setRun(e *engine) {
	r.runMu.Lock()
	defer r.runMu.Unlock()
	r.run = e
}

func (e *engine) dispatchPauses() {
	e.dispatchWith(func() []schedule.Event { return []schedule.Event{e.pauses()} })
}

// pauses returns those that hold now, and sets the timer for the first to end. The caller holds mu.
func (e *engine) pauses() schedule.Pauses {
	if e.config.Load().Noop { // which shows what resuming would do
		return nil
	}
	pauses, wait := e.kept.folder.Pauses(time.Now()), time.Duration(0)
	if e.unstarted && len(e.config.Load().ProgramEnv) > 0 { // no earlier one is kept to start with
		delete(pauses, spec.EnvironmentName)
	}
	for _, p := range pauses {
		if !p.Until.IsZero() {
			wait = min(cmp.Or(wait, clockCheck), max(time.Until(p.Until.Round(0)), time.Millisecond))
		}
	}
	if e.pauseTimer.Stop(); wait > 0 {
		e.pauseTimer.Reset(wait)
	}
	return pauses
}

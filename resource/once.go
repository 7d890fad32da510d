package resource

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/status"
)

var errStopped = errors.New("stopped before every resource was applied")

// pass is the state of Once. It lets the steps go in order, so that each finds what the earlier ones made.
type pass struct {
	*engine
	workers []*worker
	// policies has those of this run, and open the groups that have begun and not finished.
	policies map[*plan.Group]plan.Policy
	open     []*plan.Group
	// fresh is how many of the steps have keys that this run cannot have changed since.
	fresh int
	// begun says that the first read is over. Cached says that the cache stands in for a store, so that nothing is read again.
	begun, cached bool
	postponed     map[*worker]error
	rollouts      []staged
	// notes are those that have been logged of the rollouts.
	notes []string
}

// Once applies every resource once, in file-name order, with a shared reload after its
// last member. It goes on after a failure, logs each, and returns an error if any occurred.
func (r *Runner) Once(ctx context.Context) error { return r.pass(ctx, false) }

// Prepare is Once for a service that has yet to start: it reloads nothing, and drops the reloads that are
// owed, unless a pid_file names a process that does run. A for_each fails only if all of its children do,
// and no resource does that has the files which last worked.
func (r *Runner) Prepare(ctx context.Context) error { return r.pass(ctx, true) }

func (r *Runner) pass(ctx context.Context, unstarted bool) error {
	e, end := r.start(ctx, true, unstarted)
	err := e.applyAll(ctx)
	if end(); err != nil {
		return err
	}
	r.stateMu.Lock()
	failures, unserved, unfinished := r.state.Tally()
	r.stateMu.Unlock()
	switch failures += r.loaded.errors; {
	case unfinished:
		return errStopped
	case failures > 0 && unstarted && unserved == 0 && !r.loaded.unserved:
		r.opts.log().Error(fmt.Sprintf("Not every resource was applied (failures above: %d), so confd starts with the last working files", failures))
	case failures > 0 && r.opts.Preview != nil:
		return fmt.Errorf("not every resource was compared (failures above: %d)", failures)
	case failures > 0:
		return fmt.Errorf("not every resource was applied (failures above: %d)", failures)
	}
	return nil
}

func (e *engine) applyAll(ctx context.Context) error {
	planned := e.load(true)
	p := &pass{engine: e, workers: e.loaded.workers, policies: map[*plan.Group]plan.Policy{}, fresh: len(e.loaded.workers), postponed: map[*worker]error{}}
	for _, g := range planned.Plan.Groups {
		p.policies[g] = e.policy(g.Policy)
	}
	for _, r := range planned.Plan.Rollouts() {
		p.rollouts = append(p.rollouts, newStaged(r))
	}
	e.dispatchWith(func() []schedule.Event { return []schedule.Event{*planned, e.pauses()} })
	if err := p.firstRead(ctx); ctx.Err() != nil {
		return errStopped
	} else if err != nil {
		return err
	}
	p.begun = true
	p.postpone()
	p.send(p.workers, nil)
	for rest := p.workers; len(rest) > 0 && ctx.Err() == nil; {
		p.prepareFor(ctx, rest[0].step)
		n := p.segment(rest)
		p.apply(rest[:n])
		rest = rest[n:]
	}
	// Failed reloads are retried last and side by side, so that they hold up no other resource.
	var retries []schedule.Event
	for _, g := range planned.Plan.Groups {
		retries = append(retries, schedule.Close{Group: g.Key, Retry: true})
	}
	for _, g := range planned.Plan.Groups {
		if ctx.Err() == nil {
			p.await(schedule.Fallback{Group: g.Key})
		}
	}
	p.await(retries...)
	return nil
}

func (p *pass) await(events ...schedule.Event) {
	reloads := p.reloads.Load()
	p.dispatch(events...)
	if p.awaitIdle(); p.reloads.Load() != reloads {
		p.fresh = 0 // the command may have written to the store
	}
}

func (p *pass) hasCommands(g *plan.Group) bool {
	return p.policies[g].Reloads() || p.policies[g].VerifyCmd != "" || p.policies[g].HealthCmd != ""
}

func isLast(st *plan.Step) bool { return st == st.Group.Steps[len(st.Group.Steps)-1] }

// prepareFor finishes the groups that st depends on, and reads the keys again if this run may have changed them.
func (p *pass) prepareFor(ctx context.Context, st *plan.Step) {
	for _, dep := range st.After {
		if dep.Group != st.Group {
			p.finish(dep.Group, true)
		}
	}
	if st.Rank < p.fresh || p.cached {
		return
	}
	// What comes after the next reload will have to be read again anyway.
	end := st.Rank + 1
	for end < len(p.workers) && (!isLast(p.workers[end-1].step) || !p.hasCommands(p.workers[end-1].step.Group)) {
		end++
	}
	// The earlier members of open groups are read too, so that a reload sees one state of the store.
	earlier := slices.DeleteFunc(slices.Clone(p.workers[:st.Rank]), func(w *worker) bool {
		return !p.hasCommands(w.step.Group) || !slices.Contains(p.open, w.step.Group)
	})
	workers := slices.Concat(earlier, p.workers[st.Rank:end])
	last := map[*worker][]memkv.Snapshot{}
	for _, w := range earlier {
		last[w] = w.snapshots()
	}
	_ = p.read(ctx, workers) // each reading has its own error
	p.send(workers, last)
	p.fresh = end
}

// send gives the workers their readings. Those in last have been applied with these keys before.
func (p *pass) send(workers []*worker, last map[*worker][]memkv.Snapshot) {
	var events []schedule.Event
	for _, w := range workers {
		keys := w.keys()
		if old, applied := last[w]; applied {
			if keys.Changed = !slices.EqualFunc(old, w.snapshots(), func(a, b memkv.Snapshot) bool { return len(a.Diff(b)) == 0 }); keys.Input == nil || !keys.Changed {
				continue
			}
		}
		keys.Denied = true // nothing more will come
		events = append(events, keys)
	}
	p.await(events...)
}

func (w *worker) snapshots() (keys []memkv.Snapshot) {
	for _, r := range w.readings {
		keys = append(keys, r.Keys)
	}
	return keys
}

// apply lets a segment go, and finishes the groups that end with it.
func (p *pass) apply(workers []*worker) {
	var segment schedule.Segment
	var closes []schedule.Event
	for _, w := range workers {
		g := w.step.Group
		p.verifyBeside(g)
		if segment.Renderers = append(segment.Renderers, w); isLast(w.step) && !p.hasCommands(g) {
			closes = append(closes, schedule.Close{Group: g.Key})
		} else if p.hasCommands(g) && !slices.Contains(p.open, g) {
			p.open = append(p.open, g)
		}
		if err := w.keys().Err; err != nil {
			p.log(schedule.Note{Level: slog.LevelError, Err: status.During(status.Read, err), Resource: w.step.Resources[0].Name, Group: g.Name,
				Text: fmt.Sprintf("Cannot update %s: %s: %v", w.step.Dests(), w.step.Files(), err)})
		}
	}
	if events := append([]schedule.Event{segment}, closes...); len(workers) > 1 {
		p.inOrder(func() { p.await(events...) })
	} else {
		p.await(events...)
	}
	last := workers[len(workers)-1].step
	if p.feeds(last) {
		p.fresh = 0
	}
	if isLast(last) && p.hasCommands(last.Group) {
		p.finish(last.Group, false)
	}
}

// verifyBeside verifies what other groups with g's verify_cmd have swapped in so far, so
// that g is neither blamed for their files nor reloaded with them.
func (p *pass) verifyBeside(g *plan.Group) {
	for _, other := range p.open {
		if line := p.policies[g].VerifyCmd; line != "" && other != g && p.policies[other].VerifyCmd == line {
			p.await(schedule.Close{Group: other.Key, Verify: true})
		}
	}
}

// finish verifies and reloads what g has swapped in so far.
func (p *pass) finish(g *plan.Group, retry bool) {
	p.verifyBeside(g)
	p.open = slices.DeleteFunc(p.open, func(other *plan.Group) bool { return other == g })
	p.await(schedule.Close{Group: g.Key, Retry: retry})
}

package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/status"
)

var errRefused = errors.New("refused")

type input struct {
	store     map[string]content
	templates []content
	at        time.Time
}

// renderer stands in for package render.
type renderer struct {
	w         *world
	resources []*resource
	listed    input
	known     map[string]bool
	good      map[string][]content // by target
	jobs      []*job
	// wokenAt is when the work began that it has yet to list.
	wokenAt time.Time
}

type change struct {
	id        string
	templates []content
	files     map[string]file
	// old has what was at the dests that have the new files.
	old                   map[string]file
	reversible, restoring bool
}

func newRenderer(w *world, st *plan.Step) *renderer {
	r := &renderer{w: w, known: map[string]bool{}, good: map[string][]content{}}
	for _, s := range st.Resources {
		r.resources = append(r.resources, w.owner(s.Name))
	}
	return r
}

func (r *renderer) input() input {
	in := input{store: r.w.store, at: r.w.now}
	for _, res := range r.resources {
		in.templates = append(in.templates, res.template)
	}
	return in
}

func (r *renderer) dests(id string) (dests []string) {
	if id != "" {
		return []string{id}
	}
	for _, res := range r.resources {
		dests = append(dests, res.name)
	}
	return dests
}

func (r *renderer) stale(in input) bool {
	return slices.ContainsFunc(r.resources, func(res *resource) bool {
		return slices.ContainsFunc(res.dests(), func(dest string) bool { return in.store[dest] != r.w.store[dest] })
	})
}

func (r *renderer) list(a schedule.List) {
	if a.Restore != nil {
		r.listGiven(a.Restore)
		return
	}
	in, ids := a.Input.(input), []string{""}
	if r.resources[0].forEach {
		ids = r.resources[0].dests()
	}
	for _, res := range r.resources {
		if r.w.now.Sub(in.at) >= schedule.Patience && r.stale(in) {
			r.w.trouble(res, r.w.now.Add(time.Minute)) // it has waited that long for another group, and goes with the keys that it had
		}
	}
	listed := schedule.Listed{Renderer: r}
	for _, id := range ids {
		all := a.All || !slices.Equal(in.templates, r.listed.templates)
		if id != "" && (!all && in.store[id] == r.listed.store[id] || !in.store[id].exists() && !r.known[id] && !r.w.disk[id].exists() && !r.w.markers[id]) {
			continue
		}
		target := schedule.Target{ID: id}
		for _, dest := range r.dests(id) {
			target.Files = append(target.Files, schedule.File{Path: dest, Typed: dest, Resource: r.w.owner(dest).name, Owed: (a.Markers || !r.known[id]) && r.w.markers[dest]})
		}
		r.known[id], listed.Targets = true, append(listed.Targets, target)
	}
	r.listed, r.wokenAt = in, time.Time{}
	r.w.after(pick(r.w, 0, time.Millisecond), func() { r.w.dispatch(listed) })
}

func (r *renderer) attempt(request schedule.Request, templates []content, result *schedule.Rendered) {
	c := &change{id: request.Target, templates: templates, files: map[string]file{}, old: map[string]file{}}
	result.Change, result.Dests, result.Removed, result.Err, result.Refused = c, nil, nil, nil, false
	for i, dest := range r.dests(c.id) {
		f := file{value: r.listed.store[dest], template: templates[i]}
		if result.Gone = !f.value.exists(); result.Gone {
			f = file{}
		}
		if c.files[dest] = f; f.has(failsRender) {
			result.Err = status.During(status.Render, errRefused)
			return
		}
	}
	result.Sum = fmt.Sprint(c.files)
	result.Sums = append(result.Sums, result.Sum)
	if result.Refused = slices.Contains(request.Refused, result.Sum); result.Refused {
		return
	}
	for _, dest := range r.dests(c.id) {
		switch f := c.files[dest]; {
		case f == r.w.disk[dest]:
		case r.w.owner(dest).check && f.has(failsCheck):
			result.Dests, result.Err = nil, status.During(status.Check, errRefused)
			return
		default:
			result.Dests = append(result.Dests, dest)
		}
	}
}

func (r *renderer) render(request schedule.Request) {
	result, good := schedule.Rendered{Renderer: r, Target: request.Target}, r.good[request.Target]
	if request.Restore {
		result = r.restore(request.Target)
	} else {
		r.attempt(request, r.listed.templates, &result)
	}
	result.Edited = !request.Restore && !result.Gone && good != nil && !slices.Equal(good, r.listed.templates)
	if result.Edited && (result.Err != nil || result.Refused) {
		old := result
		if r.attempt(request, good, &old); old.Err == nil || result.Err == nil {
			old.Edited, old.Fallback, old.EditErr = false, true, result.Err
			result = old
		}
	}
	kind, takes := "render", pick(r.w, 0, time.Millisecond)
	if first := r.resources[0]; first.check && len(result.Dests) > 0 {
		kind, takes = "check", first.slow
	}
	for _, res := range r.resources {
		if r.w.hangs == kind {
			r.w.trouble(res, r.w.now.Add(time.Minute))
		} else if takes >= schedule.Patience {
			r.w.trouble(res, r.w.now.Add(takes))
		}
	}
	r.jobs = append(slices.DeleteFunc(r.jobs, func(j *job) bool { return j.done == nil }), r.w.start(kind, takes, time.Minute, context.DeadlineExceeded, func(err error) {
		if err != nil {
			result.Err, result.Dests, result.Refused = status.During(status.Step(kind), err), nil, false
		}
		if len(result.Dests) > 0 {
			r.w.logf("staged %s", result.Sum)
		}
		r.w.dispatch(result)
	}))
}

func (r *renderer) interrupt() {
	for _, j := range r.jobs {
		j.end(pick(r.w, 0, time.Second), context.Canceled)
	}
}

func (r *renderer) settle(c *change, outcome schedule.Outcome) {
	if outcome != schedule.Applied || c.restoring {
		return
	}
	if r.good[c.id] = c.templates; c.id != "" && !c.files[c.id].exists() && !r.listed.store[c.id].exists() {
		delete(r.good, c.id)
		delete(r.known, c.id)
	}
}

// transaction is the Host of one run of the real apply.Run, which it resumes as a coroutine.
type transaction struct {
	w       *world
	group   string
	policy  plan.Policy
	service *service
	ctx     context.Context
	cancel  context.CancelFunc

	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	order  apply.Order
	job    *job

	changes   []*apply.Change
	committed bool
	closed    time.Time
	orphan    bool
	// guarded says that the service was healthy before it, and taken that its last reload has worked.
	guarded, taken bool
}

var errKilled = errors.New("killed")

func (w *world) order(a schedule.Order) {
	tx := w.transactions[a.Group]
	if tx == nil {
		tx = &transaction{w: w, group: a.Group, policy: a.Policy, service: w.services[a.Group], orphan: !w.planned[a.Group]}
		tx.ctx, tx.cancel = context.WithCancel(context.Background())
		tx.resume, tx.stop = iter.Pull(tx.run)
		w.transactions[a.Group] = tx
		tx.service.open++
	}
	if tx.order.Do == apply.Swap {
		tx.closed = w.now
	}
	tx.order = a.Order
	w.checkPauses(a.Changes)
	w.after(pick(w, 0, time.Millisecond), func() { tx.resume() })
}

func (tx *transaction) run(yield func(struct{}) bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != any(errKilled) {
			panic(cause)
		}
	}()
	tx.yield = yield
	tell := func(r apply.Report) {
		tx.w.after(0, func() { tx.w.dispatch(schedule.Reported{Group: tx.group, Report: r}) })
	}
	tell(apply.Run(tx.ctx, apply.Transaction{Host: tx, Policy: tx.policy}, tx.order, func(r apply.Report) apply.Order {
		tell(r)
		tx.pause()
		return tx.order
	}))
	if tx.guarded && tx.hasUnhealthy() && tx.taken {
		tx.w.failf("files stay that have made %s unhealthy", tx.service.name)
	}
	tx.service.open--
	tx.service = nil
}

func (tx *transaction) pause() {
	if !tx.yield(struct{}{}) {
		panic(errKilled)
	}
}

// kill leaves the disk as the next start does.
func (tx *transaction) kill() {
	tx.cancel()
	if tx.stop(); tx.service != nil {
		tx.service.open, tx.service.reloading = 0, 0
	}
	for _, c := range tx.changes {
		if !tx.committed {
			_ = tx.Restore(c)
		}
	}
	delete(tx.w.transactions, tx.group)
}

func (tx *transaction) interrupt() {
	if tx.cancel(); tx.job != nil {
		tx.job.endWhenStuck(context.Canceled)
	}
}

func (tx *transaction) command(step status.Step, limit time.Duration, passes bool) (err error) {
	tx.w.logf("%s of %s: %t with %v", step, tx.service.name, passes, tx.w.disk)
	tx.w.lastCommand = tx.w.now
	tx.job = tx.w.start(string(step), pick(tx.w, 0, 50*time.Millisecond, time.Second, 4*time.Second), limit, context.DeadlineExceeded, func(ended error) {
		err = ended
		tx.resume()
	})
	if tx.ctx.Err() != nil {
		tx.job.endWhenStuck(context.Canceled)
	}
	if tx.pause(); err == nil && !passes {
		err = errRefused
	}
	return status.During(step, err)
}

func (tx *transaction) Verify(context.Context, []string) error {
	return tx.command(status.Verify, tx.policy.VerifyTimeout, tx.w.passes(func(s *service) bool { return s.verify == tx.service.verify }, failsVerify))
}

func (tx *transaction) Reload(_ context.Context, dests []string) ([]string, error) {
	s, seen := tx.service, maps.Clone(tx.w.disk)
	// A group whose resources have all been removed is nothing to a later one with another reload_cmd.
	planned := 0
	if !tx.orphan {
		planned = 1
		tx.w.checkReload(s, tx.closed)
	}
	s.reloading += planned
	err := tx.command(status.Reload, tx.policy.ReloadTimeout, !s.down && tx.w.passes(func(other *service) bool { return other == s }, failsReload))
	s.reloading -= planned
	if tx.taken = err == nil; !tx.taken {
		return dests, err
	}
	s.loaded = seen
	return nil, nil
}

func (tx *transaction) Prepare(_ context.Context, changes []*apply.Change) []error {
	for _, c := range changes {
		tx.changes, c.Staged.(*change).reversible = append(tx.changes, c), tx.policy.Reversible() || len(c.Dests) > 1
		for _, dest := range c.Dests {
			tx.w.markers[dest] = tx.w.markers[dest] || tx.policy.Reloads()
		}
	}
	return make([]error, len(changes))
}

func (tx *transaction) put(dest string, f file) {
	if tx.service != nil && tx.service.reloading > 0 {
		tx.w.failf("%s is swapped during a reload", dest)
	}
	if tx.w.disk[dest] = f; !f.exists() {
		delete(tx.w.disk, dest)
	}
}

func (tx *transaction) Install(a *apply.Change) error {
	if c := a.Staged.(*change); len(c.old) == 0 {
		for _, dest := range a.Dests {
			c.old[dest] = tx.w.disk[dest]
			tx.put(dest, c.files[dest])
		}
	}
	return nil
}

func (tx *transaction) Restore(a *apply.Change) error {
	if c := a.Staged.(*change); c.reversible {
		for dest, f := range c.old {
			tx.put(dest, f)
		}
		clear(c.old)
	}
	return nil
}

func (tx *transaction) Installed(a *apply.Change) []string {
	return slices.Collect(maps.Keys(a.Staged.(*change).old))
}

func (tx *transaction) Paid(dests []string) {
	for _, dest := range dests {
		delete(tx.w.markers, dest)
	}
}

func (tx *transaction) Health(_ context.Context, limit time.Duration) error {
	healthy := tx.w.healthy(tx.service)
	if len(tx.changes) == 0 && healthy {
		tx.guarded = true
	}
	err := tx.command(status.Health, limit, healthy)
	// A change that meets an outage is rejected like a bad one, and waits for SIGHUP.
	if err != nil && len(tx.changes) > 0 && !tx.hasUnhealthy() {
		tx.w.misjudged = true
	}
	return err
}

func (tx *transaction) Sleep(d time.Duration) {
	tx.w.after(d, func() { tx.resume() })
	tx.pause()
}

func (tx *transaction) Announce([]*apply.Change) {}

func (tx *transaction) Unpaired(changes []*apply.Change) []error { return make([]error, len(changes)) }

func (tx *transaction) Commit()        { tx.committed = true }
func (tx *transaction) Now() time.Time { return tx.w.now }

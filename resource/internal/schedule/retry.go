package schedule

import (
	"slices"

	"github.com/confd/confd/resource/internal/apply"
)

// widen takes into g's round, once, the rejected and held targets that its changes may have made fit.
func (s *State) widen(g *group) (took bool) {
	r := g.round
	var fresh map[*step]bool
	if r.transaction != nil && r.trial == nil && !r.widened {
		fresh = r.transaction.fresh
	}
	if !s.running {
		clear(g.released)
	}
	if !s.running || g.held { // a single run has yet to see all members
		return false
	}
	if len(fresh) == 0 && (len(g.released) == 0 || r.trial != nil) {
		return false
	}
	r.widened = r.widened || len(fresh) > 0
	for _, st := range g.steps {
		if len(st.troubled) == 0 { // nearly all, and this is on the way of every change
			continue
		}
		afterFresh := slices.ContainsFunc(st.deps, func(dep *step) bool { return fresh[dep] })
		for _, t := range st.sortedTroubled() {
			released := slices.ContainsFunc(t.rejections, func(r rejection) bool { return r.by == byReload && g.released[r.batch] })
			// A single run has given its own rejections their try.
			inherited := slices.ContainsFunc(t.rejections, func(r rejection) bool { return r.inherited })
			if t.state == idle && !t.rejectedBy(suspected) && (s.mode != Once || inherited && t.judgedNow()) &&
				(released || afterFresh && t.rejectedBy(byReload) || len(fresh) > 0 && (t.held || t.rejectedBy(byVerify))) {
				if released {
					t.forgive(byReload) // so that the batch can be halved again
				}
				t.retry(true)
				took = true
				st.join(s, work{targets: []*target{t}})
			}
		}
	}
	clear(g.released)
	return took
}

// judgedNow reports whether the commands that have refused t run now, as not all do before a program's start.
func (t *target) judgedNow() bool {
	p := t.step.group.policy
	return (p.VerifyCmd != "" || !t.rejectedBy(byVerify)) && (p.Reloads() || !t.rejectedBy(byReload))
}

func (g *group) troubledWhere(is func(*target) bool) (targets []*target) {
	for _, st := range g.steps {
		targets = append(targets, slices.DeleteFunc(st.sortedTroubled(), func(t *target) bool { return !is(t) })...)
	}
	return targets
}

func (g *group) refusedByVerify() []*target {
	return g.troubledWhere(func(t *target) bool { return t.rejectedBy(byVerify) && !t.rejectedBy(suspected) })
}

func (s *State) retryVerified(g *group) {
	for _, t := range g.refusedByVerify() {
		t.retry(true)
		t.step.ask(s, work{targets: []*target{t}, along: true})
	}
}

// retryEdits has edited templates tried again whose last good version has now gone in beside a
// dependency or dependent. They may have been refused only for want of that.
func (s *State) retryEdits(tx *transaction, results []apply.Result) {
	for _, r := range results {
		t := tx.changes[r.Change].target
		if r.Verdict == apply.Accepted && len(t.rejections) > 0 && !t.rejectedBy(byHealth) && !tx.changes[r.Change].restoring &&
			slices.ContainsFunc(slices.Concat(t.step.deps, t.step.dependents), func(st *step) bool { return tx.swapped[st] }) {
			t.forgive(0)
			t.step.ask(s, work{targets: []*target{t}})
		}
	}
}

// retryDependents has those of st that a reload has rejected tried together with it, which its trial has not done.
func (s *State) retryDependents(st *step) {
	for _, d := range st.dependents {
		for _, t := range d.sortedTroubled() {
			if d.group == st.group && t.rejectedBy(byReload) {
				t.retry(true)
				d.ask(s, work{targets: []*target{t}, along: true})
			}
		}
	}
}

// takeHeld has the held changes tried with a reload that keeps failing: the service may need them to come back.
func (s *State) takeHeld(g *group) {
	if at := s.reloadAt(g); g.reload.tries < downAfter || g.reload.tookHeld || at.IsZero() || at.After(s.now) || s.mode == Once {
		return
	}
	g.reload.tookHeld = true
	for _, t := range g.troubledWhere(func(t *target) bool { return t.held && t.state == idle }) {
		t.step.join(s, work{targets: []*target{t}, along: true})
	}
}

// releaseHeld has the held changes tried, now that the service takes a reload again.
func (s *State) releaseHeld(g *group) {
	for _, t := range g.troubledWhere(func(t *target) bool { return t.held && t.state == idle }) {
		t.holds++
		t.step.ask(s, work{targets: []*target{t}, along: true})
	}
}

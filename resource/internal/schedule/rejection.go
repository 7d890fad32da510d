package schedule

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/status"
)

const (
	// Appeal is how long after a rejection by verify_cmd the content gets one more try.
	Appeal = 15 * time.Second
	// mostHolds ends the tries of a content that seems to be what stops the service each time.
	mostHolds = 2
	// downAfter is how many reloads in a row must fail before there is nothing to lose by a held change.
	downAfter = 3
)

// judge is what has refused a content.
type judge int

const (
	byVerify judge = iota + 1
	byReload
	// suspected is for one of a refused batch that has yet to be tried in a smaller one.
	suspected
)

// rejection is a content that is not tried on the back-off, since each try puts a bad file before the service.
type rejection struct {
	sum string
	by  judge
	err error
	// batch is the same for all that were first refused together.
	batch uint64
	// edited says that it is from an edited template, and retry that it is to be tried once more.
	edited, retry bool
}

func (t *target) rejection(sum string) rejection {
	if i := slices.IndexFunc(t.rejections, func(r rejection) bool { return r.sum == sum }); i >= 0 {
		return t.rejections[i]
	}
	return rejection{}
}

func (t *target) rejectedBy(by judge) bool {
	return slices.ContainsFunc(t.rejections, func(r rejection) bool { return r.by == by })
}

// keepRejections drops those of contents that t no longer has. The rest of such a batch may have been refused for them.
func (t *target) keepRejections(e Rendered) {
	t.rejections = slices.DeleteFunc(t.rejections, func(r rejection) bool {
		// What the last good template gives is not known while the edited one is tried.
		ended := !slices.Contains(e.Sums, r.sum) && (r.edited || !e.Edited)
		if g := t.step.group; ended && r.by == byReload {
			g.released[r.batch] = true
		}
		return ended
	})
}

func (t *target) retry(wanted bool) {
	for i := range t.rejections {
		t.rejections[i].retry = wanted && t.rejections[i].by != suspected
	}
}

func (t *target) setRejection(r rejection) {
	t.rejections = append(slices.DeleteFunc(t.rejections, func(old rejection) bool { return old.sum == r.sum }), r)
}

// reject notes that a command has refused the content of c.
func (t *target) reject(s *State, c *change, by judge, batch uint64) {
	t.setRejection(rejection{sum: c.Sum, by: by, err: c.err, batch: batch, edited: c.Edited})
	if t.held, t.holds = false, 0; by != suspected {
		t.logRejection(s, c)
	}
	if t.err = c.err; c.Edited && by != suspected {
		t.undo(s, c) // the keys may have changed too, and the last good template must follow them
		return
	}
	t.arrive(s, c, NotApplied)
}

func (t *target) logRejection(s *State, c *change) {
	level, what := slog.LevelError, "the new"
	if c.order.Repeat || t.heldSum == c.Sum {
		level = slog.LevelWarn
	}
	if c.Gone {
		what = "the removal of"
	}
	t.step.count(s, status.StepOf(c.err))
	t.step.note(s, t, level, c.err, "Rejected %s %s, so all stays as it was (%s): %v", what, t.dests(), t.step.plan.Files(), c.err)
}

// hold notes that c was refused while the old files are too, which says nothing of c.
func (t *target) hold(s *State, c *change) {
	if t.logRejection(s, c); t.heldSum != c.Sum {
		t.holds, t.failures = 0, 0
	}
	// After a reload, it waits for the service to take the old files.
	if t.err, t.held, t.heldSum = c.err, true, c.Sum; status.StepOf(c.err) == status.Verify {
		t.retryLater(s, t.step.group)
	}
	t.rejections = slices.DeleteFunc(t.rejections, func(r rejection) bool { return r.sum == c.Sum })
	t.arrive(s, c, NotApplied)
}

// halve deals with changes that were refused together. A reload does not say which it has refused,
// so they go again in ever smaller trials, and only one that has gone alone is rejected.
func (s *State) halve(g *group, refused []*change) {
	slices.SortFunc(refused, func(a, b *change) int { return byID(a.target, b.target) })
	known := func(c *change) bool { return c.target.rejection(c.Sum).by == byReload }
	fresh := slices.DeleteFunc(slices.Clone(refused), known)
	byVerify := len(refused) > 0 && status.StepOf(refused[0].err) == status.Verify
	alone := len(fresh) == 1 && !byVerify && !slices.ContainsFunc(refused, func(c *change) bool {
		return c != fresh[0] && !slices.Contains(fresh[0].target.step.deps, c.target.step)
	})
	batch := g.round.batch
	if batch == 0 {
		batch = s.generation
	}
	var suspects []*target
	for _, c := range refused {
		switch {
		case known(c) || len(refused) == 1 && alone:
			c.target.reject(s, c, byReload, batch)
		case alone: // with dependencies that are known to be refused
			c.target.block(s, c, false)
		default:
			c.target.reject(s, c, suspected, batch)
			suspects = append(suspects, c.target)
		}
	}
	if len(suspects) == 0 {
		return
	}
	parts := [][]*target{suspects}
	if half := len(suspects) / 2; half > 0 && !byVerify { // a bisect halves by itself
		parts = [][]*target{suspects[:half], suspects[half:]}
	}
	g.trials, g.tried = append(parts, g.trials...), true
	err := refused[0].err
	s.do(Note{Level: slog.LevelWarn, Err: err, Group: g.name, Rank: g.rank,
		Text: fmt.Sprintf("Took back %s, to try again in a smaller batch: %v", summary(suspects[0].dests(), len(suspects)), err)})
}

func summary(first string, count int) string {
	if count > 1 {
		return fmt.Sprintf("%s and %d more", first, count-1)
	}
	return first
}

func (s *State) startTrial(g *group) {
	trial := g.trials[0]
	g.trials, g.round.only = g.trials[1:], map[*step]bool{}
	for _, t := range trial {
		if i := slices.IndexFunc(t.rejections, func(r rejection) bool { return r.by == suspected }); i >= 0 && !t.step.gone {
			g.round.batch = t.rejections[i].batch
			for _, st := range append(slices.Clip(t.step.deps), t.step) {
				g.round.only[st] = true
			}
			t.forgive(suspected)
			t.step.join(s, work{targets: []*target{t}, along: true})
		}
	}
}

// inTrial reports whether a slow member of the last trial is still on its way.
func (g *group) inTrial() bool {
	for _, st := range g.steps {
		for t := range st.busy {
			if t.round.only != nil {
				return true
			}
		}
	}
	return false
}

// forgive drops t's rejections by one judge or, with 0, by any.
func (t *target) forgive(by judge) {
	t.rejections = slices.DeleteFunc(t.rejections, func(r rejection) bool { return by == 0 || r.by == by })
}

// forgive has the troubled targets of st tried anew, without their rejections by that judge.
func (st *step) forgive(s *State, by judge) {
	for _, t := range st.sortedTroubled() {
		if by == 0 || t.rejectedBy(by) {
			t.forgive(by)
			t.holds, t.heldSum, t.failures = 0, "", 0
			st.ask(s, work{targets: []*target{t}, along: true})
		}
	}
}

// widen takes into g's round, once, the rejected and held targets that its changes may have made fit.
func (s *State) widen(g *group) (took bool) {
	r := g.round
	var fresh map[*step]bool
	if r.transaction != nil && r.only == nil && !r.widened {
		fresh = r.transaction.fresh
	}
	if s.mode == Once || !s.running {
		clear(g.released)
		return false
	}
	if len(fresh) == 0 && (len(g.released) == 0 || r.only != nil) {
		return false
	}
	r.widened = r.widened || len(fresh) > 0
	for _, st := range g.steps {
		afterFresh := slices.ContainsFunc(st.deps, func(dep *step) bool { return fresh[dep] })
		for _, t := range st.sortedTroubled() {
			released := slices.ContainsFunc(t.rejections, func(r rejection) bool { return r.by == byReload && g.released[r.batch] })
			if t.state == idle && !t.rejectedBy(suspected) &&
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
		t.step.ask(s, work{targets: []*target{t}})
	}
}

// retryEdits has edited templates tried again whose last good version has now gone in beside a
// dependency or dependent. They may have been refused only for want of that.
func (s *State) retryEdits(tx *transaction, results []apply.Result) {
	for _, r := range results {
		t := tx.changes[r.Change].target
		if r.Verdict == apply.Accepted && len(t.rejections) > 0 &&
			slices.ContainsFunc(slices.Concat(t.step.deps, t.step.dependents), func(st *step) bool { return tx.swapped[st] }) {
			t.retry(true)
			t.step.ask(s, work{targets: []*target{t}})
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

package schedule

import (
	"log/slog"
	"slices"
	"time"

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
	byHealth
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
	// retries counts its tries since health_cmd first refused it. Inherited says that it is from an earlier process.
	retries   int
	inherited bool
}

// due reports whether r is to be tried now. What health_cmd has refused waits until that runs again.
func (t *target) due(r rejection) bool {
	return r.retry && (r.by != byHealth || t.step.group.policy.HealthCmd != "")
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

// keepRejections drops those of contents that t no longer has.
func (t *target) keepRejections(s *State, e Rendered) {
	// What the last good template gives is not known while the edited one is tried.
	t.dropRejections(s, func(r rejection) bool { return !slices.Contains(e.Sums, r.sum) && (r.edited || !e.Edited) })
}

// dropRejections drops those that are outdated. The rest of such a batch may have been refused for them.
func (t *target) dropRejections(s *State, outdated func(rejection) bool) {
	all := slices.Clone(t.rejections)
	t.rejections = slices.DeleteFunc(t.rejections, outdated)
	for _, r := range all {
		if outdated(r) {
			s.outdate(t.step.group, r)
		}
	}
}

// outdate gives the rest of r's batch another try.
func (s *State) outdate(g *group, r rejection) {
	switch r.by {
	case byReload:
		g.released[r.batch] = true
	case byHealth:
		s.release(g, r.batch)
	}
}

func (t *target) retry(wanted bool) {
	for i, r := range t.rejections {
		if r.by != byHealth {
			t.rejections[i].retry = wanted && r.by != suspected
		}
	}
}

func (t *target) setRejection(r rejection) {
	t.rejections = append(slices.DeleteFunc(t.rejections, func(old rejection) bool { return old.sum == r.sum }), r)
}

// reject notes that a command has refused the content of c.
func (t *target) reject(s *State, c *change, by judge, batch uint64) {
	r := rejection{sum: c.Sum, by: by, err: c.err, batch: batch, edited: c.Edited}
	if c.order.Suspect {
		r.retries = t.rejection(c.Sum).retries + 1
	}
	t.setRejection(r)
	if t.held, t.holds = false, 0; by != suspected {
		t.logRejection(s, c)
		t.limitRejection(s, c)
		c.outcome = status.Rejected
	}
	if t.err = c.err; c.Edited && by != suspected {
		t.undo(s, c) // the keys may have changed too, and the last good template must follow them
		return
	}
	t.arrive(s, c, NotApplied)
}

// limitRejection plans another try for a new certificate. No edit will come to end its rejection, and the old one expires.
func (t *target) limitRejection(s *State, c *change) {
	if g := t.step.group; c.RetryAfter == 0 {
		t.forgiveAt = time.Time{}
	} else {
		t.forgiveAt = earliest(t.forgiveAt, s.now.Add(c.RetryAfter))
		g.forgiveAt = earliest(g.forgiveAt, t.forgiveAt)
	}
}

// forgiveRenewals ends those rejections all at once, so that a certificate meets its key.
func (s *State) forgiveRenewals(g *group) {
	g.forgiveAt = time.Time{}
	for _, t := range g.troubledWhere(func(t *target) bool { return !t.forgiveAt.IsZero() }) {
		t.forgiveAt = time.Time{}
		t.forgive(0)
		t.step.ask(s, work{targets: []*target{t}, along: true})
	}
}

func (t *target) logRejection(s *State, c *change) {
	level, what := slog.LevelError, "the new"
	if c.order.Repeat {
		level = slog.LevelWarn
	} else if t.held && t.heldSum == c.Sum && sameError(t.err, c.err) {
		level = slog.LevelDebug
	}
	if c.Gone {
		what = "the removal of"
	}
	t.step.count(s, status.StepOf(c.err))
	t.step.note(s, t, level, c.err, "Rejected %s %s, so the previous state is kept (%s): %v", what, t.dests(), t.step.plan.Files(), c.err)
}

func (t *target) logInherited(s *State, r rejection) {
	t.step.count(s, status.StepOf(r.err))
	t.step.note(s, t, slog.LevelError, r.err, "Rejected the new %s in an earlier run, so the old file stays until the rendered content changes, you send SIGHUP, or you run confd resume -retry %s: %v",
		t.dests(), t.files[0].Resource, r.err)
	if g := t.step.group; r.by == byVerify {
		g.appealAt = earliest(g.appealAt, s.now.Add(Appeal))
	}
}

// hold notes that c was refused while the old files are too, which says nothing of c.
func (t *target) hold(s *State, c *change) {
	if t.logRejection(s, c); t.heldSum != c.Sum {
		t.holds, t.failures = 0, 0
	}
	c.outcome = status.Failed
	// After a reload, it waits for the service to take the old files.
	if t.err, t.held, t.heldSum = c.err, true, c.Sum; status.StepOf(c.err) == status.Verify {
		t.retryLater(s, t.step.group)
	}
	t.rejections = slices.DeleteFunc(t.rejections, func(r rejection) bool { return r.sum == c.Sum })
	t.arrive(s, c, NotApplied)
}

// forgive drops t's rejections by one judge or, with 0, by any.
func (t *target) forgive(by judge) {
	t.rejections = slices.DeleteFunc(t.rejections, func(r rejection) bool { return by == 0 || r.by == by })
}

// forgive has the troubled targets of st tried anew, without their rejections by that judge.
func (st *step) forgive(s *State, by judge) {
	if by == 0 {
		st.inherited = nil
		defer st.remember(s)
	}
	for _, t := range st.sortedTroubled() {
		if by == 0 || t.rejectedBy(by) {
			t.forgive(by)
			t.holds, t.heldSum, t.failures = 0, "", 0
			st.ask(s, work{targets: []*target{t}, along: true})
		}
	}
}

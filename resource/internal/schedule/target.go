package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/status"
)

// state is where a target is on its way. An idle one is applied, unless it has an error or owes a reload.
type state int

const (
	idle state = iota
	rendering
	staged   // checked, and waiting for the rest of its wave
	applying // in the open transaction
)

// target is one dest, or those of a bundle.
type target struct {
	step  *step
	id    string
	files []File

	state state
	// While it is not idle: the work that it is on, since when, and the round that waits for it.
	first               uint64
	since, began        time.Time
	checking, restoring bool
	round               *round
	change              *change
	// again is the work that it was asked for meanwhile.
	again *work

	failure
	editErr    error
	rejections []rejection
	// forgiveAt, if set, is when its rejections end by themselves.
	forgiveAt time.Time
	// along says that a rejection is tried again only for a dependent's sake.
	along bool
	// holds counts the rollbacks in a row after which the old files failed too; held says that it waits for them to pass.
	holds   int
	held    bool
	heldSum string

	// installed is the change that is applied once its reload has worked, and owed counts its dests that wait for that.
	installed *change
	owed      int
	differs   bool
	// refusal tells the last content and error in the history from another.
	refusal string
}

// change is a Rendered on its way through a transaction.
type change struct {
	Rendered
	target *target
	order  *apply.Change
	since  time.Time
	along  bool
	// Being slow, it has waited for a dependency, or has had those that were rejected tried again.
	waited, tookAlong bool
	// err is why a command has refused it.
	err error
	// restoring says that it is from the history, and announced that the log has been told of it.
	restoring, announced bool
	// outcome is set for one that belongs in the history.
	outcome status.Outcome
}

func byID(a, b *target) int {
	return cmp.Or(a.step.plan.Rank-b.step.plan.Rank, cmp.Compare(a.id, b.id))
}

func (t *target) dests() string {
	var dests []string
	for _, f := range t.files {
		dests = append(dests, f.Typed)
	}
	return strings.Join(dests, ", ")
}

func (t *target) request(s *State, r *round, w *work) Request {
	t.state, t.first, t.since, t.began, t.checking, t.round = rendering, w.first, w.since, s.now, false, r
	if t.step.busy[t], t.restoring = struct{}{}, w.restore; !w.restore {
		t.retryAt = time.Time{}
	}
	if t.installed != nil && t.installed.Gone {
		t.installed = nil // the child may be back, and must not end with that reload
	}
	r.unanswered++
	s.unanswered++
	request := Request{Target: t.id, Restore: w.restore}
	for _, rejection := range t.rejections {
		if !w.restore && !t.due(rejection) {
			request.Refused = append(request.Refused, rejection.sum)
		}
	}
	return request
}

func (e Checking) happen(s *State) { s.steps[e.Renderer].targets[e.Target].checking = true }

func (e Rendered) happen(s *State) {
	st := s.steps[e.Renderer]
	t := st.targets[e.Target]
	s.answered(t.round)
	c, earlier := &change{Rendered: e, target: t, since: t.since, along: t.along && !t.restoring, restoring: t.restoring}, t.change
	t.change = c
	if st.gone || t.round.aborted || !s.running || errors.Is(e.Err, context.Canceled) || st.pause != nil && !c.restoring {
		t.undo(s, c)
		return
	}
	for _, n := range e.Notes {
		st.log(s, n)
	}
	if !c.restoring {
		t.along = false
		t.keepRejections(s, e)
	}
	switch rejection := t.rejection(e.Sum); {
	case c.restoring && len(e.Dests) == 0:
		t.restored(s, c, e.Err)
	case e.Err != nil:
		t.fail(s, c, e.Err)
	case e.Refused && (rejection.err == nil || rejection.by == byHealth && t.due(rejection)): // forgiven meanwhile
		t.undo(s, c)
	case e.Refused:
		if rejection.inherited && t.err == nil {
			t.logInherited(s, rejection)
		}
		t.err, t.editErr = rejection.err, nil
		t.limitRejection(s, c)
		t.arrive(s, c, NotApplied)
	case len(e.Dests) == 0:
		t.succeed(s, c)
	default:
		c.order = &apply.Change{Staged: e.Change, Dests: e.Dests, Halves: e.Halves, Repeat: rejection.err != nil && !c.restoring, Suspect: rejection.by == byHealth && !c.restoring}
		if earlier != nil {
			c.order.Replaces = earlier.order
		}
		t.state, st.group.staged, st.group.late = staged, append(st.group.staged, c), t.round
		s.touch(st.group)
	}
}

// arrive ends the way of c, which leaves t idle unless a later change has taken its place.
func (t *target) arrive(s *State, c *change, outcome Outcome) {
	st := t.step
	s.do(Settle{st.renderer, c.Change, outcome, t.entry(c, outcome)})
	if t.change != c {
		return
	}
	t.state, t.change, t.round = idle, nil, nil
	if delete(st.busy, t); t.err != nil || t.editErr != nil || len(t.rejections) > 0 {
		st.troubled[t] = struct{}{}
	} else {
		delete(st.troubled, t)
	}
	if again := t.again; again != nil {
		t.again = nil
		st.ask(s, *again)
	} else if c.Gone && outcome == Applied && !t.differs && !c.restoring {
		delete(st.targets, t.id)
	}
	st.rest(s)
}

// entry returns what the history is to say of c. A retry that ends as the last did has none, unless it has hurt users.
func (t *target) entry(c *change, outcome Outcome) Entry {
	e := Entry{Outcome: c.outcome}
	switch {
	case outcome == Installed && c.outcome == status.Applied:
		e.Outcome, c.err = status.Installed, t.step.group.reload.err
	case outcome == Applied:
		t.refusal, c.err = "", nil
	}
	if c.err == nil || c.outcome == "" {
		return e
	}
	e.Step, e.Error = status.StepOf(c.err), withoutCommand(c.err)
	if last := t.refusal; outcome == NotApplied && !c.restoring {
		if t.refusal = c.Sum + e.Error; last == t.refusal && (e.Outcome != status.Rejected || e.Step != status.Health) {
			return Entry{}
		}
	}
	return e
}

// undo has t go again, since nothing came of c.
func (t *target) undo(s *State, c *change) { t.block(s, c, true) }

// block has t go again once its dependencies allow. Along is as for work.
func (t *target) block(s *State, c *change, along bool) {
	if c.restoring {
		t.restored(s, c, errRestoreEnded)
		return
	}
	if t.change == c && t.again == nil {
		t.again = &work{first: t.first, since: t.since, along: along, targets: []*target{t}}
	}
	t.arrive(s, c, NotApplied)
}

func (t *target) fail(s *State, c *change, err error) {
	level := slog.LevelError
	if t.failure.fail(s, t.step.group, err) && t.since.IsZero() {
		level = slog.LevelDebug
	}
	t.step.count(s, status.StepOf(err))
	t.step.note(s, t, level, err, "Cannot update %s: %v", t.dests(), err)
	c.outcome, c.err = status.Failed, err
	t.arrive(s, c, NotApplied)
}

// succeed notes that dest has the content of c.
func (t *target) succeed(s *State, c *change) {
	editErr := c.EditErr
	t.forgiveAt = time.Time{}
	t.dropRejections(s, func(r rejection) bool { return r.by == byHealth && r.sum != c.Sum && !c.Fallback })
	t.rejections = slices.DeleteFunc(t.rejections, func(r rejection) bool { return r.sum == c.Sum || !c.Fallback })
	if editErr == nil && c.Fallback && len(t.rejections) > 0 {
		editErr = t.rejections[0].err
	}
	if editErr != nil && !sameError(t.editErr, editErr) {
		t.failures = 0
		t.step.count(s, status.StepOf(editErr))
		t.step.note(s, t, slog.LevelError, editErr, "Cannot use the edited template of %s, so its last good version keeps running: %v", t.dests(), editErr)
	}
	if t.differs {
		t.step.differing--
	}
	if t.differs = c.Differs; t.differs {
		t.step.differing++
	}
	if t.err, t.editErr, t.holds, t.held, t.heldSum = nil, editErr, 0, false, ""; c.EditErr != nil {
		t.retryLater(s, t.step.group)
	} else {
		t.failures = 0
	}
	t.land(s, c)
}

// land ends the way of a content that dest has.
func (t *target) land(s *State, c *change) {
	if t.installed = nil; t.owed > 0 {
		t.installed = c
		t.arrive(s, c, Installed)
		return
	}
	t.arrive(s, c, Applied)
}

// accept notes that the files of c have gone in to stay.
func (t *target) accept(s *State, c *change) {
	t.announce(s, c)
	c.outcome, t.step.group.changed = status.Applied, true
	for _, f := range t.files {
		if a := s.accounts[f.Resource]; a != nil && slices.Contains(c.Dests, f.Path) {
			a.lastChange = s.now
		}
	}
}

// announce logs, once, that the files of c are in.
func (t *target) announce(s *State, c *change) {
	for _, f := range t.files {
		if c.announced || !slices.Contains(c.Dests, f.Path) {
			continue
		}
		text := fmt.Sprintf("Target config %s has been updated", f.Typed)
		if slices.Contains(c.Removed, f.Path) {
			text = fmt.Sprintf("Target config %s has been removed", f.Typed)
		}
		if t.step.plan.IsEnvironment() {
			text = "The program's environment has been updated"
		}
		if c.Cause != "" {
			text += " (" + c.Cause + ")"
		}
		t.step.log(s, Note{Level: slog.LevelInfo, Text: text, Resource: f.Resource, Dest: f.Path, Step: status.Write, Took: s.now.Sub(t.began)})
	}
	c.announced = true
}

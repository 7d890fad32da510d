package schedule

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/status"
)

// step is a resource or a bundle, with its targets.
type step struct {
	renderer Renderer
	plan     *plan.Step
	group    *group
	// deps has all that it depends on, and needs the ranks of those in its group.
	deps, dependents []*step
	needs            []int
	// gone says that it has left the plan, and released that its segment has come.
	gone, released bool
	// behind counts the rounds that are still open in groups which it has left.
	behind int

	input  any
	loaded bool
	// readErr is why it has no input. Denied makes that a failure.
	readErr error
	denied  bool

	// wake is the work that waits for a round, and run the work that a round has fixed.
	wake, run *work
	// listing says that listed, the last run to be sent as a List, has not been answered since listedAt.
	listing  bool
	listedAt time.Time
	listed   *work
	// markers has the next List look for reload markers.
	markers bool
	// fed says that a List has given the renderer an input. Until then its targets are those of a restore.
	fed bool

	// failure is of the last List.
	failure
	// blocked says that a failed dependency holds run back, and blockErr which one last did.
	blocked  bool
	blockErr error
	editErr  error
	refused  map[string]error

	targets map[string]*target
	// busy has the targets that are on their way, and troubled those with an error or a rejection.
	busy, troubled map[*target]struct{}
	// owed counts its dests whose reload is pending.
	owed int
	// differing counts the targets that -noop leaves out of sync.
	differing int
	// unconcluded says that it has had work since it was last concluded.
	unconcluded bool

	pause   *status.Pause
	restore *restore
	// served says that it has the files that last worked, or an operator's, in place of new ones.
	served bool
	// inherited has the rejections of an earlier process that no target has taken yet. Remembered says that some are kept.
	inherited  map[string][]rejection
	remembered bool
}

func byRank(a, b *step) int { return a.plan.Rank - b.plan.Rank }

// work is what a step has been asked for. Any number of wakes fold into one.
type work struct {
	// first is the generation of the oldest wake. A round gives it its own, and the input of that moment.
	first, generation uint64
	input             any
	// list asks the renderer which targets the input concerns; all and force are as for List.
	list, all, force bool
	targets          []*target
	// along lets it take a rejected dependency along: it may be what that has been lacking.
	along, tookAlong bool
	// since is when the oldest change of keys behind it arrived.
	since time.Time
	// fixedAt is when a round first took it, and inputAt when one last did.
	fixedAt, inputAt time.Time
	// round is the one that waits for its List.
	round *round
	// restore says that it is for files from the history.
	restore bool
}

func (w *work) add(more work) {
	w.first = min(w.first, more.first)
	w.list, w.all, w.force, w.along = w.list || more.list, w.all || more.all, w.force || more.force, w.along || more.along
	w.targets, w.since = append(w.targets, more.targets...), earliest(w.since, more.since)
}

// failure is an error that is tried again after the back-off.
type failure struct {
	err      error
	failures int
	retryAt  time.Time
}

// fail notes err, and reports whether it is the last one over again.
func (f *failure) fail(s *State, g *group, err error) (again bool) {
	if again = sameError(f.err, err); !again {
		f.failures = 0
	}
	f.err = err
	f.retryLater(s, g)
	return again
}

func (f *failure) retryLater(s *State, g *group) {
	f.failures++
	f.retryAt = s.now.Add(backOff(firstRetry, f.failures))
	g.retryAt = earliest(g.retryAt, f.retryAt)
}

func sameError(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() }

func newStep(r Renderer, g *group) *step {
	return &step{renderer: r, group: g, targets: map[string]*target{}, busy: map[*target]struct{}{}, troubled: map[*target]struct{}{}}
}

// ask earns st exactly one more run, whatever it is doing.
func (st *step) ask(s *State, w work) {
	if st.gone {
		return
	}
	if w.first, w.list = cmp.Or(w.first, s.generation), true; st.wake == nil {
		st.wake = &w
	} else {
		st.wake.add(w)
	}
	st.group.active[st] = struct{}{}
	s.touch(st.group)
}

// join adds targets to the open round, with the input that the renderer has.
func (st *step) join(s *State, w work) {
	if st.pause != nil || !st.fed {
		st.ask(s, w)
	} else if st.run == nil {
		w.first, w.generation, w.fixedAt, w.inputAt = s.generation, st.listed.generation, s.now, s.now
		st.run, st.group.active[st] = &w, struct{}{}
	} else {
		w.first = st.run.first
		st.run.add(w)
	}
}

// fixable reports whether a round that starts now would take st's wake. A run that has waited
// long keeps its input, or a storm of changes would have it wait for its dependencies for ever.
func (st *step) fixable(s *State) bool {
	if old := st.run; old != nil && old.list && !st.blocked && s.mode != Once && s.now.Sub(old.fixedAt) >= Patience &&
		slices.ContainsFunc(st.deps, func(dep *step) bool { return dep.group != st.group && dep.unfinished(s.generation, false) }) {
		return false
	}
	return st.wake != nil && st.pause == nil && st.restore == nil && st.loaded && !st.listing && (s.mode != Once || st.released)
}

// fix makes the wake the run of the round.
func (st *step) fix(s *State) {
	old := st.run
	st.run, st.wake = st.wake, nil
	st.run.generation, st.run.input, st.run.fixedAt, st.run.inputAt = s.generation, st.input, s.now, s.now
	if old != nil {
		st.run.tookAlong = old.tookAlong
		if st.run.add(*old); !st.blocked {
			st.run.fixedAt = old.fixedAt
		}
	}
}

func (st *step) interrupt(s *State) {
	if st.listing || len(st.busy) > 0 {
		s.do(Interrupt{Renderer: st.renderer})
	}
}

func (e Keys) happen(s *State) {
	st := s.steps[e.Renderer]
	if e.Input == nil {
		if e.Denied && (!st.denied || !sameError(st.readErr, e.Err)) {
			st.count(s, status.Read)
			st.tried(s, s.now)
			s.touch(st.group)
		}
		st.loaded, st.readErr, st.denied = false, status.During(status.Read, e.Err), e.Denied
		s.touchDependents(st)
		return
	}
	first := !st.loaded
	st.input, st.loaded, st.readErr, st.denied = e.Input, true, nil, false
	switch {
	case first, e.Repair && !e.Changed:
		st.ask(s, work{all: true})
	case e.Changed:
		if st.ask(s, work{all: e.Repair, along: true, since: e.Since}); s.mode == Watch && st.pause == nil {
			st.group.pacer.changed(s.now)
		}
	}
}

// start sends the run on its way.
func (st *step) start(s *State, r *round) {
	w := st.run
	if st.run, st.blocked, st.blockErr, st.unconcluded = nil, false, nil, true; !w.list {
		st.render(s, r, w)
		return
	}
	s.do(List{Renderer: st.renderer, Input: w.input, All: w.all || st.err != nil, Force: w.force, Markers: st.markers})
	st.listing, st.listedAt, st.listed, w.round, w.input = true, s.now, w, r, nil
	r.unanswered++
	s.unanswered++
}

func (e Listed) happen(s *State) {
	st := s.steps[e.Renderer]
	w, g := st.listed, st.group
	st.listing = false
	s.answered(w.round)
	defer st.rest(s)
	if st.gone {
		return
	}
	if w.restore {
		st.restoreListed(s, e)
		return
	}
	if e.Err != nil {
		st.failList(s, e)
		return
	}
	st.markers, st.fed = false, true
	st.noteRefused(s, e.Refused)
	if e.EditErr != nil && !sameError(st.editErr, e.EditErr) {
		st.count(s, status.StepOf(e.EditErr))
		st.note(s, nil, slog.LevelError, e.EditErr, "Cannot use the edited template of %s, so its last good version keeps running: %v", st.plan.Dests(), e.EditErr)
	}
	if st.err, st.editErr, st.retryAt = nil, e.EditErr, (time.Time{}); len(e.Refused) > 0 {
		st.retryLater(s, g) // another resource may give up a file
	} else {
		st.failures = 0
	}
	st.adopt(s, e.Targets, w)
	for id, rejections := range st.inherited { // of children that have gone
		delete(st.inherited, id)
		for _, r := range rejections {
			s.outdate(g, r)
		}
	}
	if !s.running || w.round.aborted || st.pause != nil {
		st.ask(s, work{first: w.first, targets: w.targets, since: w.since, along: true})
		return
	}
	st.render(s, w.round, w)
}

// adopt adds the listed targets to w.
func (st *step) adopt(s *State, targets []Target, w *work) {
	for _, listed := range targets {
		t := st.targets[listed.ID]
		if t == nil {
			t = &target{step: st, id: listed.ID, rejections: st.inherited[listed.ID]}
			if st.targets[t.id] = t; t.rejections != nil {
				delete(st.inherited, t.id)
				st.troubled[t] = struct{}{}
			}
		}
		t.files, w.targets = listed.Files, append(w.targets, t)
		s.inherit(t)
	}
}

func (st *step) failList(s *State, e Listed) {
	err, level, lead := e.Err, slog.LevelError, "Cannot update"
	awaited := e.Awaited && s.mode != Once && s.now.Before(s.waitUntil)
	if awaited {
		err, level, lead = fmt.Errorf("%w (until -wait is over)", err), slog.LevelInfo, "Waiting to write"
	}
	if st.fail(s, st.group, err) {
		level = slog.LevelDebug
	}
	st.note(s, nil, level, err, "%s %s: %v", lead, st.plan.Dests(), err)
	if !awaited {
		st.count(s, status.StepOf(err))
		st.tried(s, s.now)
	} else {
		st.retryAt = earliest(st.retryAt, s.waitUntil)
		st.group.retryAt = earliest(st.group.retryAt, st.retryAt)
		st.tried(s, s.waitUntil)
	}
}

func (st *step) noteRefused(s *State, refused map[string]error) {
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		if err := refused[name]; !sameError(st.refused[name], err) {
			st.count(s, status.StepOf(err))
			st.note(s, nil, slog.LevelError, err, "%v", err)
		}
	}
	st.refused = refused
}

// render asks for the targets of w. One that is on its way goes again when it has arrived.
func (st *step) render(s *State, r *round, w *work) {
	var requests []Request
	asked := make(map[*target]bool, len(w.targets))
	for _, t := range w.targets {
		switch {
		case asked[t] || st.targets[t.id] != t:
		case t.state == idle || t.state == applying && s.mode == Once:
			requests = append(requests, t.request(s, r, w))
		case t.again == nil:
			t.again = &work{first: w.first, since: w.since, along: true, targets: []*target{t}}
		}
		asked[t] = true
	}
	if len(requests) > 0 {
		s.do(Render{Renderer: st.renderer, Requests: requests, Group: st.group.key, Wave: r.wave})
	}
	st.rest(s)
}

// rest concludes st if none of its work is on its way.
func (st *step) rest(s *State) {
	s.touch(st.group)
	if st.listing || len(st.busy) > 0 {
		return
	}
	if st.restore != nil && st.gone {
		st.endRestore(s, errRestoreEnded)
	} else if st.restore != nil && st.restore.begun {
		st.endRestore(s, nil)
	}
	if st.gone {
		delete(s.steps, st.renderer)
		return
	}
	if st.wake == nil && st.run == nil {
		delete(st.group.active, st)
	}
	if st.unconcluded {
		st.unconcluded = false
		s.do(Conclude{st.renderer})
		s.conclude(st)
		st.remember(s)
	}
	s.touchDependents(st)
}

func (st *step) sortedTroubled() []*target {
	return slices.SortedFunc(maps.Keys(st.troubled), byID)
}

// note logs a line about st or, if it is not nil, about t.
func (st *step) note(s *State, t *target, level slog.Level, err error, format string, args ...any) {
	n := Note{Level: level, Text: fmt.Sprintf(format, args...), Err: err, Resource: st.plan.Resources[0].Name, Dest: st.plan.Resources[0].Path}
	if t != nil {
		n.Dest = t.files[0].Path
	}
	st.log(s, n)
}

func (st *step) log(s *State, n Note) {
	n.Group, n.Rank = st.group.name, st.plan.Rank
	s.do(n)
}

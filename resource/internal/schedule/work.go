package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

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

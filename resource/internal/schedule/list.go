package schedule

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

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
	defer func() { w.round, w.targets = nil, nil }() // or an idle step would keep its last transaction, with all contents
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

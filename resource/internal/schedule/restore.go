package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/status"
)

var errRestoreEnded = errors.New("it was interrupted by a configuration edit, SIGHUP or shutdown")

// restore is files from the history on their way in. They go the usual way, in a round of their own,
// and leave the errors and rejections of their targets as they are, which are of the store's content.
type restore struct {
	Restore
	err   error
	begun bool
}

func (e Rollback) happen(s *State) {
	st := s.steps[e.Renderer]
	switch {
	case st == nil || st.gone || !s.running:
		s.do(Restored{Files: e.Files, Err: errRestoreEnded})
	case st.restore != nil:
		s.do(Restored{Files: e.Files, Err: errors.New("another restore from the history is in progress; try again")})
	default:
		st.restore = &restore{Restore: Restore{Files: e.Files}}
		delete(st.group.starting, st)
		st.group.restoring[st] = struct{}{}
		s.touch(st.group)
	}
}

func (e Fallback) happen(s *State) {
	s.fallBack(s.groups[e.Group])
	s.touch(s.groups[e.Group])
}

// fallBack asks for the files that last worked, for each step whose first pass has not given it new ones.
func (s *State) fallBack(g *group) {
	if len(g.trials) > 0 {
		return
	}
	for st := range g.starting {
		a := s.accounts[st.plan.Resources[0].Name]
		if st.listing || len(st.busy) > 0 || st.pause == nil && s.mode != Once && (a == nil || !a.tried(s.now)) {
			continue
		}
		want := Restore{Paused: st.pause != nil}
		if st.pause == nil && !st.denied && st.err == nil && st.blockErr == nil {
			for t := range st.troubled {
				if t.err != nil {
					want.Only = append(want.Only, t.id)
				}
			}
			if want.Only == nil {
				if st.wake == nil && st.run == nil { // or it may yet be held back
					delete(g.starting, st)
				}
				continue
			}
		}
		delete(g.starting, st)
		st.restore, g.restoring[st] = &restore{Restore: want}, struct{}{}
	}
}

// openRestore starts a round for the restores that can begin.
func (s *State) openRestore(g *group) bool {
	for _, st := range slices.SortedFunc(maps.Keys(g.restoring), byRank) {
		if st.listing || len(st.busy) > 0 {
			continue
		}
		if g.round == nil {
			s.wave++
			g.round = &round{trial: &trial{}, wave: s.wave, heard: s.now}
		}
		delete(g.restoring, st)
		st.restore.begun = true
		s.do(List{Renderer: st.renderer, Restore: &st.restore.Restore})
		st.listing, st.listedAt, st.listed = true, s.now, &work{first: s.generation, generation: s.generation, round: g.round, restore: true}
		g.round.unanswered++
		s.unanswered++
	}
	return g.round != nil
}

func (st *step) restoreListed(s *State, e Listed) {
	if !s.running || st.listed.round.aborted {
		e.Err = errRestoreEnded
	}
	st.adopt(s, e.Owing, &work{})
	if st.restore.err = e.Err; e.Err == nil {
		st.adopt(s, e.Targets, st.listed)
		st.render(s, st.listed.round, st.listed)
	}
}

// restored ends the way of a change from the history.
func (t *target) restored(s *State, c *change, err error) {
	r := t.step.restore
	if r.err = cmp.Or(r.err, err); err != nil {
		if c.err, c.outcome = err, cmp.Or(c.outcome, status.Failed); len(c.Dests) == 0 && errors.Is(err, errRestoreEnded) {
			c.outcome = ""
		}
		t.arrive(s, c, NotApplied)
		return
	}
	t.land(s, c)
}

func (t *target) judgeRestored(s *State, c *change, result apply.Result) {
	if errors.Is(result.Err, apply.ErrUnpaired) {
		result.Err = fmt.Errorf("%w; put both resources in one bundle to roll them back", apply.ErrUnpaired)
	}
	switch result.Verdict {
	case apply.Accepted, apply.Unchanged:
		t.restored(s, c, nil)
	case apply.Rejected, apply.RolledBack, apply.Unhealthy:
		c.outcome = status.Rejected
		fallthrough
	default:
		t.restored(s, c, cmp.Or(result.Err, errRestoreEnded))
	}
}

// endRestore answers for the restore of st, which has nothing on its way.
func (st *step) endRestore(s *State, ended error) {
	r := st.restore
	err := cmp.Or(r.err, ended)
	st.restore = nil
	delete(st.group.restoring, st)
	defer func() { s.do(Restored{st.renderer, r.Files, err}) }()
	switch {
	case r.Files != nil:
		if err != nil {
			st.note(s, nil, slog.LevelError, err, "Cannot roll back %s: %v", st.plan.Dests(), err)
		} else if st.owed > 0 {
			err = st.group.reload.err
		}
		if st.served = st.served || err == nil; st.pause == nil { // it was resumed meanwhile
			st.ask(s, work{all: true})
		}
	case errors.Is(err, errRestoreEnded) && !st.gone:
		st.group.starting[st] = struct{}{}
		return
	case errors.Is(err, ErrNoHistory):
	case err != nil:
		st.note(s, nil, slog.LevelError, err, "Cannot restore the last working files of %s: %v", st.plan.Dests(), err)
	default:
		if st.pause == nil && !st.served {
			st.note(s, nil, slog.LevelWarn, nil, "Continuing with the last working files of %s", st.plan.Dests())
		}
		st.served = true
	}
	st.tried(s, s.now)
}

package schedule

import (
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/apply"
)

// round is a group's due steps at one generation, on their way to one reload.
type round struct {
	wave uint64
	// unanswered counts the Lists and Requests of its wave, and heard is when one was last sent or answered.
	unanswered int
	heard      time.Time
	trial      *trial
	// widened says that it has taken in the rejections that its changes may cure.
	widened            bool
	verifyNow, aborted bool
	transaction        *transaction
	// ahead has the steps that have moved to other groups, which wait for its end.
	ahead []*step
}

func (s *State) answered(r *round) {
	r.unanswered, r.heard = r.unanswered-1, s.now
	s.unanswered--
}

// advance takes g as far as it can go now, and returns when to look at it again, or zero.
func (s *State) advance(g *group) time.Time {
	for {
		if g.round == nil {
			if at := s.open(g); g.round == nil {
				return at
			}
		}
		if at := s.proceed(g); g.round != nil {
			return at
		}
	}
}

// open starts a round if one is due, or returns when one will be.
func (s *State) open(g *group) (next time.Time) {
	if !s.running {
		s.undoStaged(g)
		return time.Time{}
	}
	if s.bequeath(g); len(g.steps) == 0 && len(g.pending) == 0 {
		if s.groups[g.key] == g { // and not a later one of that key
			delete(s.groups, g.key)
		}
		return time.Time{}
	}
	if g.behind > 0 {
		return time.Time{}
	}
	if s.mode != Once {
		s.fallBack(g)
		s.wakeRetries(g)
		next = earliest(earliest(g.retryAt, g.appealAt), g.forgiveAt)
	}
	var wakesAt, otherAt time.Time
	for st := range g.active {
		if st.fixable(s) {
			wakesAt = later(g.pacer.changesDue(), s.now)
			break
		}
	}
	if (!g.incomplete || wakesAt.IsZero()) && s.openRestore(g) {
		return time.Time{}
	}
	if s.mode == Poll && !wakesAt.IsZero() && !g.admitted {
		s.queue(g)
		return next
	}
	// Trials take turns with new changes, so that neither can starve the other.
	trial := len(g.trials) > 0 && (wakesAt.IsZero() || !g.tried) && !g.inTrial()
	if g.held || g.rescan || trial || len(g.released) > 0 {
		otherAt = s.now
	} else if g.late != nil {
		// Slow ones share a reload if they can.
		if otherAt = s.now; g.late.unanswered > 0 {
			otherAt = s.silentAt(g.late)
		}
	}
	// A reload that has never failed may be of half a change, whose rest is among the wakes.
	if at := s.reloadAt(g); (s.mode != Once || g.retrying) && (g.reload.err != nil || wakesAt.IsZero()) {
		otherAt = earliest(otherAt, at)
	}
	if at := s.probeAt(g); !at.IsZero() {
		otherAt = earliest(otherAt, later(at, s.now))
	}
	if g.incomplete = g.incomplete && !wakesAt.IsZero(); g.incomplete {
		otherAt, trial = time.Time{}, false
	}
	at := earliest(wakesAt, otherAt)
	if at.IsZero() {
		return next
	}
	if at = g.pacer.allowed(at); at.After(s.now) {
		return earliest(next, at)
	}

	g.round = &round{}
	// A slow change goes alone if it is of a trial, or has older keys than the others would.
	if g.late != nil && (g.late.trial != nil || slices.ContainsFunc(g.staged, func(c *change) bool { return c.target.step.wake != nil })) {
		g.round.trial = g.late.trial
		return time.Time{}
	}
	if g.tried = trial; trial {
		s.startTrial(g)
		return time.Time{}
	}
	if s.takeHeld(g); !wakesAt.IsZero() && !wakesAt.After(s.now) {
		g.admitted, g.incomplete = false, false
		g.pacer.roundBegan()
		g.fix(s)
	}
	return time.Time{}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (g *group) fix(s *State) {
	for st := range g.active {
		if st.fixable(s) {
			st.fix(s)
		}
	}
}

// proceed takes g's round one move further, or ends it. It returns when it will stop waiting, or zero.
func (s *State) proceed(g *group) time.Time {
	r := g.round
	if r.transaction != nil && r.transaction.ordered {
		return time.Time{}
	}
	if r.unanswered > 0 {
		if at := s.silentAt(r); at.IsZero() || at.After(s.now) {
			return at
		}
		// The slow ones answer to the round as it was, and get a reload of their own.
		rest := *r
		r, g.round, rest.unanswered = &rest, &rest, 0
	}
	if r.aborted {
		s.finish(g, apply.Abort)
		return time.Time{}
	}
	if s.mode == Once && r.trial == nil {
		g.fix(s)
	}
	waitUntil := s.startWave(g)
	if r.unanswered > 0 {
		return s.silentAt(r)
	}
	tx := r.transaction
	switch ready, took := s.swappable(g); {
	case len(ready) > 0 && tx == nil && waitUntil.After(s.now):
		return waitUntil
	case len(ready) > 0 && !took:
		s.swap(g, ready)
	case took || s.widen(g):
		s.touch(g)
	case g.held && !r.verifyNow:
	case tx != nil && tx.along && !tx.wanted:
		s.finish(g, apply.Abort) // what has been rejected is not tried for nothing
	case tx != nil && tx.unverified:
		r.verifyNow, tx.unverified = false, false
		s.send(g, apply.Order{Do: apply.Verify})
	case g.held:
		r.verifyNow = false
	default:
		s.finish(g, apply.Finish)
	}
	return time.Time{}
}

// silentAt returns when r goes on without those that have not answered. A single run waits for them all.
func (s *State) silentAt(r *round) time.Time {
	if s.mode == Once {
		return time.Time{}
	}
	return r.heard.Add(Patience)
}

// startWave starts the runs whose dependencies are in. It returns how long others are worth waiting for.
func (s *State) startWave(g *group) (waitUntil time.Time) {
	r := g.round
	s.wave++
	r.wave, r.heard = s.wave, s.now
	for again := s.running; again; {
		again, waitUntil, g.rescan = false, time.Time{}, false
		for _, st := range slices.SortedFunc(maps.Keys(g.active), byRank) {
			if st.run == nil || st.listing || st.restore != nil && st.restore.begun || r.trial != nil && !r.trial.steps[st] {
				continue
			}
			switch standing, cause := s.standing(st); standing {
			case free:
				st.start(s, r)
			case blocked:
				st.block(s, cause)
			case behindOther:
				if st.blocked = false; !g.circular && s.mode != Once {
					waitUntil = later(waitUntil, st.run.inputAt.Add(Patience))
				}
			case behindOwn:
				st.blocked = false
			case takenAlong:
				st.blocked, again = false, true
			}
		}
	}
	return waitUntil
}

func (s *State) undoStaged(g *group) {
	staged := g.staged
	g.staged, g.late = nil, nil
	for _, c := range staged {
		c.target.undo(s, c)
	}
}

func (s *State) close(g *group) {
	if g.round.aborted {
		g.incomplete = true
		s.undoStaged(g)
	}
	g.rescan = g.rescan || g.round.trial != nil
	for st := range g.active {
		if st.run != nil && !st.blocked {
			st.run.along = st.run.along || st.run.tookAlong // it has not had its try
		}
	}
	for _, st := range g.round.ahead {
		st.behind, st.group.behind = st.behind-1, st.group.behind-1
		s.touch(st.group)
	}
	g.round = nil
	g.pacer.roundEnded(s.now)
	s.passTurn(g)
	s.do(Ended{g.key})
}

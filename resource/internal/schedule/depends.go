package schedule

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/confd/confd/resource/status"
)

// standing is how a step's dependencies stand.
type standing int

const (
	free standing = iota
	behindOwn
	behindOther // a step of another group
	takenAlong  // behind those that have just joined the round
	blocked
)

// unfinished reports whether st has work left from that generation or before. For a
// dependent in its group, a target that has been swapped is done.
func (st *step) unfinished(generation uint64, sameGroup bool) bool {
	switch {
	case !st.loaded:
		return !st.denied
	case st.blocked:
		return false
	case st.wake != nil && st.wake.first <= generation, st.run != nil && st.run.first <= generation, st.listing && st.listed.first <= generation:
		return true
	}
	for t := range st.busy {
		if t.again != nil && t.again.first <= generation || t.first <= generation && (!sameGroup || t.state != applying) {
			return true
		}
	}
	return false
}

// failed reports whether dep holds its dependents back, and whether that is only by rejections.
func (s *State) failed(dep *step, sameGroup bool) (failed, rejected bool) {
	if dep.err == nil && s.tolerates(dep) {
		return false, false
	}
	if dep.blocked { // by one that its dependents depend on too. Its run will show whether its own errors still hold
		return true, true
	}
	if dep.denied || dep.err != nil || len(dep.refused) > 0 {
		return true, false
	}
	for t := range dep.troubled {
		if t.err == nil || sameGroup && t.state == applying {
			continue
		}
		if failed = true; len(t.rejections) == 0 || t.rejectedBy(suspected) {
			return true, false
		}
	}
	return failed, failed
}

// standing says whether st's run may start and, if it is blocked, by what. A dependency in its group
// that was rejected may pass only together with st, so new work of st takes that into the round.
func (s *State) standing(st *step) (standing, *step) {
	if st.plan.IsEnvironment() {
		if slices.ContainsFunc(st.deps, func(dep *step) bool {
			return dep.loaded && dep.pause == nil && dep.unfinished(st.run.generation, false)
		}) {
			return behindOther, nil
		}
		return free, nil
	}
	var cause *step
	result, curable := free, st.run.along
	for _, dep := range st.deps {
		same := dep.group == st.group
		// Groups that depend on each other cannot each wait for the other's reload to work.
		owes := !same && dep.owed > 0 && !st.group.circular && !s.forgiven(dep.group)
		switch failed, rejected := s.failed(dep, same); {
		case dep.unfinished(st.run.generation, same) && !same, owes && dep.group.reload.err == nil:
			return behindOther, nil
		case dep.unfinished(st.run.generation, same), same && failed && !dep.blocked && (dep.run != nil || dep.moving()):
			result = behindOwn
		case failed && (same || dep.blocked && st.group.circular) && st.run.along && st.mayBeCulprit():
		case failed || owes:
			if curable = curable && same && rejected; cause == nil {
				cause = dep
			}
		}
	}
	switch {
	case result != free || cause == nil:
		return result, nil
	case curable && s.takeAlong(st):
		st.run.along, st.run.tookAlong = false, true
		return takenAlong, nil
	}
	return blocked, cause
}

// moving reports whether st has work that may yet be swapped in this round.
func (st *step) moving() bool {
	for t := range st.busy {
		if t.state != applying {
			return true
		}
	}
	return st.listing
}

func (s *State) takeAlong(st *step) (took bool) {
	for _, dep := range st.deps {
		for _, t := range dep.sortedTroubled() {
			if dep.group == st.group && t.err != nil && len(t.rejections) > 0 && !t.rejectedBy(byHealth) && t.state == idle && t.judgedNow() {
				t.retry(true)
				t.along, took = true, true
				dep.join(s, work{targets: []*target{t}})
			}
		}
	}
	return took
}

// swappable returns those of g's staged changes that can go in now. One that has been slow may
// have lost a dependency meanwhile. It waits if that can be taken along, and otherwise starts over.
func (s *State) swappable(g *group) (ready []*change, took bool) {
	staged := g.staged
	g.staged, g.late = nil, nil
	standings := map[*step]standing{}
	for _, c := range staged {
		st := c.target.step
		if from := c.target.round; from.trial != g.round.trial && !c.waited { // a trial and other changes would spoil each other
			g.staged, g.late = append(g.staged, c), from
			continue
		}
		if c.restoring && !st.gone && st.group == g {
			standings[st] = free
		} else if _, known := standings[st]; !known {
			standings[st] = s.standingAtSwap(st, g, !c.tookAlong)
		}
		switch standings[st] {
		case free:
			ready = append(ready, c)
		case behindOwn:
			c.waited = true
		case takenAlong:
			c.tookAlong, c.waited, took = true, true, true
		case blocked:
			c.target.block(s, c, !c.tookAlong && !st.mayBeCulprit())
			continue
		}
		g.staged = append(g.staged, c)
	}
	return ready, took
}

func (s *State) standingAtSwap(st *step, g *group, curable bool) standing {
	if st.gone || st.group != g || st.pause != nil {
		return blocked
	}
	result := free
	for _, dep := range st.deps {
		switch failed, rejected := s.failed(dep, true); {
		case !failed || dep.group != g:
		case !dep.blocked && (dep.run != nil || dep.moving()):
			return behindOwn
		default:
			result, curable = blocked, curable && rejected
		}
	}
	if result == blocked && curable && s.takeAlong(st) {
		return takenAlong
	}
	return result
}

// block leaves st's run to wait for a dependency that has failed.
func (st *step) block(s *State, dep *step) {
	err := status.During(status.Depends, fmt.Errorf("it depends on %s, which has failed", dep.plan.Resources[0].Name))
	if st.run.tookAlong = false; !st.blocked {
		st.blocked = true
		s.touchDependents(st)
	}
	if sameError(st.blockErr, err) {
		return
	}
	st.blockErr = err
	st.note(s, nil, slog.LevelError, err, "Cannot update %s (%s): %v", st.plan.Dests(), st.plan.Files(), err)
	if s.now.Before(s.waitUntil) {
		st.tried(s, s.waitUntil)
	} else {
		st.count(s, status.Depends)
		st.tried(s, s.now)
	}
}

func (s *State) touchDependents(st *step) {
	for _, d := range st.dependents {
		if d.run != nil || len(d.busy) > 0 {
			d.group.rescan = true
			s.touch(d.group)
		}
	}
}

// awaitsOwn reports whether a member of g's round has yet to start, though nothing outside g keeps it.
func (s *State) awaitsOwn(g *group) bool {
	for st := range g.active {
		if st.run != nil && !st.blocked {
			return true
		}
	}
	return false
}

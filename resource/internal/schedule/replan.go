package schedule

import (
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
)

// A new plan rebuilds nothing: steps and groups that it still has keep their state.
func (e Planned) happen(s *State) {
	s.mode = e.Mode
	oldSteps, oldGroups := s.order, s.sortedGroups()
	members := map[*group][]*step{}
	for _, g := range oldGroups {
		members[g], g.steps = g.steps, nil
	}
	changed, rejudged := map[*group]bool{}, map[*group]bool{}
	for _, gp := range e.Plan.Groups {
		g, known := s.groups[gp.Key]
		if !known {
			g = &group{key: gp.Key, active: map[*step]struct{}{}, pending: map[string]*pending{}, released: map[uint64]bool{},
				starting: map[*step]struct{}{}, restoring: map[*step]struct{}{}}
			s.groups[gp.Key] = g
		}
		g.heir = nil
		policy := e.Policy(gp.Policy)
		changed[g], rejudged[g] = g.policy != policy, known && g.commands != gp.Policy.Commands()
		if g.commands = gp.Policy.Commands(); g.policy.HealthCmd != policy.HealthCmd {
			if g.health = (health{}); known { // as after the first pass for a program
				g.health.probeAt, g.health.recoverUntil = s.now.Add(firstRetry), s.now.Add(policy.HealthTimeout)
			}
		}
		g.name, g.policy, g.circular, g.rank, g.pacer.Pacing = gp.Name, policy, gp.Circular, gp.Steps[len(gp.Steps)-1].Rank, policy.Pacing
	}

	kept := map[*step]bool{}
	s.order = make([]*step, len(e.Plan.Steps))
	for i, sp := range e.Plan.Steps {
		st, g := s.steps[e.Renderers[i]], s.groups[sp.Group.Key]
		isNew := st == nil
		if isNew {
			st = newStep(e.Renderers[i], g)
			if g.starting[st] = struct{}{}; e.Rejections != nil {
				st.recall(e.Rejections(sp))
			}
		}
		s.steps[st.renderer], s.order[i], g.steps = st, st, append(g.steps, st)
		st.plan, st.dependents, kept[st] = sp, nil, true
		if rejudged[g] && !isNew {
			st.forgive(s, 0)
		}
		if isNew || e.Edited[i] || st.group != g {
			changed[st.group], changed[g] = true, true
			s.move(st, g)
			st.interrupt(s)
			if st.run != nil { // its input is of the old plan, but its dependents must go on waiting for it
				st.ask(s, work{first: st.run.first, since: st.run.since})
			}
			st.markers, st.run, st.blocked = true, nil, false
			st.ask(s, work{all: true, along: true})
		}
	}
	for _, st := range s.order {
		s.link(st, st.plan.After)
	}
	for _, st := range oldSteps {
		if !kept[st] {
			s.remove(st)
		}
	}
	for _, g := range oldGroups {
		if changed[g] || !slices.Equal(members[g], g.steps) {
			s.unsettle(g, members[g])
		}
	}
	if e.Passive {
		for dest := range s.pending {
			s.forget(dest)
		}
	}
	s.openAccounts(e)
	for _, g := range s.sortedGroups() {
		s.touch(g)
	}
}

func (s *State) link(st *step, after []*plan.Step) {
	st.deps, st.needs = nil, nil
	for _, dp := range after {
		dep := s.order[dp.Rank]
		st.deps, dep.dependents = append(st.deps, dep), append(dep.dependents, st)
		if dep.group == st.group {
			st.needs = append(st.needs, dp.Rank)
		}
	}
}

// move takes st to g, along with the reloads that it owes. The service is likely the same, so its pacing goes on.
func (s *State) move(st *step, g *group) {
	old := st.group
	if old == g {
		return
	}
	delete(old.active, st)
	for _, sets := range [][2]map[*step]struct{}{{old.starting, g.starting}, {old.restoring, g.restoring}} {
		if _, in := sets[0][st]; in {
			delete(sets[0], st)
			sets[1][st] = struct{}{}
		}
	}
	st.group, old.behind, g.behind = g, old.behind-st.behind, g.behind+st.behind
	if old.pacer.lastReload.After(g.pacer.lastReload) {
		g.pacer.lastReload = old.pacer.lastReload
	}
	for _, p := range old.pending {
		if p.target != nil && p.target.step == st {
			s.rehome(p, g, p.target)
		}
	}
	st.forgive(s, 0)
}

// remove ends a step. A reload that it owes stays with its group.
func (s *State) remove(st *step) {
	st.interrupt(s)
	st.gone, st.wake, st.run = true, nil, nil
	delete(st.group.active, st)
	delete(st.group.starting, st)
	for _, p := range st.group.pending {
		if p.target != nil && p.target.step == st {
			s.rehome(p, p.group, nil)
		}
	}
	for _, t := range st.sortedTroubled() {
		for _, r := range t.rejections {
			s.outdate(st.group, r)
		}
	}
	st.rest(s) // which drops it, unless answers are still to come
}

// unsettle ends the round of a group whose members or policy have changed, and has them all compared again.
// Until that round has ended, no group that has one of its former members opens another.
func (s *State) unsettle(g *group, former []*step) {
	g.trials, g.reload.at = nil, time.Time{}
	for _, st := range former {
		if st.forgive(s, suspected); len(g.steps) == 0 && !st.gone {
			g.heir = st.group
		}
	}
	r := g.round
	if r == nil {
		s.undoStaged(g)
		return
	}
	r.aborted = true
	g.interrupt(s)
	for _, st := range former {
		if st.gone {
			continue
		}
		if st.ask(s, work{all: true, along: true}); st.group != g {
			st.behind, st.group.behind, r.ahead = st.behind+1, st.group.behind+1, append(r.ahead, st)
		}
	}
}

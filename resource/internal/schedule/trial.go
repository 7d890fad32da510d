package schedule

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/status"
)

// halve deals with changes that were refused together. A reload does not say which it has refused,
// so they go again in ever smaller trials, and only one that has gone alone is rejected. A certificate and its key count as one.
func (s *State) halve(g *group, refused []*change) {
	slices.SortFunc(refused, func(a, b *change) int { return byID(a.target, b.target) })
	trial, batch := g.round.trial, s.generation
	if trial != nil {
		batch = trial.batch
	}
	known := func(c *change) bool { return c.target.rejection(c.Sum).by == byReload }
	// What has only gone along with a trial is not halved with it, or the trials would never get smaller.
	open := func(c *change) bool { return !known(c) && (trial == nil || trial.members[c.target]) }
	fresh := slices.DeleteFunc(slices.Clone(refused), func(c *change) bool { return !open(c) })
	byVerify := len(refused) > 0 && status.StepOf(refused[0].err) == status.Verify
	alone := len(fresh) == 1 && !byVerify && (trial != nil || !slices.ContainsFunc(refused, func(c *change) bool {
		return c != fresh[0] && !slices.Contains(fresh[0].target.step.deps, c.target.step)
	}))
	single := len(unitsOf(refused)) == 1 && !byVerify
	var suspects []*change
	for _, c := range refused {
		switch {
		case known(c):
			c.target.reject(s, c, byReload, batch)
		case single:
			if c.target.reject(s, c, byReload, batch); trial != nil {
				s.retryDependents(c.target.step)
			}
		case alone || !open(c): // it has gone with dependencies that are known to be refused
			c.target.block(s, c, false)
		default:
			c.target.reject(s, c, suspected, batch)
			suspects = append(suspects, c)
		}
	}
	if len(suspects) == 0 {
		return
	}
	units := unitsOf(suspects)
	parts := [][]*target{slices.Concat(units...)}
	if half := len(units) / 2; half > 0 && !byVerify { // a bisect halves by itself
		parts = [][]*target{slices.Concat(units[:half]...), slices.Concat(units[half:]...)}
	}
	g.trials, g.tried = append(parts, g.trials...), true
	err := refused[0].err
	s.do(Note{Level: slog.LevelWarn, Err: err, Group: g.name, Rank: g.rank,
		Text: fmt.Sprintf("Rolled back %s, to try again in a smaller batch: %v", summary(suspects[0].target.dests(), len(suspects)), err)})
}

// unitsOf is apply.Units for the targets of changes.
func unitsOf(changes []*change) (units [][]*target) {
	var orders []*apply.Change
	for _, c := range changes {
		orders = append(orders, c.order)
	}
	for _, indexes := range apply.Units(orders) {
		var unit []*target
		for _, i := range indexes {
			unit = append(unit, changes[i].target)
		}
		units = append(units, unit)
	}
	return units
}

func summary(first string, count int) string {
	if count > 1 {
		return fmt.Sprintf("%s and %d more", first, count-1)
	}
	return first
}

// trial is a round for a part of a refused batch.
type trial struct {
	batch   uint64
	members map[*target]bool
	// steps has those of the members and their dependencies. No others join.
	steps map[*step]bool
}

func (s *State) startTrial(g *group) {
	tr := &trial{members: map[*target]bool{}, steps: map[*step]bool{}}
	for _, t := range g.trials[0] {
		i := slices.IndexFunc(t.rejections, func(r rejection) bool { return r.by == suspected })
		if i < 0 || t.step.gone {
			continue
		}
		tr.batch, tr.members[t] = t.rejections[i].batch, true
		for _, st := range append(slices.Clip(t.step.deps), t.step) {
			tr.steps[st] = true
		}
		t.forgive(suspected)
		t.step.join(s, work{targets: []*target{t}, along: true})
	}
	g.trials, g.round.trial = g.trials[1:], tr
}

// inTrial reports whether a slow member of the last trial is still on its way.
func (g *group) inTrial() bool {
	for _, st := range g.steps {
		for t := range st.busy {
			if t.round.trial != nil {
				return true
			}
		}
	}
	return false
}

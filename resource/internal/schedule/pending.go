package schedule

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/status"
)

// pending is a dest that its service has yet to take. It follows the dest from group to group.
type pending struct {
	dest  string
	group *group
	// target is nil once the dest has left the plan.
	target *target
	// inherited says that it is from an earlier run.
	inherited bool
}

// reload is how a group's pending reload stands.
type reload struct {
	err error
	// tries counts the failures in a row, and at is when the next try is due.
	tries int
	at    time.Time
	// since is when the oldest change of keys behind it arrived, if there was one.
	since time.Time
	// tookHeld says that the held changes have been taken into its next try.
	tookHeld bool
}

func (g *group) pendingDests() []string { return slices.Sorted(maps.Keys(g.pending)) }

// reloadAt returns when g's pending reload is due, or zero. A daemon never gives one up.
func (s *State) reloadAt(g *group) time.Time {
	r := g.reload
	if len(g.pending) == 0 || !s.running || s.mode == Once && r.tries > 0 && (!g.retrying || r.tries > g.policy.Retries || s.forgiven(g)) {
		return time.Time{}
	}
	return later(r.at, s.now)
}

// forgiven reports whether a failure of g's reload is only a warning. It keeps
// `until confd -onetime; do sleep 1; done` from looping until the service is up.
func (s *State) forgiven(g *group) bool {
	for _, p := range g.pending {
		if !p.inherited {
			return false
		}
	}
	return s.mode == Once
}

// rehome gives p to a group and a target, either of which may be nil.
func (s *State) rehome(p *pending, g *group, t *target) {
	if old := p.group; old != nil {
		if delete(old.pending, p.dest); len(old.pending) == 0 && old != g {
			old.reload = reload{}
		}
		s.touch(old)
	}
	if p.target != nil {
		p.target.owed--
		p.target.step.owed--
	}
	if p.group, p.target = g, t; t != nil {
		t.owed++
		t.step.owed++
	}
	if s.pending[p.dest] = p; g == nil {
		delete(s.pending, p.dest)
		return
	}
	g.pending[p.dest] = p
	s.touch(g)
}

// bequeath gives the reloads that g still owes to the group that has taken its place.
func (s *State) bequeath(g *group) {
	heir := g.heir
	for heir != nil && heir.heir != nil && heir != g {
		heir = heir.heir
	}
	if heir == nil || heir == g || s.groups[heir.key] != heir {
		return
	}
	for _, dest := range g.pendingDests() {
		s.rehome(g.pending[dest], heir, nil)
	}
}

// inherit takes on the reloads that the markers of t's files ask for.
func (s *State) inherit(t *target) {
	for _, f := range t.files {
		if !f.Owed || t.state == applying {
			continue
		}
		p := s.pending[f.Path]
		if p == nil {
			if p = (&pending{dest: f.Path, inherited: true}); t.step.group.policy.Reloads() {
				t.step.note(s, t, slog.LevelInfo, nil, "A reload for %s is still pending from an earlier run", f.Typed)
			}
		}
		s.rehome(p, t.step.group, t)
	}
}

// forget ends the pending reload of dest, which may make its change applied.
func (s *State) forget(dest string) {
	p := s.pending[dest]
	if p == nil {
		return
	}
	t := p.target
	if s.rehome(p, nil, nil); t == nil || t.owed > 0 {
		return
	}
	if c := t.installed; c != nil {
		t.installed, t.step.unconcluded = nil, true
		if s.do(Settle{Renderer: t.step.renderer, Change: c.Change, Outcome: Applied}); c.Gone && !c.restoring && t.state == idle && t.err == nil {
			delete(t.step.targets, t.id)
		}
	}
	t.step.rest(s)
}

// notePending brings the pending reloads up to the end of g's transaction, and returns the line about its reload, if any.
func (s *State) notePending(g *group, tx *transaction, r apply.Report) Note {
	since := earliest(g.reload.since, tx.since)
	for _, dest := range slices.Concat(tx.last.Pending, r.Tried) {
		if _, owed := slices.BinarySearch(r.Owed, dest); !owed {
			s.forget(dest)
		}
	}
	for _, dest := range r.Owed {
		if t := tx.owners[dest]; t != nil {
			p := s.pending[dest]
			if p == nil {
				p = &pending{dest: dest}
			}
			if p.inherited = false; t.step.gone {
				s.rehome(p, g, nil)
			} else {
				s.rehome(p, t.step.group, t)
			}
		}
	}
	if len(r.Tried) == 0 {
		// Whatever has kept the reload from being tried must not do so in a tight loop.
		if tx.last.Retry && len(g.pending) > 0 {
			g.reload.tries++
			g.reload.at = s.now.Add(backOff(firstReloadRetry, g.reload.tries))
		}
		return Note{}
	}
	g.pacer.lastReload = s.now
	if r.Err != nil {
		return s.failReload(g, r, since)
	}
	if !since.IsZero() {
		s.reloads.Observe(s.now.Sub(since))
	}
	s.releaseHeld(g)
	n := Note{Level: slog.LevelInfo, Text: "Reloaded for " + summary(r.Tried[0], len(r.Tried)), Dest: r.Tried[0], Group: g.name, Rank: g.rank, Step: status.Reload, Took: tx.reloadTook}
	if t := tx.owners[r.Tried[0]]; t != nil {
		n.Resource = t.files[0].Resource
	}
	return n
}

func (s *State) failReload(g *group, r apply.Report, since time.Time) Note {
	wait := backOff(firstReloadRetry, g.reload.tries+1)
	level, next := slog.LevelError, fmt.Sprintf("trying again in %s", wait)
	switch {
	case s.forgiven(g):
		level, next = slog.LevelWarn, "the reload is still pending from an earlier run"
	case !s.running || s.mode == Once && g.reload.tries >= g.policy.Retries:
		next = "the reload stays pending until the next start"
	case wait == LongestRetry && sameError(g.reload.err, r.Err) && backOff(firstReloadRetry, g.reload.tries) == wait:
		level = slog.LevelDebug
	case wait == LongestRetry:
		next = fmt.Sprintf("trying again every %s", wait)
	}
	steps := map[*step]bool{}
	for _, p := range g.pending {
		if p.target != nil && !steps[p.target.step] {
			steps[p.target.step] = true
			p.target.step.count(s, status.StepOf(r.Err))
			s.touchDependents(p.target.step)
		}
	}
	if len(g.pending) > 0 {
		g.reload = reload{err: r.Err, tries: g.reload.tries + 1, at: s.now.Add(wait), since: since}
	}
	return Note{Level: level, Err: r.Err, Dest: r.Owed[0], Group: g.name, Rank: g.rank,
		Text: fmt.Sprintf("Cannot reload for %s: %v; %s", summary(r.Owed[0], len(r.Owed)), r.Err, next)}
}

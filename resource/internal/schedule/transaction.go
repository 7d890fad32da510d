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

// transaction is what is known of a round's open transaction.
type transaction struct {
	changes map[*apply.Change]*change
	owners  map[string]*target // by dest
	// ordered says that last has not been answered. It has been at step since began.
	ordered bool
	last    apply.Order
	step    status.Step
	began   time.Time
	// reloadBegan and reloadTook are of its last reload.
	reloadBegan time.Time
	reloadTook  time.Duration
	// swapped has the steps that have had a change in it, and fresh those whose content was never rejected.
	swapped, fresh map[*step]bool
	// along says that it has a change that is only there for a dependent's sake, and wanted that it has another.
	along, wanted bool
	unverified    bool
	// excused says that the log has been told that the old files fail too.
	excused bool
	// since is when the oldest change of keys that it has accepted arrived.
	since time.Time
}

func (s *State) send(g *group, order apply.Order) *transaction {
	r := g.round
	if r.transaction == nil {
		r.transaction = &transaction{changes: map[*apply.Change]*change{}, owners: map[string]*target{}, swapped: map[*step]bool{}, fresh: map[*step]bool{}}
	}
	tx := r.transaction
	tx.ordered, tx.last, tx.step, tx.began = true, order, status.Write, s.now
	s.unanswered++
	s.do(Order{Group: g.key, Name: g.name, Policy: g.policy, Order: order})
	return tx
}

// swap sends changes in.
func (s *State) swap(g *group, changes []*change) {
	if g.round.transaction == nil && !s.takeTurn(g) {
		return
	}
	slices.SortFunc(changes, func(a, b *change) int { return byID(a.target, b.target) })
	order := apply.Order{Do: apply.Swap}
	if g.round.transaction == nil && g.policy.HealthCmd != "" {
		order.Pending = g.pendingDests()
		g.health.brief(s.now, &order)
	}
	for _, c := range changes {
		c.order.Step, c.order.Needs = c.target.step.plan.Rank, c.target.step.needs
		order.Changes = append(order.Changes, c.order)
	}
	tx := s.send(g, order)
	for _, c := range changes {
		c.target.state, tx.changes[c.order] = applying, c
		for _, dest := range c.Dests {
			tx.owners[dest] = c.target
		}
	}
	g.staged = slices.DeleteFunc(g.staged, func(c *change) bool { return c.target.state != staged })
}

// finish ends g's round, by way of its transaction if it has one or a reload is due.
func (s *State) finish(g *group, do apply.Do) {
	at := s.reloadAt(g)
	retry := do == apply.Finish && !at.IsZero() && !at.After(s.now)
	at = s.probeAt(g)
	probe := do == apply.Finish && !at.IsZero() && !at.After(s.now)
	switch {
	case g.round.transaction == nil && !retry && !probe:
		s.close(g)
	case g.round.transaction != nil || !retry || s.takeTurn(g):
		s.send(g, apply.Order{Do: do, Pending: g.pendingDests(), Retry: retry, Probe: probe})
	}
}

func (g *group) interrupt(s *State) {
	if g.round != nil && g.round.transaction != nil {
		s.do(Interrupt{Group: g.key})
	}
}

func (e Running) happen(s *State) { s.groups[e.Group].round.transaction.reach(s.now, e.Step) }

func (tx *transaction) reach(now time.Time, step status.Step) {
	if tx.step == status.Reload {
		tx.reloadTook = now.Sub(tx.reloadBegan)
	}
	if tx.step = step; step == status.Reload {
		tx.reloadBegan = now
	}
}

func (e Announced) happen(s *State) {
	tx := s.groups[e.Group].round.transaction
	for _, order := range slices.SortedFunc(slices.Values(e.Changes), func(a, b *apply.Change) int { return byID(tx.changes[a].target, tx.changes[b].target) }) {
		c := tx.changes[order]
		c.target.announce(s, c)
	}
}

func (e Reported) happen(s *State) {
	g := s.groups[e.Group]
	tx := g.round.transaction
	tx.ordered = false
	tx.reach(s.now, status.Write)
	s.unanswered--
	s.touch(g)
	for _, result := range e.Results {
		if result.Verdict == apply.Accepted {
			tx.since = earliest(tx.since, tx.changes[result.Change].since)
		}
	}
	ended := tx.last.Do == apply.Finish || tx.last.Do == apply.Abort
	var refused []*change
	var reloaded Note
	if ended {
		reloaded = s.notePending(g, tx, e.Report)
	}
	for _, result := range e.Results {
		if c := tx.changes[result.Change]; s.judge(g, c, result) {
			refused = append(refused, c)
		}
	}
	s.halve(g, refused)
	s.followUp(g, e.Results)
	for _, st := range slices.SortedFunc(maps.Keys(tx.swapped), byRank) {
		st.remember(s)
	}
	if ended {
		if reloaded.Text != "" { // after a rejection, which it has followed
			s.do(reloaded)
		}
		s.noteHealth(g, tx, e.Report)
		s.retryEdits(tx, e.Results)
		s.close(g)
	}
}

// judge acts on the verdict of c, or reports that c is one of a batch which a reload has refused.
func (s *State) judge(g *group, c *change, result apply.Result) (refused bool) {
	t, tx := c.target, g.round.transaction
	if c.err = result.Err; result.Verdict == apply.Accepted {
		t.accept(s, c)
	}
	switch {
	case result.Verdict == apply.Swapped:
		tx.along, tx.wanted, tx.unverified = tx.along || c.along, tx.wanted || !c.along, g.policy.VerifyCmd != ""
		if tx.swapped[t.step] = true; !c.order.Repeat {
			tx.fresh[t.step] = true
		}
	case c.restoring:
		t.judgeRestored(s, c, result)
	case t.change != c && result.Verdict == apply.Accepted:
		t.arrive(s, c, Installed)
	case t.change != c:
		t.arrive(s, c, NotApplied)
	case result.Verdict == apply.Undone && c.along:
		t.retry(false)
		t.arrive(s, c, NotApplied)
	case result.Verdict == apply.Accepted, result.Verdict == apply.Unchanged:
		t.succeed(s, c)
	case result.Verdict == apply.Blocked:
		t.block(s, c, false)
	case result.Verdict == apply.Undone:
		g.round.aborted = true // a bisect was cut short, and the rest would be half of a change
		t.undo(s, c)
	case result.Verdict == apply.Unhealthy && !t.step.gone:
		t.reject(s, c, byHealth, uint64(s.now.UnixNano()))
	case t.step.gone, g.round.aborted && result.Verdict != apply.Failed:
		t.undo(s, c) // a verdict under an earlier plan does not hold under this one
	case result.Verdict == apply.Failed:
		t.fail(s, c, fmt.Errorf("%s: %w", t.step.plan.Files(), result.Err))
	case result.Verdict == apply.Rejected:
		t.reject(s, c, byVerify, 0)
	case result.Verdict == apply.Untried:
		return true
	case result.Verdict == apply.Held && (t.holds < mostHolds || t.heldSum != c.Sum):
		if status.StepOf(c.err) == status.Verify && t.heldSum != c.Sum && !tx.excused {
			tx.excused = true
			s.do(Note{Level: slog.LevelError, Text: "verify_cmd also fails with the old files, so the problem may not be in this change; run it by hand to find the cause", Group: g.name, Rank: g.rank})
		}
		t.hold(s, c)
	default:
		return true
	}
	return false
}

// followUp has the rejections by verify_cmd tried again where results give a reason.
func (s *State) followUp(g *group, results []apply.Result) {
	accepted, rejected := false, false
	for _, r := range results {
		accepted = accepted || r.Verdict == apply.Accepted && !r.Repeat
		rejected = rejected || r.Verdict == apply.Rejected && !r.Repeat
	}
	if s.mode == Once || g.policy.VerifyCmd == "" {
		return
	}
	// The cause may have been a passing one. And old rejections that were only tried as a set may hide one that now fits.
	if rejected || accepted && len(g.refusedByVerify()) > 1 {
		g.appealAt = s.now.Add(Appeal)
	}
	if !accepted {
		return
	}
	for _, other := range s.sortedGroups() {
		if other != g && other.policy.VerifyCmd == g.policy.VerifyCmd {
			s.retryVerified(other)
		}
	}
}

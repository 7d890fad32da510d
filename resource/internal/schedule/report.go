package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/resource/status"
)

// account is what the status says of a resource's past. Its present is worked out from its step.
type account struct {
	dest string
	// step is nil if it does not run, and fault is why it cannot be loaded.
	step                    *step
	fault                   string
	intact                  bool
	lastSuccess, lastChange time.Time
	// triedAt is from when on it counts as having had its first pass.
	triedAt  time.Time
	failures map[status.Step]uint64
}

// openAccounts opens one for each resource that is running or at fault, and closes the others.
func (s *State) openAccounts(e Planned) {
	s.advanceStart()
	last := s.accounts
	s.accounts, s.problems = map[string]*account{}, e.Problems
	open := func(name, dest string, st *step) {
		if s.accounts[name] != nil {
			return
		}
		a := cmp.Or(last[name], &account{failures: map[status.Step]uint64{}})
		if fault := e.Faults[name]; fault != "" && fault != a.fault {
			a.failures[status.Load]++
		}
		if s.accounts[name], a.dest, a.step, a.fault = a, dest, st, e.Faults[name]; st == nil {
			a.triedAt, a.intact = s.now, e.Intact[name]
		}
	}
	for _, st := range s.order {
		for _, r := range st.plan.Resources {
			open(r.Name, cmp.Or(r.Path, r.Dest), st)
		}
	}
	for _, r := range e.Plan.Refused {
		open(r.Name, r.Path, nil)
	}
}

func (st *step) update(s *State, change func(*account)) {
	for _, r := range st.plan.Resources {
		if a := s.accounts[r.Name]; a != nil && a.step == st {
			change(a)
		}
	}
}

func (st *step) count(s *State, at status.Step) { st.update(s, func(a *account) { a.failures[at]++ }) }

func (st *step) tried(s *State, at time.Time) {
	st.update(s, func(a *account) { a.triedAt = earliest(a.triedAt, at) })
}

// conclude notes the end of st's work. With for_each, that is a success unless every child has failed.
func (s *State) conclude(st *step) {
	if st.err != nil {
		return
	}
	st.tried(s, s.now)
	if failed := st.failedTargets(); failed == 0 && len(st.refused) == 0 || failed < len(st.targets) {
		st.update(s, func(a *account) { a.lastSuccess = s.now })
	}
}

func (st *step) failedTargets() (n int) {
	for t := range st.troubled {
		if t.err != nil {
			n++
		}
	}
	return n
}

// advanceStart notes whether the start is over. A resource that is added later does not undo that.
func (s *State) advanceStart() {
	ready, started := s.accounts != nil && len(s.problems) == 0, s.accounts != nil
	for _, a := range s.accounts {
		ready, started = ready && (!a.lastSuccess.IsZero() || a.served()), started && a.tried(s.now)
	}
	s.ready, s.started = s.ready || ready, s.started || started
}

// served reports whether the resource has files from before that will do for a start.
func (a *account) served() bool { return a.step != nil && a.step.served || a.step == nil && a.intact }

func (a *account) tried(now time.Time) bool { return !a.triedAt.IsZero() && !a.triedAt.After(now) }

// Report returns how the resources stand.
func (s *State) Report(now time.Time) status.Report {
	s.now = now
	s.advanceStart()
	report := status.Report{Ready: s.ready, Started: s.started, Problems: slices.Clone(s.problems), ChangeToReload: s.reloads}
	for _, name := range slices.Sorted(maps.Keys(s.accounts)) {
		report.Resources = append(report.Resources, s.describe(name, s.accounts[name]))
	}
	for _, dest := range slices.Sorted(maps.Keys(s.pending)) {
		if p := s.pending[dest]; p.target == nil && p.group.reload.err != nil {
			report.Problems = append(report.Problems, fmt.Sprintf("a reload is pending for %s, which no resource writes any more: %s", dest, withoutCommand(p.group.reload.err)))
		}
	}
	return report
}

func (s *State) describe(name string, a *account) status.Resource {
	r := status.Resource{Name: name, Dest: a.dest, State: status.Failing, LastSuccess: a.lastSuccess, LastChange: a.lastChange, Failures: maps.Clone(a.failures)}
	st := a.step
	r.ReloadOwed = st != nil && (st.owed > 0 && st.group.policy.Reloads() || st.at(status.Reload))
	if a.fault != "" {
		r.Step, r.Error = status.Load, a.fault
	} else if err := st.firstError(); err != nil {
		r.Step, r.Error = status.StepOf(err), withoutCommand(err)
	} else if r.Step, r.Error = s.stuck(st); r.Error != "" {
		r.State = status.Waiting
	} else if r.State = status.OK; st.differing > 0 {
		r.State = status.Differs
	} else if err := st.group.health.err; err != nil {
		r.State, r.Step, r.Error = status.Unhealthy, status.Health, "the new files stay, because the service was already unhealthy or not started before the change: "+withoutCommand(err)
	}
	if !a.tried(s.now) {
		r.State = status.Waiting
	}
	if st != nil && st.pause != nil {
		pause := *st.pause
		if r.Pause = &pause; pause.With == name {
			pause.With = ""
		}
		if a.fault == "" && (st.owed == 0 || st.group.reload.err == nil) {
			r.State = status.Paused
		}
	}
	return r
}

// at reports whether st has files in a transaction that is at that step.
func (st *step) at(step status.Step) bool {
	if r := st.group.round; r != nil && r.transaction != nil && r.transaction.step == step {
		for t := range st.busy {
			if t.state == applying {
				return true
			}
		}
	}
	return false
}

func (st *step) firstError() error {
	if err := cmp.Or(st.readErr, st.err, st.blockErr); err != nil {
		return err
	}
	errs := map[string]error{}
	for name, err := range st.refused {
		errs[fmt.Sprintf("%q", name)] = err
	}
	for t := range st.troubled {
		if err := cmp.Or(t.err, t.editErr); err != nil {
			errs[t.id] = err
		}
	}
	if len(errs) == 0 && st.owed > 0 {
		return cmp.Or(st.editErr, st.group.reload.err)
	}
	if len(errs) == 0 || errs[""] != nil {
		return cmp.Or(errs[""], st.editErr)
	}
	first := slices.Min(slices.Collect(maps.Keys(errs)))
	return fmt.Errorf("%d failing, first %s: %w", len(errs), first, errs[first])
}

// stuck says where st has been for too long, if anywhere.
func (s *State) stuck(st *step) (status.Step, string) {
	g := st.group
	age := func(since time.Time) (time.Duration, bool) {
		return s.now.Sub(since).Round(time.Second), s.now.Sub(since) >= Stuck
	}
	if st.at(status.Health) {
		d, _ := age(g.round.transaction.began)
		return status.Health, fmt.Sprintf("health_cmd has been checking a change for %s", d)
	}
	if r := g.round; r != nil && r.transaction != nil && r.transaction.ordered && r.transaction.step != status.Health {
		if d, long := age(r.transaction.began); long {
			return r.transaction.step, fmt.Sprintf("its reload group has been in the %s step for %s", r.transaction.step, d)
		}
	}
	if d, long := age(st.listedAt); long && st.listing {
		return status.Render, fmt.Sprintf("the render has been running for %s", d)
	}
	var oldest *target
	for t := range st.busy {
		if oldest == nil || t.began.Before(oldest.began) || t.began.Equal(oldest.began) && t.id < oldest.id {
			oldest = t
		}
	}
	if oldest != nil {
		switch d, long := age(oldest.began); {
		case !long:
		case oldest.state == rendering && oldest.checking:
			return status.Check, fmt.Sprintf("the check has been running for %s", d)
		case oldest.state == rendering:
			return status.Render, fmt.Sprintf("the render has been running for %s", d)
		case g.turn != "" && s.verifying[g.turn][0] != g:
			return status.Verify, fmt.Sprintf("it has waited %s for the group %s, which has the same verify_cmd or health_cmd", d, s.verifying[g.turn][0].name)
		default:
			return status.Write, fmt.Sprintf("it has waited %s for the rest of its reload group", d)
		}
	}
	if st.run != nil {
		if d, long := age(st.run.fixedAt); long {
			return status.Depends, fmt.Sprintf("it has waited %s for its dependencies", d)
		}
	}
	return "", ""
}

// withoutCommand words err for the status page, which has no password, while a command may hold one.
func withoutCommand(err error) string {
	var command interface{ Line() string }
	if errors.As(err, &command) {
		return strings.Replace(err.Error(), " `"+command.Line()+"`", "", 1)
	}
	return err.Error()
}

// Tally returns, after a single run, how many targets have failed, how many of those lack
// the files that last worked too, and whether any was never tried.
func (s *State) Tally() (failures, unserved int, unfinished bool) {
	for _, st := range s.order {
		n := st.failedTargets() + len(st.refused)
		switch {
		case st.pause != nil && st.served:
			n = 0
		case st.pause != nil, cmp.Or(st.readErr, st.err, st.blockErr) != nil:
			n = 1
		case st.wake != nil && n == 0 || st.run != nil:
			unfinished = true
		case s.tolerates(st):
			n = 0
		}
		if n == 0 && st.owed > 0 && !s.forgiven(st.group) {
			n = 1
		}
		if failures += n; !st.served {
			unserved += n
		}
	}
	return failures, unserved, unfinished
}

// tolerates reports whether st counts as applied, although some of its children may have failed.
func (s *State) tolerates(st *step) bool { return s.lenient && st.failedTargets() < len(st.targets) }

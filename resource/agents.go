package resource

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/rollout"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/status"
)

const (
	defaultBake = 30 * time.Second
	// unlimited stands for a command's limit that is switched off, since a fleet must not wait for ever.
	unlimited = time.Hour
)

func groupKeys(r plan.Rollout) (keys []string) {
	for _, g := range r.Groups {
		keys = append(keys, g.Key)
	}
	return keys
}

func memberConfig(r plan.Rollout, readOnly bool) rollout.Config {
	c := rollout.Config{Canary: r.Canary, MaxHosts: r.MaxHosts, MaxPercent: r.MaxPercent, Bake: max(r.Bake, 0), ReadOnly: readOnly}
	for _, g := range r.Groups {
		p, check := g.Policy, time.Duration(0)
		for _, st := range g.Steps {
			for _, s := range st.Resources {
				check = max(check, cmp.Or(s.CheckTimeout, unlimited))
			}
		}
		c.Limit += render.Limit + check + cmp.Or(p.VerifyTimeout, unlimited) + cmp.Or(p.ReloadTimeout, unlimited) + 2*p.HealthTimeout +
			max(p.Pacing.MaxWait, 4*p.Pacing.Debounce) + 3*p.Pacing.MinReloadInterval
		if p.HealthCmd != "" {
			if c.Recovery = max(c.Recovery, p.HealthTimeout); r.Bake < 0 {
				c.Bake = defaultBake
			}
		}
	}
	return c
}

// replaceAgents gives each rollout of the plan an agent: the one that it has, unless its resources have been edited.
func (d *daemon) replaceAgents(ctx context.Context, rollouts []plan.Rollout) (events []schedule.Event) {
	var next []*agent
	last := slices.Clone(d.agents)
	for _, r := range rollouts {
		var after <-chan struct{}
		if i := slices.IndexFunc(last, func(a *agent) bool { return a.Name == r.Name }); i >= 0 {
			old := last[i]
			if old.Rollout.Rollout == r.Rollout && slices.Equal(old.resources, r.Resources()) && slices.Equal(groupKeys(old.Rollout), groupKeys(r)) {
				next, last = append(next, old), slices.Delete(last, i, i+1)
				continue
			}
			after = old.done
		}
		a := &agent{
			staged: newStaged(r), engine: d.engine, config: memberConfig(r, d.opts.Noop), log: d.opts.log().With("rollout", r.Name),
			keysChanged: make(chan struct{}, 1), repin: d.repin, done: make(chan struct{}), report: status.Rollout{Name: r.Name},
		}
		ctx, stop := context.WithCancel(ctx)
		a.stop, next = stop, append(next, a)
		d.running.Go(func() { a.run(ctx, after) })
	}
	for _, a := range last {
		a.stop()
		events = append(events, schedule.Bake{Name: a.Name}, schedule.Observe{Name: a.Name})
	}
	d.agents = next
	d.shown.Store(&next)
	return events
}

// takeOffer pins the version that the member wants, if that is another, and returns the event that follows its outcome.
func (a *agent) takeOffer() []schedule.Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.offer
	if a.offer = nil; o == nil {
		return nil
	}
	a.Pin(o.keys)
	return []schedule.Event{schedule.Observe{Name: a.Name, Groups: groupKeys(a.Rollout), Tag: o.id}}
}

// noteHeld is for after each change of the keys or of the version.
func (a *agent) noteHeld() {
	held := len(a.HeldBack()) > 0
	a.mu.Lock()
	defer a.mu.Unlock()
	if !held {
		a.report.HeldSince = time.Time{}
	} else if a.report.HeldSince.IsZero() {
		a.report.HeldSince = time.Now()
	}
}

// fail is for an agent that has no member yet.
func (a *agent) fail(err error) {
	a.Fail(a.explain(err))
	a.tell(status.Rollout{}, "", err)
	signal(a.repin)
}

// tell logs what is new in next, and keeps it for the status.
func (a *agent) tell(next status.Rollout, cause string, err error) {
	if err != nil {
		next.Error = a.explain(err).Error()
	}
	a.mu.Lock()
	last := a.report
	next.Name, next.HeldSince = last.Name, last.HeldSince
	a.report = next
	a.mu.Unlock()
	say := func(level slog.Level, format string, args ...any) {
		a.log.Log(context.Background(), level, fmt.Sprintf("Rollout %s: ", a.Name)+fmt.Sprintf(format, args...))
	}
	switch {
	case next.Error != "" && next.Error != last.Error:
		a.log.Error("Cannot follow the " + next.Error)
	case next.Error == "" && last.Error != "":
		say(slog.LevelInfo, "this host can follow the rollout again")
	}
	if next.Host != last.Host && slices.Contains([]status.HostState{status.HostApplying, status.HostPassed, status.HostUnwell, status.HostSkipped}, next.Host) {
		say(slog.LevelInfo, "in wave %d, this host reports: %s", next.Wave, next.Host)
	}
	switch {
	case next.Phase == last.Phase && next.Attempt == last.Attempt:
	case next.Phase == status.Rolling:
		say(slog.LevelInfo, "attempt %d has begun (%s)", next.Attempt, cause)
	case next.Phase == status.Halted:
		say(slog.LevelError, "attempt %d (%s) is halted, so this host keeps the released keys: %s", next.Attempt, cause, next.Reason)
	case next.Phase == status.Released && last.Phase != "":
		say(slog.LevelInfo, "a version is released to all hosts")
	}
}

// describeRollouts adds the rollouts to a report, and says which resources they hold back.
func (r *Runner) describeRollouts(report *status.Report) {
	agents := r.shown.Load()
	if agents == nil {
		return
	}
	for _, a := range *agents {
		a.mu.Lock()
		rollout := a.report
		a.mu.Unlock()
		why := fmt.Sprintf("the rollout %s has not reached this host yet", a.Name)
		if rollout.Phase == status.Halted {
			why = fmt.Sprintf("the rollout %s is halted: %s", a.Name, rollout.Reason)
		}
		for _, name := range a.HeldBack() {
			i, found := slices.BinarySearchFunc(report.Resources, name, func(r status.Resource, name string) int { return cmp.Compare(r.Name, name) })
			if found && report.Resources[i].State == status.OK {
				report.Resources[i].State, report.Resources[i].Step, report.Resources[i].Error = status.Held, status.Staging, cmp.Or(rollout.Error, why)
			}
		}
		report.Rollouts = append(report.Rollouts, rollout)
	}
}

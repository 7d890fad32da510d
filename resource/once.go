package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/internal/status"
)

var errStopped = errors.New("stopped before every resource was applied")

// pass is the state of Once. It takes the units in order, so that each finds what the
// earlier ones made. Swaps that nothing could notice yet wait in a queue, and are
// synced to disk together.
type pass struct {
	*Runner
	env    *env
	groups map[*groupPlan]*group
	open   map[*group]*rollout
	queue  []*change
	units  []*unit // in order
	// fresh is how many of the units have keys that this run cannot have changed since.
	fresh int
	// cached says that the store is down and the cache stands in, so that nothing is read again.
	cached bool
	ahead  lookahead
}

// Once applies every resource once, in file-name order, with a shared reload after its
// last member. It goes on after a failure, logs each, and returns an error if any occurred.
func (r *Runner) Once(ctx context.Context) error { return r.once(ctx, false) }

// Prepare is Once for a service that has yet to start: it reloads nothing, and drops
// the reloads that are owed, unless a pid_file names a process that does run.
func (r *Runner) Prepare(ctx context.Context) error { return r.once(ctx, true) }

func (r *Runner) once(ctx context.Context, unstarted bool) error {
	r.obeyWaiting()
	e, end := r.newEnv(ctx, true)
	defer end()
	defer e.cache.close()
	e.unstarted = unstarted
	var faults problems
	found := loadSpecs(&e.Options, r.specs, &faults)
	plan, failures := r.load(e, found, faults)
	p := &pass{Runner: r, env: e, groups: map[*groupPlan]*group{}, open: map[*group]*rollout{}}
	units := make([]*unit, len(plan.steps))
	for _, gp := range plan.groups {
		g := newGroup(gp, e)
		g.debt.inherit(g.units...)
		p.groups[gp] = g
		for _, u := range g.units {
			units[u.rank] = u
		}
	}
	defer r.heirs.leave(units)
	p.ahead.running.Go(func() { p.ahead.compile(p, units) })
	err := p.firstRead(ctx, units)
	if p.ahead.running.Wait(); ctx.Err() != nil {
		return errStopped
	} else if err != nil {
		return err
	}
	p.units, p.fresh = units, len(units)
	p.ahead.prepare(ctx, p.feed)
	for _, u := range units {
		if ctx.Err() == nil {
			p.apply(ctx, u)
		}
		p.ahead.pass(u)
	}
	p.ahead.running.Wait()
	p.end(ctx)

	for u := range withChildren(units...) {
		if !u.settled && u.err == nil {
			return errStopped
		}
	}
	for _, u := range units {
		if n := u.failures(); n > 0 || p.groups[u.group].debt.blocks(u) {
			failures += max(n, 1)
		}
	}
	if failures > 0 {
		return fmt.Errorf("not every resource was %s (failures above: %d)", map[bool]string{false: "applied", true: "compared"}[e.Preview != nil], failures)
	}
	return nil
}

func (p *pass) apply(ctx context.Context, u *unit) {
	g := p.groups[u.group]
	if p.notices(u) {
		p.flush(ctx)
	}
	for _, dep := range u.after {
		if other := p.groups[dep.group]; other != g {
			p.finish(ctx, other)
			other.payInFull(ctx)
		}
	}
	r := p.open[g]
	if r == nil {
		r = newRollout(g)
		p.open[g] = r
	}
	if u.cleared(r) {
		p.queue = append(p.queue, r.admit(p.prepare(ctx, u, r))...)
	}
	if u.fan != nil && slices.ContainsFunc(u.fan.children, func(c *unit) bool { return c.wave > u.wave }) {
		p.flush(ctx)
		p.queue = r.admit(prepareChildren(ctx, u, u.wave+1, r))
	}
	if p.reloadsAfter(u) {
		p.finish(ctx, g)
	}
}

// reloadsAfter reports whether u is the last of a group that has a command to run.
func (p *pass) reloadsAfter(u *unit) bool {
	g := p.groups[u.group]
	return u == g.units[len(g.units)-1] && (g.reloads() || g.verifies())
}

func (p *pass) prepare(ctx context.Context, u *unit, r *rollout) []*change {
	var err error
	if u.rank >= p.fresh && !p.cached {
		// What comes after the next reload will have to be read again anyway.
		end := u.rank + 1
		for end < len(p.units) && !p.reloadsAfter(p.units[end-1]) {
			end++
		}
		err, p.fresh = p.read(ctx, p.units[u.rank:end]), end
	}
	j := u.begin(time.Now())
	for _, reading := range j.readings {
		if err == nil && !reading.Loaded {
			err = reading.Err
		}
	}
	if err != nil {
		return []*change{{job: j, err: during(status.Read, fmt.Errorf("%s: %w", u.files(), err))}}
	}
	if p.ahead.has(u) {
		j.need = needRepair
		return []*change{j.prepareWith(ctx, r.checks, func(*member) error { return nil })}
	}
	if u.fan == nil {
		return []*change{j.prepare(ctx, r.checks)}
	}
	r.expand(j)
	return prepareChildren(ctx, u, u.wave, r)
}

func prepareChildren(ctx context.Context, u *unit, wave int, r *rollout) []*change {
	var jobs []job
	for _, child := range u.fan.children {
		if child.wave == wave && (wave == u.wave || child.cleared(r)) {
			jobs = append(jobs, child.begin(time.Now()))
		}
	}
	changes := make([]*change, len(jobs))
	prepareAll(ctx, jobs, r.checks, func(i int, c *change) { changes[i] = c })
	return changes
}

// siftBeside verifies what other groups with g's verify_cmd have installed so far, so
// that g is neither blamed for their files nor reloaded with them.
func (p *pass) siftBeside(ctx context.Context, g *group) {
	if !g.verifies() {
		return
	}
	for other, r := range p.open {
		if other != g && other.policy.verifyCmd == g.policy.verifyCmd {
			r.sift(ctx)
		}
	}
}

// finish verifies and reloads what g has installed so far.
func (p *pass) finish(ctx context.Context, g *group) {
	r := p.open[g]
	if r == nil || ctx.Err() != nil {
		return
	}
	p.flush(ctx)
	p.siftBeside(ctx, g)
	delete(p.open, g)
	before := g.pacer.lastReload
	r.finish(ctx)
	g.publish()
	if !g.pacer.lastReload.Equal(before) {
		p.fresh = 0 // the command may have written to the store
	}
}

// end finishes the groups that have no commands, and retries the reloads that failed.
// The retries come last and run side by side, so that they hold up no other resource.
func (p *pass) end(ctx context.Context) {
	groups := make([]*group, 0, len(p.groups))
	for _, g := range p.groups {
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b *group) int { return a.units[0].rank - b.units[0].rank })
	for _, g := range groups {
		p.finish(ctx, g)
	}
	for _, c := range p.queue {
		c.discard()
	}
	for _, r := range p.open {
		r.abandon()
	}
	var paying sync.WaitGroup
	for _, g := range groups {
		if g.debt.due() {
			paying.Go(func() { g.payInFull(ctx) })
		}
	}
	paying.Wait()
}

// payInFull retries the reload until it works or its retries are spent.
func (g *group) payInFull(ctx context.Context) {
	for g.debt.due() && ctx.Err() == nil {
		select {
		case <-time.After(time.Until(g.pacer.allowed(g.debt.dueAt))):
			g.debt.pay(false)
			g.publish()
		case <-ctx.Done():
		}
	}
}

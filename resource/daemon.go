package resource

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
)

// pollTurn is how long a polling pass waits for one group before it starts the next.
const pollTurn = time.Second

// daemon is the state of Run.
type daemon struct {
	*Runner
	env      *env
	sources  sources // of the last load
	stopFeed func()
	groups   []*running // in the plan's order
	retired  []*running // stopped, but perhaps still in a command
	all      sync.WaitGroup
}

type running struct {
	*group
	signature string
	stop      context.CancelFunc
	done      chan struct{}
}

// Run applies the resources until ctx ends, then lets running commands finish. A failure
// is logged and tried again; none ends the run.
func (r *Runner) Run(ctx context.Context) {
	r.obeyWaiting()
	e, end := r.newEnv(ctx, false)
	defer end()
	d := &daemon{Runner: r, env: e}
	defer func() { d.env.cache.close() }()
	defer d.all.Wait()
	defer r.pulse.start()()
	d.replan(ctx, true)
	d.startFeed(ctx)

	// next is what the groups are asked after the next whole read. Loaded says that it follows a load.
	next, loaded := needNothing, true
	var impatient, idle <-chan time.Time
	for {
		// With no resources there is no store whose interval would bring the next load.
		if len(d.groups) > 0 {
			idle = nil
		} else if idle == nil {
			idle = time.After(backends.IntervalOrDefault(d.env.Interval))
		}
		select {
		case <-ctx.Done():
			return
		case <-r.pulse.probes:
		case <-r.feed.Failed():
			if !d.env.Watch {
				d.ask(ctx, needNothing, false) // those that have no keys yet may have cached ones
			}
		case <-idle:
			idle, loaded = nil, d.replan(ctx, false)
		case <-impatient:
			r.feed.Resync()
		case <-r.orders.waiting:
			if d.obey(ctx, r.takeOrder()) {
				next, loaded = needNothing, true
			}
		case <-r.feed.Synced():
			if !loaded && d.replan(ctx, false) {
				r.feed.Resync()
				loaded = true
				continue
			}
			d.ask(ctx, next, false)
			if next, loaded = needRender, false; d.env.Watch {
				next = needRepair
			}
			if d.env.waiting() && !r.Status().Started && slices.ContainsFunc(r.feed.Health(), func(h backends.Health) bool { return h.Polled }) {
				impatient = time.After(waitPoll)
			}
		}
	}
}

func (d *daemon) startFeed(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	e, ended := d.env, make(chan struct{})
	d.all.Go(func() {
		defer close(ended)
		d.feed.Run(ctx, e.Watch, e.Interval)
	})
	d.stopFeed = func() {
		cancel()
		<-ended
	}
}

// obey carries out an order, and reports whether the store is read anew for it.
func (d *daemon) obey(ctx context.Context, o order) (resynced bool) {
	if o.opts != nil {
		d.stopFeed()
		d.env = d.env.successor(*o.opts)
	}
	started := d.replan(ctx, o.opts != nil || o.retrial)
	switch {
	case o.opts != nil:
		d.startFeed(ctx)
	case started || o.retrial:
		d.feed.Resync()
	}
	close(o.done)
	// Without waiting for the store, which may be down.
	d.ask(ctx, needRepair, o.retrial)
	return o.opts != nil || started || o.retrial
}

// ask gives every group work. When polling, they take turns in file-name order, as
// in the original confd, but one that is slow does not hold up the rest.
func (d *daemon) ask(ctx context.Context, n need, retrial bool) {
	for _, g := range d.groups {
		stuck := g.working.Load()
		done := g.ask(request{need: n, retrial: retrial, sources: d.sources})
		if d.env.Watch || stuck {
			continue
		}
		select {
		case <-done:
		case <-time.After(pollTurn):
		case <-ctx.Done():
		}
		select {
		case <-d.pulse.probes:
		default:
		}
	}
}

// replan loads the confdir and replaces the groups that have changed. It reports whether it
// started any. Unless forced, it drops what it has read if that may be half of an edit.
func (d *daemon) replan(ctx context.Context, force bool) (started bool) {
	var faults problems
	found := loadSpecs(&d.env.Options, d.specs, &faults)
	sources := d.env.readSources(slices.Concat(found, d.specs))
	if !force && d.env.Settled != nil && !d.env.Settled() {
		return false
	}
	p, _ := d.load(d.env, found, faults)
	d.sources = sources
	old := map[string]*running{}
	for _, g := range d.groups {
		old[g.signature] = g
	}
	d.groups = nil
	var fresh []*running
	for _, plan := range p.groups {
		signature := fmt.Sprintf("%p %s", d.env, plan.signature())
		g := old[signature]
		delete(old, signature)
		if g == nil {
			g = &running{group: newGroup(plan, d.env), signature: signature, done: make(chan struct{})}
			g.sources = sources
			g.subscribe(d.feed)
			fresh = append(fresh, g)
		}
		d.groups = append(d.groups, g)
	}
	for _, g := range old {
		g.stop()
		d.retired = append(d.retired, g)
	}
	d.start(ctx, fresh)
	d.feed.Prune()
	return len(fresh) > 0
}

// start runs each group once the retired ones that share its reload or a file have ended.
func (d *daemon) start(ctx context.Context, groups []*running) {
	holders := map[string][]*running{}
	retired := d.retired
	d.retired = nil
	for _, g := range retired {
		select {
		case <-g.done:
		default:
			d.retired = append(d.retired, g)
			for _, claim := range g.claims() {
				holders[claim] = append(holders[claim], g)
			}
		}
	}
	for _, g := range groups {
		ctx, stop := context.WithCancel(ctx)
		g.stop = stop
		d.all.Go(func() {
			defer close(g.done)
			defer stop()
			for _, claim := range g.claims() {
				for _, earlier := range holders[claim] {
					<-earlier.done
				}
			}
			d.heirs.adopt(g.units)
			g.run(ctx, g.env.Watch)
			d.heirs.leave(g.units)
		})
	}
}

// claims lists what only one group may use at a time.
func (g *groupPlan) claims() []string {
	claims := []string{g.key}
	for _, st := range g.steps {
		for _, s := range st.specs {
			claims = append(claims, s.destPath)
		}
	}
	return claims
}

package resource

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/schedule"
)

// daemon is the state of Run: it turns keys, orders and the time into events.
type daemon struct {
	*engine
	intake   intake
	stopFeed func()
	tick     <-chan time.Time
	// renewal receives when a certificate may be due.
	renewal <-chan time.Time
	// reading is set while a polling pass waits for the stores, and receives when it has waited long enough.
	reading <-chan time.Time
	// first says that the pass follows a load, and so is no tick.
	first bool

	agents  []*agent
	running sync.WaitGroup
	// repin says that an agent has news for its resources.
	repin chan struct{}
}

// Run applies the resources until ctx ends, then lets running commands finish. A failure
// is logged and tried again; none ends the run.
func (r *Runner) Run(ctx context.Context) {
	e, end := r.start(ctx, false, false)
	defer end()
	defer r.pulse.start()()
	for _, w := range r.loaded.workers {
		clear(w.sourced)
		clear(w.readings)
	}
	d := &daemon{engine: e, repin: make(chan struct{}, 1)}
	d.replan(ctx, true)
	defer func() { d.intake.subscription.Close() }()
	defer d.running.Wait()
	d.startFeed(ctx)
	defer func() { d.stopFeed() }()

	impatient := time.After(waitPoll)
	for {
		changed := d.intake.subscription.Changed()
		if d.reading != nil {
			changed = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-r.pulse.probes:
			d.dispatch()
		case <-r.orders.waiting:
			d.obey(ctx, r.takeOrder())
		case <-changed:
			d.dispatch(d.take(false)...)
		case <-d.certificates.News():
			d.renew()
		case <-d.renewal:
			d.renew()
		case <-d.repin:
			d.dispatch(d.filter(nil, false)...)
		case <-d.tick:
			d.setTick()
			if d.opts.Watch {
				d.replan(ctx, false, schedule.Tick{})
			} else {
				d.read()
				d.feed.Resync()
			}
		case <-r.feed.Synced():
			d.poll(ctx)
		case <-d.reading:
			d.poll(ctx)
		case <-impatient:
			if impatient = nil; d.waiting() && !r.Status().Started {
				if impatient = time.After(waitPoll); slices.ContainsFunc(r.feed.Health(), func(h backends.Health) bool { return h.Polled }) {
					r.feed.Resync()
				}
			}
		}
	}
}

// renew wakes, in one event, all steps whose certificates have changed, so that those of a group share a reload.
func (d *daemon) renew() {
	outdated, again := d.certificates.Update()
	if d.renewal = nil; again > 0 {
		d.renewal = time.After(again)
	}
	if len(outdated) == 0 {
		return
	}
	var events []schedule.Event
	for _, w := range d.loaded.workers {
		if keys := w.keys(); keys.Input != nil && slices.Contains(outdated, &w.Uses) {
			keys.Changed = true // without Since, which is for new keys and has each failure logged anew
			events = append(events, keys)
		}
	}
	d.dispatch(events...)
}

// setTick varies the interval, so that a fleet which was started together drifts apart.
func (d *daemon) setTick() {
	interval := backends.IntervalOrDefault(d.opts.Interval)
	d.tick = time.After(interval - rand.N(interval/10+1))
}

// read holds the keys back until all stores have answered, so that a polling pass has them in one event.
func (d *daemon) read() {
	if d.reading == nil {
		d.reading = time.After(schedule.Patience)
	}
}

func (d *daemon) poll(ctx context.Context) {
	switch waited := d.reading != nil; {
	case !waited:
	case d.first:
		d.reading, d.first = nil, false
		d.dispatch(d.take(false)...)
	default:
		d.reading = nil
		d.replan(ctx, false, schedule.Tick{Force: true})
	}
}

func (d *daemon) startFeed(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	watch, interval, ended := d.opts.Watch, backends.IntervalOrDefault(d.opts.Interval), make(chan struct{})
	if d.setTick(); !watch {
		interval *= 2 // the tick has every store read before that
		d.first = true
		d.read()
	}
	go func() {
		defer close(ended)
		d.feed.Run(ctx, watch, interval)
	}()
	d.stopFeed = func() {
		cancel()
		<-ended
	}
}

// obey carries out an order without waiting for the store, which may be down.
func (d *daemon) obey(ctx context.Context, o order) {
	defer close(o.done)
	events := []schedule.Event{schedule.Tick{}}
	if o.retrial {
		events = append(events, schedule.Retry{})
		for _, w := range d.loaded.workers {
			w.Forgive()
		}
	}
	if o.opts == nil {
		if d.replan(ctx, o.retrial, events...); o.retrial {
			d.feed.Resync()
		}
		return
	}
	d.stopFeed()
	d.configure()
	d.replan(ctx, true, events...)
	d.startFeed(ctx)
}

// replan loads the confdir, and dispatches it with the keys as they are and with more.
func (d *daemon) replan(ctx context.Context, force bool, more ...schedule.Event) {
	var events []schedule.Event
	planned := d.load(force)
	if planned != nil {
		d.subscribe(&d.intake)
		events = append(d.replaceAgents(ctx, planned.Plan.Rollouts()), *planned)
	}
	keys := d.take(planned != nil)
	d.dispatchWith(func() []schedule.Event { return slices.Concat(events, []schedule.Event{d.pauses()}, keys, more) })
}

package resource

import (
	"context"
	"sync"
	"sync/atomic"
)

// Reload makes Run read the resources, their templates and the store again, and try again
// what has failed, was rejected or is owed. It does not block; the channel is closed once
// the resources have been read.
func (r *Runner) Reload() <-chan struct{} { return r.orders.place(func(o *order) { o.retrial = true }) }

// Refresh makes Run pick up edits of the resources and their templates. It does not block.
func (r *Runner) Refresh() { r.orders.place(func(*order) {}) }

// Configure replaces the options, in the present run or the next. It does not block.
func (r *Runner) Configure(opts Options) { r.orders.place(func(o *order) { o.opts = &opts }) }

// order is the calls of those three that no run has seen yet, folded.
type order struct {
	retrial bool
	opts    *Options // nil keeps the present ones
	done    chan struct{}
}

type orders struct {
	waiting chan struct{}
	mu      sync.Mutex
	next    order
}

func (o *orders) place(amend func(*order)) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.done == nil {
		o.next.done = make(chan struct{})
		o.waiting <- struct{}{}
	}
	amend(&o.next)
	return o.next.done
}

// takeOrder is called after each receive from waiting. It takes on the order's settings.
func (r *Runner) takeOrder() order {
	r.orders.mu.Lock()
	o := r.orders.next
	r.orders.next = order{}
	r.orders.mu.Unlock()
	if o.opts != nil {
		r.opts, r.specOpts = *o.opts, o.opts.spec()
	}
	return o
}

// obeyWaiting is for the start of a run, which reads everything anyway.
func (r *Runner) obeyWaiting() {
	select {
	case <-r.orders.waiting:
		close(r.takeOrder().done)
	default:
	}
}

// pulse lets Alive reach the loop of Run.
type pulse struct {
	probes chan struct{}
	ended  atomic.Pointer[chan struct{}]
}

func (p *pulse) start() (end func()) {
	ended := make(chan struct{})
	p.ended.Store(&ended)
	return func() { close(ended) }
}

// Alive returns an error if Run is under way and its loop does not answer before ctx
// ends. Neither a store that is down nor a command that hangs stops that loop.
func (r *Runner) Alive(ctx context.Context) error {
	ended := r.pulse.ended.Load()
	if ended == nil {
		return nil
	}
	select {
	case r.pulse.probes <- struct{}{}:
	case <-*ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

const (
	// parallelTargets bounds the files of one for_each that are prepared at once.
	parallelTargets = 2 * render.ParallelChecks
	// lockWait is how long a single run waits for another confd: the default limits of a verify and a reload.
	lockWait = 6 * time.Minute
)

// engine carries out the scheduler's actions for the length of one run. It decides nothing.
type engine struct {
	*Runner
	// unstarted says that no service runs yet.
	once, unstarted bool
	// ctx ends once the scheduler has stopped, and kill when commands have had their time after that.
	ctx, kill context.Context
	config    atomic.Pointer[config]
	syncer    stage.Syncer
	// tasks are those of the workers.
	tasks, transacting sync.WaitGroup
	idle               chan struct{}
	reloads            atomic.Int64

	// mu orders the steps of the scheduler, and guards the rest.
	mu                sync.Mutex
	timer, pauseTimer *time.Timer
	byName            map[string]*worker
	resources         []*spec.Resource
	groups            map[string]*plan.Group
	waves             map[string]render.Wave
	transactions      map[string]*transaction
	undone            map[string][]undone
	// deferred, unless nil, holds back output that is to come in the plan's order.
	deferred []output
}

// config is the options with what is made from them.
type config struct {
	Options
	env *render.Env
}

type transaction struct {
	orders    chan apply.Order
	interrupt context.CancelCauseFunc
}

type shutdownTimeout time.Duration

func (t shutdownTimeout) Error() string {
	return fmt.Sprintf("killed after the shutdown timeout of %s", time.Duration(t))
}
func (shutdownTimeout) Unwrap() error { return context.Canceled }

// start returns the engine of a run that stops with ctx, and a function that ends it.
func (r *Runner) start(ctx context.Context, once, unstarted bool) (*engine, func()) {
	r.obeyWaiting()
	e := &engine{
		Runner: r, once: once, unstarted: unstarted, idle: make(chan struct{}, 1),
		waves: map[string]render.Wave{}, transactions: map[string]*transaction{}, undone: map[string][]undone{},
	}
	e.timer = time.AfterFunc(time.Hour, func() { e.dispatch(schedule.Timer{}) })
	e.pauseTimer = time.AfterFunc(time.Hour, func() { r.inRun((*engine).dispatchPauses) })
	var stopWork, kill context.CancelCauseFunc
	e.ctx, stopWork = context.WithCancelCause(context.WithoutCancel(ctx))
	e.kill, kill = context.WithCancelCause(context.WithoutCancel(ctx))
	e.syncer.Warn = func(err error) { e.commands().Log.Warn(err.Error()) }
	e.certificates.Open()
	e.configure()
	e.dispatch(schedule.Start{Mode: e.mode(), WaitUntil: e.waitUntil(), Lenient: unstarted, Remember: r.keepsHistory})
	r.setRun(e)

	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	var reaper sync.WaitGroup
	reaper.Go(func() {
		<-ctx.Done()
		e.dispatch(schedule.Stop{})
		if errors.Is(context.Cause(ctx), ErrProgramEnded) {
			stopWork(ErrProgramEnded)
		}
		stopWork(nil)
		close(stopped)
		timeout := e.config.Load().ShutdownTimeout
		select {
		case <-time.After(timeout):
			kill(shutdownTimeout(timeout))
		case <-e.kill.Done():
		}
	})
	return e, func() {
		stop()
		<-stopped
		r.setRun(nil)
		e.awaitIdle()
		kill(nil)
		reaper.Wait()
		e.transacting.Wait()
		e.timer.Stop()
		e.pauseTimer.Stop()
		e.syncer.Wait()
		e.input.Cache.Close()
		e.certificates.Close()
	}
}

func (e *engine) commands() command.Runner { return e.config.Load().env.Commands }

// dispatch gives the scheduler events of one moment, and sets its actions going. None of them blocks.
func (e *engine) dispatch(events ...schedule.Event) {
	e.dispatchWith(func() []schedule.Event { return events })
}

// dispatchWith is dispatch for events that must be made under the lock.
func (e *engine) dispatchWith(made func() []schedule.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	events := made()
	e.stateMu.Lock()
	actions := e.state.Step(time.Now(), events...)
	wake, idle := e.state.Wake(), e.state.Idle()
	e.stateMu.Unlock()
	e.logChanges(actions)
	for _, a := range actions {
		if !e.doEnvironment(a) {
			e.do(a)
		}
	}
	if e.timer.Stop(); !wake.IsZero() {
		e.timer.Reset(time.Until(wake))
	}
	if idle {
		signal(e.idle)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// awaitIdle returns when the scheduler has nothing left to do or to wait for.
func (e *engine) awaitIdle() {
	for {
		e.mu.Lock()
		e.stateMu.Lock()
		idle := e.state.Idle()
		e.stateMu.Unlock()
		e.mu.Unlock()
		if idle {
			e.tasks.Wait()
			return
		}
		<-e.idle
	}
}

func (e *engine) do(action schedule.Action) {
	switch a := action.(type) {
	case schedule.List:
		w := a.Renderer.(*worker)
		if a.Restore != nil {
			e.listGiven(w, *a.Restore)
			return
		}
		w.enqueue(&e.tasks, func() {
			listed := w.List(a)
			listed.Renderer = w
			e.dispatch(listed)
		})
	case schedule.Render:
		e.render(a)
	case schedule.Settle:
		w, c := a.Renderer.(*worker), a.Change.(*render.Change)
		e.keepUndone(w, c, a.Outcome)
		w.enqueue(&e.tasks, func() { w.Settle(c, a.Outcome) })
	case schedule.Conclude:
		w := a.Renderer.(*worker)
		w.enqueue(&e.tasks, w.Conclude)
	case schedule.Interrupt:
		if a.Renderer != nil {
			a.Renderer.(*worker).interrupt()
		} else {
			e.transactions[a.Group].interrupt(command.ErrInterrupted)
		}
	case schedule.Order:
		if tx := e.transactions[a.Group]; tx != nil {
			tx.orders <- a.Order
		} else {
			e.transact(a)
		}
	case schedule.Ended:
		delete(e.transactions, a.Group)
		delete(e.waves, a.Group)
		e.preview(a.Group)
	case schedule.Restored:
		e.restored(a)
	case schedule.Remember:
		e.remember(a)
	case schedule.Note:
		e.show(a.Rank, func() { e.log(a) })
	}
}

func (e *engine) render(a schedule.Render) {
	w := a.Renderer.(*worker)
	ctx, wave := w.context(e.ctx), e.waves[a.Group].At(a.Wave)
	e.waves[a.Group] = wave
	// By way of the queue, so that the outcomes before it have been settled.
	w.enqueue(&e.tasks, func() {
		e.tasks.Go(func() {
			var running errgroup.Group
			running.SetLimit(parallelTargets)
			for _, request := range a.Requests {
				running.Go(func() error {
					rendered := w.Render(ctx, request, wave, func() { e.dispatch(schedule.Checking{Renderer: w, Target: request.Target}) })
					rendered.Renderer = w
					e.dispatch(rendered)
					return nil
				})
			}
			_ = running.Wait()
		})
	})
}

// transact opens a transaction with its first order.
func (e *engine) transact(a schedule.Order) {
	ctx, interrupt := context.WithCancelCause(e.ctx)
	tx := &transaction{make(chan apply.Order, 1), interrupt}
	e.transactions[a.Group] = tx
	machine := &apply.Machine{Policy: a.Policy, Commands: e.commands().With("group", a.Name), Program: e.config.Load().Program, Syncer: &e.syncer, Record: record, Dests: e.dests}
	g := cmp.Or(e.groups[a.Group], &plan.Group{}) // it may have left the plan
	machine.GroupDests = func() (dests []string) {
		for _, st := range g.Steps {
			dests = append(dests, e.destsOf(st.Resources)...)
		}
		return dests
	}
	machine.Running = func(step status.Step) {
		if e.dispatch(schedule.Running{Group: a.Group, Step: step}); step == status.Reload {
			e.reloads.Add(1)
		}
	}
	machine.Announced = func(changes []*apply.Change) { e.dispatch(schedule.Announced{Group: a.Group, Changes: changes}) }
	if e.once {
		machine.LockWait = lockWait
	}
	e.transacting.Go(func() {
		defer interrupt(nil)
		report := apply.Run(ctx, apply.Transaction{Host: e.environment.Host(machine), Policy: a.Policy, Thorough: e.once}, a.Order, func(report apply.Report) apply.Order {
			e.dispatch(schedule.Reported{Group: a.Group, Report: report})
			return <-tx.orders
		})
		e.files.Tidy(machine.Close())
		e.dispatch(schedule.Reported{Group: a.Group, Report: report})
	})
}

func record(changes []*apply.Change) []error {
	staged := make([]*render.Change, len(changes))
	for i, c := range changes {
		staged[i] = c.Staged.(*render.Change)
	}
	return render.Record(staged)
}

package resource

import (
	"context"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
)

// worker is the goroutine of one resource or bundle, which runs while it has tasks. It lasts as long as its files do.
type worker struct {
	*render.Renderer
	// environment says that its step is the program's environment, which has no use for the Renderer.
	environment bool

	// These belong to the goroutine of the run.
	step  *plan.Step
	setup render.Setup
	// sourced has what the store or the cache gives each resource, and readings what a rollout lets it see of that.
	sourced, readings []backends.Reading

	// These are guarded by the engine's lock.
	group  string
	rank   int
	ctx    context.Context
	cancel context.CancelCauseFunc

	// rollback is the one that it is at. It belongs to its tasks.
	rollback *rollbackCall

	mu    sync.Mutex
	queue []func()
}

// enqueue has task run after those before it.
func (w *worker) enqueue(running *sync.WaitGroup, task func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue = append(w.queue, task); len(w.queue) > 1 {
		return
	}
	running.Go(func() {
		for ; task != nil; task = w.next() {
			task()
		}
	})
}

// next drops the task that has run, and returns the one after it, or nil.
func (w *worker) next() func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue = w.queue[1:]; len(w.queue) == 0 {
		w.queue = nil
		return nil
	}
	return w.queue[0]
}

// context returns that of its renders until the next interrupt.
func (w *worker) context(parent context.Context) context.Context {
	if w.ctx == nil || w.ctx.Err() != nil {
		w.ctx, w.cancel = context.WithCancelCause(parent)
	}
	return w.ctx
}

func (w *worker) interrupt() {
	if w.cancel != nil {
		w.cancel(command.ErrInterrupted)
	}
}

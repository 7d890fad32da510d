package resource

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/internal/stage"
)

// env is what the groups of one run share.
type env struct {
	Options
	once bool
	// unstarted says that no service runs yet.
	unstarted bool
	// waitUntil is when Wait is over.
	waitUntil time.Time
	ledger    *ledger
	claims    *claims
	partials  *sync.Map
	cache     *cache
	wipes     *wipes
	secrets   *secrets
	// stopping reports whether the run's context has ended.
	stopping func() bool
	// commands outlives the run's context by the shutdown timeout.
	commands context.Context
	// patience is the newest ShutdownTimeout.
	patience *atomic.Int64
	shell    func(context.Context, shell.Command) (shell.Output, error)
	board    *board
	syncer   *stage.Syncer
	verifies *sync.Map // of a lock for each verify_cmd
}

// newEnv returns the env of a run that ends with ctx, and a function to call when it has.
func (r *Runner) newEnv(ctx context.Context, once bool) (*env, func()) {
	commands, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	e := &env{Options: r.opts, once: once, commands: commands, shell: r.shell, board: newBoard(),
		claims: &r.claims, wipes: &r.wipes, secrets: r.secrets, partials: &r.partials, ledger: r.ledger, verifies: new(sync.Map), patience: new(atomic.Int64)}
	e.patience.Store(int64(e.ShutdownTimeout))
	e.waitUntil = r.began().Add(e.Wait)
	e.cache = openCache(e)
	e.stopping = func() bool { return ctx.Err() != nil }
	e.syncer = &stage.Syncer{Warn: e.warn}
	var reaper sync.WaitGroup
	reaper.Go(func() {
		select {
		case <-ctx.Done():
		case <-commands.Done():
		}
		timeout := time.Duration(e.patience.Load())
		select {
		case <-time.After(timeout):
			kill(fmt.Errorf("ended after the shutdown timeout of %s", timeout))
		case <-commands.Done():
		}
	})
	return e, func() {
		kill(nil)
		reaper.Wait()
		e.syncer.Wait()
	}
}

// successor returns the env for the groups that start under new settings. The earlier groups keep e.
func (e *env) successor(opts Options) *env {
	e.cache.close()
	next := *e
	next.Options = opts
	next.patience.Store(int64(opts.ShutdownTimeout))
	next.cache = openCache(&next)
	return &next
}

// receive returns a reading of s as s is to take it.
func (e *env) receive(s *spec, r backends.Reading) backends.Reading {
	if !r.Loaded {
		return r
	}
	e.secrets.read(s.name, cmp.Or(e.Prefix, s.scope.Prefix), r)
	return e.wipes.check(s, r, e.cache)
}

func (e *env) warn(err error) { e.Log.Warn(err.Error()) }

// waiting reports whether Wait has yet to pass.
func (e *env) waiting() bool { return time.Now().Before(e.waitUntil) }

// lockVerify keeps a group from verifying or reloading while another with the same
// verify_cmd has files on trial. A -onetime run sees to that by its order.
func (e *env) lockVerify(line string) (unlock func()) {
	if e.once {
		return func() {}
	}
	stored, _ := e.verifies.LoadOrStore(line, make(chan struct{}, 1))
	lock := stored.(chan struct{})
	lock <- struct{}{}
	return sync.OnceFunc(func() { <-lock })
}

// soon calls unlock when done is called, or after a while: a reload that hangs must
// not keep another group waiting.
func soon(unlock func()) (done func()) {
	timer := time.AfterFunc(patience, unlock)
	return func() {
		timer.Stop()
		unlock()
	}
}

// recoverFiles settles what a killed run left beside the dests that are new since the last load.
func (e *env) recoverFiles(specs, last []*spec) {
	if e.Noop {
		return
	}
	known := map[string]bool{"": true}
	for _, s := range last {
		known[s.destPath] = true
	}
	var dests []string
	for _, s := range specs {
		if !known[s.destPath] {
			dests = append(dests, e.dests(s)...)
		}
	}
	for _, dest := range stage.Recover(dests, e.warn) {
		e.Log.Warn(fmt.Sprintf("Restored %s: an earlier run was stopped before it could accept the new file", dest))
	}
}

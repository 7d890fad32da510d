package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/systemd"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/resource/status"
)

// daemon is a confd that keeps running. Its fields belong to the goroutine of serve.
type daemon struct {
	*app
	*engine
	program  *child.Program // nil without one
	edits    *edits
	listener *listener
	// fromFile says that the settings came from a config file that can be read again.
	fromFile bool
	// refused are the last settings that could not be used.
	refused *settings.Settings

	// What follows serves report, on any goroutine.
	configFault atomic.Value
	unstarted   atomic.Bool
}

// serve applies the resources until a signal, or the end of the program, stops it.
func (a *app) serve() (int, error) {
	// Caught from the start, since a SIGHUP that is not caught ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	d := &daemon{app: a, fromFile: isFile(a.ConfigFile)}
	var program resource.Program
	if a.Program != nil {
		d.program = child.New(a.Program, a.ShutdownTimeout, a.log)
		program = d.program
		d.unstarted.Store(true)
	}
	ctx, stop := stopOnSignal(a.log, d.relay)
	defer stop()
	d.edits = watchEdits(a.Settings, a.log)
	defer func() { d.edits.close() }()
	var err error
	d.engine, err = a.newEngine(ctx, resource.Options{Program: program, Settled: d.edits.settled}, func() *resource.State {
		state, locked := a.daemonState(ctx)
		d.listener = a.listen(state, locked)
		return state
	})
	if err == nil {
		defer d.close()
	}
	if d.listener != nil {
		defer d.listener.close()
	}
	if err != nil {
		return 0, err
	}
	d.configFault.Store("")
	d.listener.handOver(d)
	closeMonitor, err := d.monitor()
	if err != nil {
		return 0, err
	}
	defer closeMonitor()
	notifier := systemd.Start(d.report, d.runner.Alive, a.Wait, a.log)
	defer notifier.Close()

	if d.program == nil {
		d.follow(ctx, hangups, notifier, nil)
		return 0, nil
	}
	if err := d.prepare(ctx, hangups); err != nil {
		return 0, d.notStarted(err)
	}
	d.program.Env = d.runner.ProgramEnv
	if status, err := d.program.Start(); err != nil {
		return status, err
	}
	d.unstarted.Store(false)
	// Apart from follow, so that one timeout covers both and nothing there can delay it.
	defer context.AfterFunc(ctx, func() { d.program.Stop(stopSignal(ctx)) })()
	d.follow(ctx, hangups, notifier, d.program.Done())
	<-d.program.Done()
	d.log.Info(fmt.Sprintf("%s exited with status %d", d.Program[0], d.program.Status()))
	return d.program.Status(), nil
}

// relay passes a signal on to the program, and reports whether there is one.
func (d *daemon) relay(sig os.Signal) bool {
	if d.program == nil {
		return false
	}
	d.program.Forward(sig)
	return !d.unstarted.Load()
}

// prepare makes the first pass for the program. An edit, which may be what it waits for, begins it anew.
func (d *daemon) prepare(ctx context.Context, hangups <-chan os.Signal) error {
	for {
		pass, cancel := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- d.runner.Prepare(pass) }()
		select {
		case err := <-ended:
			cancel()
			return cmp.Or(err, context.Cause(ctx))
		case <-hangups:
			d.refused = nil
		case <-d.edits.changed:
		}
		cancel()
		<-ended
		d.reconfigure(ctx)
	}
}

// follow runs the runner, and answers signals and edits, until ctx or the program ends.
func (d *daemon) follow(ctx context.Context, hangups <-chan os.Signal, notifier *systemd.Notifier, ended <-chan struct{}) {
	ctx, cancel := context.WithCancelCause(ctx)
	var run sync.WaitGroup
	run.Go(func() { d.runner.Run(ctx) })
	run.Go(func() { // apart from the loop, which may be waiting for a reload
		select {
		case <-ended:
			cancel(resource.ErrProgramEnded)
		case <-ctx.Done():
		}
	})
	defer run.Wait()
	defer cancel(nil)
	defer notifier.Stopping()
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			d.log.Info("Captured SIGHUP: reading the settings, the resources and the store again")
			reloaded := notifier.Reloading()
			d.refused = nil
			d.edits.awaitRest(ctx)
			d.reconfigure(ctx)
			select {
			case <-d.runner.Reload():
			case <-ctx.Done():
			}
			reloaded()
		case <-d.edits.changed:
			d.log.Info("The confdir or the config file has changed, so it is read again")
			d.reconfigure(ctx)
			d.runner.Refresh()
		}
	}
}

func (d *daemon) report() status.Report {
	r := d.runner.Status()
	if fault := d.configFault.Load().(string); fault != "" {
		r.Problems = append(r.Problems, fault)
	}
	if d.unstarted.Load() {
		r.Ready, r.Started = false, false
	}
	return r
}

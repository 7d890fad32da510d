// Package child runs the program named after "--", signals processes, and is the init of a container.
package child

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	poll = 10 * time.Millisecond
	// handlerGuess is how long a program gets to set its handlers where that cannot be seen.
	handlerGuess = time.Second
	// handlerLimit is how long it gets where it can.
	handlerLimit = 5 * time.Second
	// killWait bounds the wait for killed processes, which may be stuck in the kernel.
	killWait = 2 * time.Second
)

// Program is a supervised program. Its methods may be called at the same time.
type Program struct {
	// Env returns the variables that a run gets beside confd's own. It may be replaced before Start.
	Env func() []string

	argv        []string
	name        string
	stopTimeout time.Duration
	log         *slog.Logger
	done        chan struct{}

	mu       sync.Mutex
	began    bool
	stopping bool
	running  *process    // nil before the start, between two runs, and at the end
	deadline time.Time   // when the present run is killed; zero until it is asked to end
	killer   *time.Timer // fires at deadline
	restart  *restart    // the one under way
	status   int
}

// restart is shared by all who ask before the new run starts, since it reads all their files.
type restart struct {
	done chan struct{}
	err  error
}

// New prepares a program. One that is asked to end is killed after stopTimeout.
func New(argv []string, stopTimeout time.Duration, log *slog.Logger) *Program {
	return &Program{Env: func() []string { return nil }, argv: argv, name: programName(argv), stopTimeout: stopTimeout, log: log, done: make(chan struct{})}
}

// Start starts the program, or fails as Exec does.
func (p *Program) Start() (status int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return 0, fmt.Errorf("did not start %s: confd is stopping", p.name)
	}
	if p.began {
		return cannotRun, fmt.Errorf("%s was already started", p.name)
	}
	p.began = true
	err = p.launch()
	return p.status, err
}

// launch begins a run, or else ends the program. The caller holds mu.
func (p *Program) launch() error {
	var proc *process
	var err error
	started := make(chan struct{})
	go func() {
		// The parent-death signal comes when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		proc, p.status, err = start(p.argv, p.Env())
		close(started)
		if err == nil {
			p.ended(proc, proc.wait())
		}
	}()
	<-started
	if err != nil {
		close(p.done)
		return err
	}
	p.running, p.deadline = proc, time.Time{}
	p.log.Info(fmt.Sprintf("Started %s as process %d", p.name, proc.pid))
	return nil
}

// ended follows a run with the next one, or with the program's end.
func (p *Program) ended(proc *process, status int) {
	p.mu.Lock()
	p.running, p.status = nil, status
	deadline := p.deadline
	if p.killer != nil {
		p.killer.Stop()
	}
	if !deadline.IsZero() {
		p.mu.Unlock()
		proc.endLeftovers(deadline)
		p.mu.Lock()
	}
	defer p.mu.Unlock()

	err := p.notRunning()
	if p.restart != nil && !p.stopping {
		err = p.launch()
	} else {
		close(p.done)
	}
	if p.restart != nil {
		p.restart.err = err
		close(p.restart.done)
		p.restart = nil
	}
}

func (p *Program) notRunning() error {
	if p.stopping {
		return fmt.Errorf("%s is being stopped", p.name)
	}
	return fmt.Errorf("%s is not running", p.name)
}

// end asks the present run to end, and kills it if it does not. The caller holds mu.
func (p *Program) end(sig os.Signal) {
	proc := p.running
	proc.askToEnd(sig)
	if !p.deadline.IsZero() {
		return
	}
	p.deadline = time.Now().Add(p.stopTimeout)
	p.killer = time.AfterFunc(p.stopTimeout, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.running == proc {
			proc.kill()
			p.log.Warn(fmt.Sprintf("Killed %s, which was still running %s after %s; -shutdown-timeout sets that time",
				p.name, p.stopTimeout, SignalName(sig)))
		}
	})
}

// Forward sends sig to the program's process at once, if there is one.
func (p *Program) Forward(sig os.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		return
	}
	if err := p.send(sig); err != nil {
		p.log.Warn(fmt.Sprintf("Cannot forward a signal to the program: %v", err))
	}
}

func (p *Program) send(sig os.Signal) error {
	if err := p.running.signal(sig); err != nil {
		return fmt.Errorf("cannot send %s to %s: %w", SignalName(sig), p.name, err)
	}
	return nil
}

// Signal sends a reload signal. A program that has only just started would die of
// it, so it waits for the handler, and for the end of a restart.
func (p *Program) Signal(ctx context.Context, sig os.Signal) error {
	for ctx.Err() == nil {
		if over, err := p.trySignal(sig); over {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(poll):
		}
	}
	return context.Cause(ctx)
}

func (p *Program) trySignal(sig os.Signal) (over bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.restart != nil && !p.stopping:
		return false, nil
	case p.running == nil:
		return true, p.notRunning()
	}
	age := time.Since(p.running.began)
	if age < handlerLimit {
		if ready, known := handles(p.running.pid, sig); known && !ready || !known && age < handlerGuess {
			return false, nil
		}
	}
	return true, p.send(sig)
}

// Restart ends the program and starts it again. If that fails, the program has ended.
// The end of ctx ends only the wait, since half a restart would leave nothing running.
func (p *Program) Restart(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r, err := p.beginRestart()
	if err != nil {
		return err
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Program) beginRestart() (*restart, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping || p.restart == nil && p.running == nil {
		return nil, p.notRunning()
	}
	if p.restart == nil {
		p.restart = &restart{done: make(chan struct{})}
		p.end(syscall.SIGTERM)
	}
	return p.restart, nil
}

// Stop sends sig, and returns when the program and its process group have gone.
func (p *Program) Stop(sig os.Signal) {
	p.mu.Lock()
	if !p.began && !p.stopping {
		close(p.done)
	}
	p.stopping = true
	if p.running != nil {
		p.end(sig)
	}
	p.mu.Unlock()
	<-p.done
}

// Done is closed when the program has ended and will not start again.
func (p *Program) Done() <-chan struct{} { return p.done }

// Status is the exit status once Done is closed: 128+n if signal n ended the program.
func (p *Program) Status() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

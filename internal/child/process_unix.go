//go:build unix

package child

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/confd/confd/internal/shell"
)

// Exec replaces confd with the program. It returns only if that fails, with 127
// for a program that is missing and 126 for one that cannot be run.
func Exec(argv []string, variables ...string) (status int, err error) {
	path, err := lookUp(argv)
	if err != nil {
		return notFound, err
	}
	catchIgnored()
	err = syscall.Exec(path, argv, append(os.Environ(), variables...))
	return cannotRun, failure(argv, whyNotRun(path, err))
}

// catchIgnored has confd catch and drop the signals that it ignores, because a program
// inherits only the ignoring. Those that nohup or a shell has it ignore are meant to pass on.
func catchIgnored() {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if signal.Ignored(sig) && sig != syscall.SIGHUP && sig != syscall.SIGINT && !stopsJob(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// process is one run of a program. It leads a process group, so that its children
// can be ended with it and no key of the terminal reaches both it and confd.
type process struct {
	pid   int
	began time.Time
}

func start(argv, variables []string) (*process, int, error) {
	path, err := lookUp(argv)
	if err != nil {
		return nil, notFound, err
	}
	catchIgnored()
	proc, err := spawn(path, argv, append(shell.Environ(), variables...))
	if err != nil {
		return nil, cannotRun, failure(argv, whyNotRun(path, err))
	}
	return proc, 0, nil
}

func spawn(path string, argv, env []string) (*process, error) {
	sys := &syscall.SysProcAttr{Setpgid: true, Foreground: foreground(syscall.Stdin) == syscall.Getpgrp()}
	endWithParent(sys)
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: sys})
	if err != nil {
		if sys.Foreground {
			takeTerminal(syscall.Stdin)
		}
		return nil, err
	}
	return &process{pid: pid, began: time.Now()}, nil
}

func (p *process) wait() int {
	for {
		var state syscall.WaitStatus
		_, err := syscall.Wait4(p.pid, &state, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 1 // it has gone, and its status with it
		case state.Exited() || state.Signaled():
			p.reclaimTerminal()
			return exitStatus(state)
		case stopsJob(state.StopSignal()):
			p.followStop(state.StopSignal())
		}
	}
}

func exitStatus(state syscall.WaitStatus) int {
	if state.Signaled() {
		return 128 + int(state.Signal())
	}
	return state.ExitStatus()
}

func (p *process) signal(sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return syscall.EINVAL
	}
	return syscall.Kill(p.pid, number)
}

// signalGroup fails only if the group has gone, or confd can do nothing about it.
func (p *process) signalGroup(sig syscall.Signal) { _ = syscall.Kill(-p.pid, sig) }

func (p *process) askToEnd(sig os.Signal) {
	_ = p.signal(sig)              // the kill follows if this fails
	p.signalGroup(syscall.SIGCONT) // a stopped process acts on no signal
}

func (p *process) kill() {
	_ = p.signal(syscall.SIGKILL) // it may have left its group
	p.signalGroup(syscall.SIGKILL)
}

// endLeftovers ends what is left of the group, which may hold the port that the next run needs.
func (p *process) endLeftovers(deadline time.Time) {
	p.signalGroup(syscall.SIGTERM)
	if !p.groupEnds(deadline) {
		p.signalGroup(syscall.SIGKILL)
		p.groupEnds(time.Now().Add(killWait))
	}
}

func (p *process) groupEnds(deadline time.Time) bool {
	for pause := poll; syscall.Kill(-p.pid, 0) == nil && !onlyZombies(p.pid); pause = min(2*pause, 10*poll) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// shownLog is how much of the end of its output a failed test shows for each process.
const shownLog = 4 << 10

// Process is a running program. It and its children are killed when the test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a program.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return StartCmd(t, exec.Command(program, args...))
}

// StartCmd runs cmd, whose output it takes over.
func StartCmd(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, ownGroup()
	check(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the exit code.
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			text := p.Log()
			t.Logf("%s ended its output with:\n%s", filepath.Base(cmd.Path), text[max(0, len(text)-shownLog):])
		}
	})
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the process has written to stdout and stderr.
func (p *Process) Log() string {
	p.t.Helper()
	text, err := os.ReadFile(p.log)
	check(p.t, err)
	return string(text)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await is [Eventually], but fails at once if the process ends.
func (p *Process) Await(try func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.t.Helper()
		exited := p.Exited()
		err := try()
		if err != nil && exited {
			p.t.Fatalf("%s ended (%s): %v", filepath.Base(p.cmd.Path), p.cmd.ProcessState, err)
		}
		return err
	})
}

// Wait waits for the process to end and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %s", filepath.Base(p.cmd.Path), Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal signals the process, but not its children.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(sig))
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the process and its children without warning, unless it has ended.
func (p *Process) Kill() {
	if !p.Exited() {
		killGroup(p.cmd.Process)
		<-p.exited
	}
}

// Pause hangs the process with SIGSTOP. Its sockets stay open and silent.
func (p *Process) Pause() {
	p.t.Helper()
	check(p.t, pause(p.cmd.Process))
}

// Resume undoes Pause.
func (p *Process) Resume() {
	p.t.Helper()
	check(p.t, resume(p.cmd.Process))
}

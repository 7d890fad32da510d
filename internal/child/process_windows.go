package child

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"time"

	"github.com/confd/confd/internal/shell"
)

var errNoSignals = errors.New(`there are no signals on Windows; use reload_signal = "restart" or reload_cmd`)

// Exec runs the program and returns its status, since Windows cannot replace a process.
// A program that is missing gives 127, and one that cannot be run 126.
func Exec(argv []string, variables ...string) (status int, err error) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt) // the console gives Ctrl-C to the program too
	defer signal.Stop(interrupts)
	proc, status, err := startWith(argv, append(os.Environ(), variables...))
	if err != nil {
		return status, err
	}
	return proc.wait(), nil
}

// process is one run of a program.
type process struct {
	pid   int
	began time.Time
	cmd   *exec.Cmd
}

func start(argv, variables []string) (*process, int, error) {
	return startWith(argv, append(shell.Environ(), variables...))
}

func startWith(argv, env []string) (*process, int, error) {
	path, err := lookUp(argv)
	if err != nil {
		return nil, notFound, err
	}
	cmd := &exec.Cmd{Path: path, Args: argv, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := cmd.Start(); err != nil {
		return nil, cannotRun, failure(argv, whyNotRun(path, err))
	}
	return &process{pid: cmd.Process.Pid, began: time.Now(), cmd: cmd}, 0, nil
}

func (p *process) wait() int {
	_ = p.cmd.Wait() // the status says it all
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) signal(os.Signal) error { return errNoSignals }

// askToEnd leaves a program time to act on the Ctrl-C that it shares with confd.
// There is no other way to ask.
func (p *process) askToEnd(sig os.Signal) {
	if sig != os.Interrupt {
		p.kill()
	}
}

func (p *process) kill() {
	if exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.pid)).Run() != nil {
		_ = p.cmd.Process.Kill() // fails only if it has just gone
	}
}

// endLeftovers has nothing to do, since kill ends the whole tree.
func (p *process) endLeftovers(time.Time) {}

// SignalPIDFile always fails on Windows.
func SignalPIDFile(path string, sig os.Signal) error {
	return errors.New("cannot send " + SignalName(sig) + " to the process in " + path + ": " + errNoSignals.Error())
}

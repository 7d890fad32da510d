//go:build unix

package testserver

import (
	"os"
	"syscall"
)

func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // It may have just ended.
}

func pause(p *os.Process) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return awaitPause(p)
}

func resume(p *os.Process) error { return p.Signal(syscall.SIGCONT) }

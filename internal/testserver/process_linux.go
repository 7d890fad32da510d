package testserver

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownGroup also ends the process when a test binary panics or times out, which skips cleanups.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// awaitPause returns once every thread has stopped. Until then the process may still answer.
func awaitPause(p *os.Process) error {
	for {
		err := unix.Waitid(unix.P_PID, p.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

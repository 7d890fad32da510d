//go:build unix

package shell

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// command gives the shell a process group of its own: a time limit can then end all
// of it, and a Ctrl-C meant for confd ends none of it. Only the foreground group may
// read the terminal, though, so a command that Prompts, or has no limit, stays in it to ask for a password.
func command(c Command) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", c.Line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: c.Timeout > 0 && !c.Prompts || !inForeground()}
	return cmd
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

func endGroup(cmd *exec.Cmd) {
	if !cmd.SysProcAttr.Setpgid {
		_ = cmd.Process.Kill() // fails only if it has just gone
		return
	}
	group := -cmd.Process.Pid
	err := syscall.Kill(group, syscall.SIGTERM)
	for began := time.Now(); err == nil && time.Since(began) < termGrace; err = syscall.Kill(group, 0) {
		time.Sleep(10 * time.Millisecond)
	}
	if err == nil {
		_ = syscall.Kill(group, syscall.SIGKILL) // fails only if the group has just gone
	}
}

// release stops capturing from a pipe that a background child still holds. With no
// reader, the child's next write would kill it, so the pipe goes to a cat that
// lives as long as the child does, whatever becomes of confd.
func release(r *os.File, closed <-chan struct{}, out *Output) {
	_ = r.SetReadDeadline(time.Now()) // pipes always take deadlines
	<-closed
	if ended := readBuffered(r, out); ended {
		return
	}
	drain := exec.Command("/bin/sh", "-c", "cat <&3 >/dev/null 3<&- &")
	drain.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	drain.Dir = "/"
	drain.ExtraFiles = []*os.File{r}
	if raw, err := r.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), false) })
	}
	_ = drain.Run() // without it the child merely has no reader
}

// readBuffered takes what is already in the pipe, and reports whether it is closed.
func readBuffered(r *os.File, out *Output) (ended bool) {
	raw, err := r.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		buf := make([]byte, MaxOutput)
		n, err := syscall.Read(int(fd), buf)
		_, _ = out.Write(buf[:max(n, 0)])
		ended = n == 0 && err == nil
	})
	return ended
}

package shell

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// command passes the line as it is, because cmd does not read Go's quoting of arguments.
func command(c Command) *exec.Cmd {
	cmd := exec.Command("cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd /S /C "` + c.Line + `"`,
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return cmd
}

func endGroup(cmd *exec.Cmd) {
	if exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run() != nil {
		_ = cmd.Process.Kill() // fails only if it has just gone
	}
}

// release stops capturing from a pipe that a background child still holds.
// Windows does not kill a process for writing to a closed pipe.
func release(r *os.File, closed <-chan struct{}, _ *Output) {
	r.Close()
	<-closed
}

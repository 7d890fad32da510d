//go:build unix && !linux

package testserver

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func awaitPause(*os.Process) error { return nil }

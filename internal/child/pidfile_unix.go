//go:build unix

package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/confd/confd/internal/textfile"
)

const (
	// pidFileHead is how much of a pid file is read.
	pidFileHead = 4096
	shareHint   = "if the service is in another container, the two must share a PID namespace " +
		"(Compose: pid: service:NAME; Kubernetes: shareProcessNamespace)"
)

// SignalPIDFile sends sig to the process that the file names at this moment.
func SignalPIDFile(path string, sig os.Signal) error {
	pid, info, err := readPID(path)
	if err == nil {
		err = signalPID(pid, path, info, sig)
	}
	if err != nil {
		return fmt.Errorf("pid file %s %w", path, err)
	}
	return nil
}

func readPID(path string) (int, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return 0, nil, unreadable(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, nil, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return 0, nil, errors.New("is not a regular file; set pid_file to the file that the service writes")
	}
	data, err := io.ReadAll(io.LimitReader(f, pidFileHead))
	if err != nil {
		return 0, nil, unreadable(err)
	}
	pid, err := parsePID(data)
	return pid, info, err
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("does not exist; check that the service runs and writes its pid there")
	}
	return fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
}

// parsePID never quotes the file, which may be a secret one named by mistake.
func parsePID(data []byte) (int, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return 0, fmt.Errorf("cannot be read: %w", err)
	}
	line, _, whole := strings.Cut(strings.TrimLeft(string(text), " \t\r\n"), "\n")
	pid, err := strconv.ParseInt(strings.TrimSpace(line), 10, 32)
	switch {
	case !whole && len(data) == pidFileHead:
		return 0, fmt.Errorf("has a first line of more than %d bytes; set pid_file to the file that the service writes", pidFileHead)
	case line == "":
		return 0, errors.New("is empty; the service may be starting, or may have stopped")
	case errors.Is(err, strconv.ErrSyntax):
		return 0, errors.New("does not have a number as its first line; set pid_file to the file that the service writes")
	case err != nil || pid < 1:
		return 0, errors.New("holds a number that cannot be a pid; it must be from 1 to 2147483647")
	}
	return int(pid), nil
}

func signalPID(pid int, path string, info fs.FileInfo, sig os.Signal) error {
	if isConfd(pid) {
		return fmt.Errorf("names process %d, which is confd itself; %s", pid, shareHint)
	}
	// On Linux this holds on to the process, so the one that is checked is the one signalled.
	proc, err := os.FindProcess(pid)
	if err == nil {
		defer func() { _ = proc.Release() }()
		if err := checkProcess(pid, path, info); err != nil {
			return fmt.Errorf("names process %d, %w", pid, err)
		}
		err = proc.Signal(sig)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrProcessDone):
		return fmt.Errorf("names process %d, which does not exist; start the service, or %s", pid, shareHint)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("names process %d, which confd is not permitted to signal; run confd as its user or with CAP_KILL", pid)
	}
	return fmt.Errorf("names process %d, which could not be sent %s: %w", pid, SignalName(sig), err)
}

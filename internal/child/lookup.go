package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// The statuses that a shell gives.
const (
	cannotRun = 126
	notFound  = 127
)

// defaultPath is searched when PATH is not set.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// programName is argv[0], less what may be arguments or a variable's value: those can be secrets.
func programName(argv []string) string {
	if len(argv) == 0 {
		return `""`
	}
	name := strings.TrimLeft(argv[0], " \t\n")
	if i := strings.IndexAny(name, " \t\n="); i >= 0 {
		if _, err := os.Stat(argv[0]); err != nil {
			name = name[:i+1] + "..."
		}
	}
	return strconv.Quote(name)
}

func failure(argv []string, cause string) error {
	return fmt.Errorf("cannot run %s: %s", programName(argv), cause)
}

// lookUp finds the program as a shell does. If all that bears its name cannot be run,
// it returns the first of those, for the attempt to say why.
func lookUp(argv []string) (string, error) {
	if len(argv) == 0 || argv[0] == "" {
		return "", errors.New("the program's name is empty; name it after --")
	}
	name := argv[0]
	if path, err := exec.LookPath(name); err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	if filepath.Base(name) != name {
		if _, err := os.Stat(name); err == nil || errors.Is(err, fs.ErrPermission) {
			return name, nil
		}
		return "", failure(argv, whyMissing(name, "there is no such file"))
	}
	dirs, set := os.LookupEnv("PATH")
	if !set && runtime.GOOS != "windows" {
		dirs = defaultPath
	}
	for _, dir := range filepath.SplitList(dirs) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name), nil
		}
	}
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return "", failure(argv, "it is not on PATH; put ./ before it for the file in the working directory")
	}
	return "", failure(argv, whyMissing(name, fmt.Sprintf("it is not on PATH (%s); install it or give its full path", dirs)))
}

func whyMissing(name, otherwise string) string {
	switch i := strings.IndexAny(name, " \t\n="); {
	case i >= 0 && name[i] == '=':
		return "it looks like a variable assignment; put env before it"
	case i >= 0:
		return "no program has that name, which looks like a whole command line; pass each word as its own argument, or use sh -c"
	case strings.HasSuffix(name, "\r"):
		return "the name ends in a carriage return; save the script that starts confd with LF line endings"
	}
	return otherwise
}

// whyNotRun explains why the system refused the file at path.
func whyNotRun(path string, err error) string {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	info, statErr := os.Stat(path)
	switch {
	case statErr != nil:
		return err.Error()
	case info.IsDir():
		return "it is a directory"
	case runtime.GOOS == "windows":
		return err.Error()
	case !info.Mode().IsRegular():
		return "it is not a regular file"
	case info.Mode()&0o111 == 0:
		return fmt.Sprintf("it is not executable; run chmod +x %q", path)
	case errno == syscall.EACCES:
		return "permission denied; check its mode and its interpreter's, and that it is not on a noexec mount"
	case errno == syscall.ENOENT || errno == syscall.ENOEXEC:
		return whyNotLoaded(firstLine(path), errno)
	}
	return err.Error()
}

func whyNotLoaded(line string, errno syscall.Errno) string {
	rest, script := strings.CutPrefix(line, "#!")
	words := strings.Fields(rest)
	switch {
	case strings.HasPrefix(line, "\ufeff#!"):
		return "a byte-order mark hides its #! line; save it without one"
	case script && strings.HasSuffix(line, "\r"):
		return "its #! line ends in CRLF; save it with LF line endings"
	case script && len(words) > 0 && errno == syscall.ENOENT:
		return fmt.Sprintf("its interpreter %q is missing; install that or change the #! line", words[0])
	case script:
		return "its #! line names no program that can be run"
	case errno == syscall.ENOENT:
		return "its dynamic loader is missing; it may be built for another C library"
	case strings.HasPrefix(line, "\x7fELF") || strings.Contains(line, "\x00"):
		return "it is not a program for " + runtime.GOOS + "/" + runtime.GOARCH
	}
	return "it has no #! line; begin the script with one, such as #!/bin/sh"
}

func firstLine(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256)) // an error only makes the diagnosis vaguer
	line, _, _ := strings.Cut(string(head), "\n")
	return line
}

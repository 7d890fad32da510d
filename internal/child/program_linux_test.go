package child

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func run(t *testing.T, argv []string, stopTimeout time.Duration) *Program {
	t.Helper()
	p := New(argv, stopTimeout, slog.New(slog.DiscardHandler))
	_, err := p.Start()
	must(t, err)
	t.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	return p
}

func hasEnded(p *Program) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func wantStatus(t *testing.T, p *Program, want int) {
	t.Helper()
	await(t, "the program's end", func() bool { return hasEnded(p) })
	if got := p.Status(); got != want {
		t.Errorf("got status %d, want %d", got, want)
	}
}

func TestStatus(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "9")
	for text, want := range map[string]int{"exit 0": 0, "exit 7$NOTIFY_SOCKET": 7, "kill -USR1 $$": 138} {
		p := run(t, []string{"sh", "-c", text}, patience)
		wantStatus(t, p, want)
		wantError(t, p.Signal(t.Context(), syscall.SIGHUP), "not running")
		wantError(t, p.Restart(t.Context()), "not running")
		p.Forward(syscall.SIGHUP)
		p.Stop(syscall.SIGTERM)
		wantStatus(t, p, want)
	}
}

func TestProgramsThatCannotRun(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("PATH", dir)
	for name, text := range map[string]string{
		"bare": "echo\n", "crlf": "#!/bin/sh\r\n", "lost": "#!/no/sh secret\n", "bom": "\ufeff#!/bin/sh\n", "alien": "\x7fELF\x00",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	must(t, os.WriteFile(dir+"/plain", nil, 0o644))
	must(t, os.WriteFile("here", nil, 0o755))
	for status, cases := range map[int]map[string]string{
		127: {
			"": "empty", "nope": `"nope": it is not on PATH`, "./nope": "no such file", "here": "put ./", "nope\r": "carriage return",
			"app -p secret": "whole command line", "/bin/app -p=secret": "whole command line", "KEY=secret": "put env",
		},
		126: {
			"plain": "chmod +x", dir + "/plain": "chmod +x", dir: "it is a directory", "bare": "no #! line", "crlf": "CRLF",
			"lost": `interpreter "/no/sh"`, "bom": "byte-order mark", "alien": "not a program for linux",
		},
	} {
		for name, want := range cases {
			p := New([]string{name, "secret"}, patience, slog.New(slog.DiscardHandler))
			got, err := p.Start()
			wantError(t, err, want)
			wantStatus(t, p, status)
			cmd := confd(t, "exec", name, "secret")
			out, _ := cmd.Output()
			wantError(t, errors.New(string(out)), want)
			if got != status || cmd.ProcessState.ExitCode() != status {
				t.Errorf("%q: Start gave %d and Exec %v, want %d", name, got, cmd.ProcessState, status)
			}
		}
	}
}

func TestExecKeepsThePIDAndTheEnvironment(t *testing.T) {
	argv, out := script(t, `echo $$ $NOTIFY_SOCKET >$0; exit 3`)
	cmd := confd(t, "exec", argv...)
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET=kept", "PATH=/bin")
	pid := begin(t, cmd)
	awaitText(t, out, strconv.Itoa(pid)+" kept\n")
	wantError(t, cmd.Wait(), "exit status 3")
}

func TestNoSignalStaysIgnoredOrBlocked(t *testing.T) {
	for _, role := range []string{"exec", "supervise"} {
		if err := confd(t, role, "sh", "-c", "kill -PIPE $$").Run(); err == nil {
			t.Errorf("%s: the program outlived SIGPIPE", role)
		}
		out, err := confd(t, role, "grep", "SigBlk", "/proc/self/status").Output()
		if err != nil || string(out) != "SigBlk:\t0000000000000000\n" {
			t.Errorf("%s: got %q (%v)", role, out, err)
		}
	}
}

func TestSignalWaitsForTheHandler(t *testing.T) {
	argv, _ := script(t, `sleep 0.2; trap 'exit 5' HUP; `+idle)
	p := run(t, argv, patience)
	must(t, p.Signal(t.Context(), syscall.SIGHUP))
	wantStatus(t, p, 5)

	p = run(t, []string{"sleep", "600"}, patience)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, p.Signal(ctx, syscall.SIGUSR1), "deadline")
	p.running.began = time.Now().Add(-handlerLimit)
	must(t, p.Signal(t.Context(), syscall.SIGUSR1))
	wantStatus(t, p, 138)
}

func TestARuntimeThatCatchesEverythingProvesNothing(t *testing.T) {
	if _, known := handles(os.Getpid(), syscall.SIGHUP); known {
		t.Error("a Go program's handlers were trusted")
	}
}

func TestStopEndsTheWholeGroup(t *testing.T) {
	const deaf = `sh -c 'trap "" TERM; echo $$ >$0; exec sleep 600' $0 & wait`
	for _, c := range []struct {
		text    string
		timeout time.Duration
		status  int
	}{
		{`trap 'exit 4' TERM; sh -c 'echo $$ >$0; exec sleep 600' $0 & wait`, time.Hour, 4},
		{`trap '' TERM; ` + deaf, 100 * time.Millisecond, 137},
		{deaf, time.Second, 143},
	} {
		argv, out := script(t, c.text)
		p := run(t, argv, c.timeout)
		worker := awaitPID(t, out)
		p.Stop(syscall.SIGTERM)
		if !hasEnded(p) || alive(worker) || p.Status() != c.status {
			t.Errorf("%s: ended %v with %d, worker alive %v", c.text, hasEnded(p), p.Status(), alive(worker))
		}
	}
}

// gated is a program that, once asked to end, does so only when the file $0.go exists.
const gated = `trap 'echo term >>$0; until [ -e $0.go ]; do sleep 0.02; done; exit 6' TERM; sleep 600 & echo $! start >>$0; wait`

func TestRestartsAtOnceAreOne(t *testing.T) {
	argv, out := script(t, gated)
	p := run(t, argv, patience)
	worker := awaitPID(t, out)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, p.Restart(ctx), "deadline")
	first, err := p.beginRestart()
	must(t, err)
	if second, _ := p.beginRestart(); first != second {
		t.Error("a second restart began")
	}
	must(t, os.WriteFile(out+".go", nil, 0o600))
	<-first.done
	if first.err != nil || hasEnded(p) || alive(worker) {
		t.Errorf("got %v; ended %v, old worker alive %v", first.err, hasEnded(p), alive(worker))
	}
	await(t, "a second start", func() bool { return strings.Count(awaitText(t, out, "term"), "start") == 2 })
}

func TestManyRestartsAndSignals(t *testing.T) {
	p := run(t, []string{"sleep", "600"}, patience)
	errs := make(chan error)
	for range 20 {
		go func() {
			p.Forward(syscall.SIGWINCH)
			errs <- errors.Join(p.Restart(t.Context()), p.Restart(t.Context()))
		}()
	}
	for range 20 {
		must(t, <-errs)
	}
	p.Forward(syscall.SIGUSR1)
	wantStatus(t, p, 138)
}

func TestNoStartAfterStop(t *testing.T) {
	argv, out := script(t, gated)
	p := run(t, argv, patience)
	awaitPID(t, out)
	r, err := p.beginRestart()
	must(t, err)
	awaitText(t, out, "term")
	p.Stop(syscall.SIGKILL)
	<-r.done
	wantError(t, r.err, "being stopped")
	wantStatus(t, p, 137)

	p = New(argv, patience, slog.New(slog.DiscardHandler))
	p.Stop(syscall.SIGTERM)
	_, err = p.Start()
	wantError(t, err, "stopping")
}

func TestAFailedRestartEndsTheProgram(t *testing.T) {
	link := filepath.Join(t.TempDir(), "sh")
	must(t, os.Symlink("/bin/sh", link))
	p := run(t, []string{link, "-c", idle}, patience)
	must(t, os.Remove(link))
	wantError(t, p.Restart(t.Context()), "no such file")
	wantStatus(t, p, 127)
}

func TestTheProgramEndsWithConfd(t *testing.T) {
	argv, out := script(t, `echo $$ >$0; exec sleep 600`)
	cmd := confd(t, "supervise", argv...)
	begin(t, cmd)
	pid := awaitPID(t, out)
	must(t, cmd.Process.Kill())
	await(t, "the program's end", func() bool { return !alive(pid) })
}

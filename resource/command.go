package resource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/template"
)

const (
	// slowCommand is how often a command that is still running is mentioned.
	slowCommand = time.Minute
	// parallelChecks bounds the check commands that one group runs at once.
	parallelChecks = 16

	changedVariable = "CONFD_CHANGED_FILES"
	// longestVariable stays under what every system allows one variable.
	longestVariable = 30_000
)

// commandError is a command that failed, with what it printed.
type commandError struct {
	key, line string
	cause     error
	output    shell.Output
	shown     sync.Once
}

func (e *commandError) Error() string {
	return fmt.Sprintf("%s `%s` failed: %v", e.key, e.line, e.cause)
}

func (e *commandError) Unwrap() error { return e.cause }

// run runs a command of a resource. Typed is the command as its file has it.
func (e *env) run(key, typed string, c shell.Command) error {
	e.Log.Debug(fmt.Sprintf("Running %s `%s`", key, c.Line))
	var reminder sync.WaitGroup
	ended := make(chan struct{})
	began := time.Now()
	reminder.Go(func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(slowCommand):
				e.Log.Warn(fmt.Sprintf("%s `%s` is still running after %s", key, typed, time.Since(began).Round(time.Second)))
			}
		}
	})
	output, err := e.shell(e.commands, c)
	close(ended)
	reminder.Wait()
	if err != nil {
		return &commandError{key: key, line: typed, cause: err, output: output}
	}
	e.logOutput(slog.LevelDebug, key, output)
	return nil
}

// report logs a failure and, line by line, the template or the output of the command behind it.
// A command that failed for several resources has its output shown once.
func (e *env) report(level slog.Level, err error, format string, args ...any) {
	e.Log.Log(context.Background(), level, fmt.Sprintf(format, args...))
	for _, line := range template.Excerpt(err) {
		e.Log.Log(context.Background(), level, line)
	}
	if failed, ok := errors.AsType[*commandError](err); ok && e.Log.Enabled(context.Background(), level) {
		failed.shown.Do(func() { e.logOutput(level, failed.key, failed.output) })
	}
}

func (e *env) logOutput(level slog.Level, key string, output shell.Output) {
	ctx := context.Background()
	if !e.Log.Enabled(ctx, level) {
		return
	}
	if output.Dropped > 0 { // the last line may end in half of a secret
		output.Text = output.Text[:bytes.LastIndexAny(output.Text, " \n")+1]
	}
	for line := range bytes.Lines(e.secrets.mask(output.Text)) {
		if line = bytes.TrimRight(line, " \t\r\n"); len(line) > 0 {
			e.Log.Log(ctx, level, fmt.Sprintf("%s: %s", key, bytes.ReplaceAll(line, []byte("\t"), []byte("    "))))
		}
	}
	if output.Dropped > 0 {
		e.Log.Log(ctx, level, fmt.Sprintf("%s: (%d more bytes were dropped; the limit is %d MiB)", key, output.Dropped, shell.MaxOutput>>20))
	}
}

// withFiles returns a command that is told which files changed, one to a line.
func withFiles(line string, timeout time.Duration, files []string) shell.Command {
	c := shell.Command{Line: line, Timeout: timeout}
	list := strings.Join(files, "\n")
	if len(list) > longestVariable {
		list, c.Stdin = "-", list+"\n"
	}
	c.Env = []string{changedVariable + "=" + list}
	return c
}

// checker runs the check commands of one rollout. Identical ones run once.
type checker struct {
	env   *env
	slots chan struct{}
	runs  sync.Map // of func() error
}

func newChecker(e *env) *checker { return &checker{env: e, slots: make(chan struct{}, parallelChecks)} }

func (k *checker) check(ctx context.Context, s *spec, staged *stage.File) error {
	if s.check == nil || k.env.SyncOnly {
		return nil
	}
	defer staged.Restamp()
	c, err := s.check.Command(staged.Path)
	if err != nil {
		return fmt.Errorf("%s: %w", s.at("check_cmd"), err)
	}
	c.Timeout = s.checkTimeout
	run, _ := k.runs.LoadOrStore(fmt.Sprintf("%q %q %d", c.Line, c.Env, c.Timeout), sync.OnceValue(func() error {
		k.slots <- struct{}{}
		defer func() { <-k.slots }()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return k.env.run("check_cmd", s.checkCmd, c)
	}))
	if err := run.(func() error)(); err != nil {
		return fmt.Errorf("%s: %w", s.at("check_cmd"), err)
	}
	return nil
}

// Package command runs the commands of resources, and logs failures with the output behind them.
package command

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
	"github.com/confd/confd/resource/status"
	"github.com/confd/confd/template"
)

const (
	// ChangedVariable tells a command which files have changed.
	ChangedVariable = "CONFD_CHANGED_FILES"
	// longestVariable stays under what every system allows one variable.
	longestVariable = 30_000
	// Stuck is the age from which an interrupt ends a command.
	Stuck = 10 * time.Second
	// slow is how often a command that is still running is mentioned.
	slow = time.Minute
)

// ErrInterrupted is the cause with which an edit or SIGHUP ends a context.
var ErrInterrupted error = interrupted{}

// ErrProgramEnded is the cause with which the end of the supervised program ends a context.
var ErrProgramEnded = fmt.Errorf("the program exited: %w", context.Canceled)

type interrupted struct{}

func (interrupted) Error() string { return "interrupted by a configuration edit or SIGHUP" }
func (interrupted) Unwrap() error { return context.Canceled }

// Runner runs commands.
type Runner struct {
	Log   *slog.Logger
	Shell func(context.Context, shell.Command) (shell.Output, error)
	// Mask hides the secrets in a command's output.
	Mask func([]byte) []byte
	// Kill ends every command at once.
	Kill context.Context
}

// With returns a runner whose log records have these attributes too.
func (r Runner) With(args ...any) Runner {
	r.Log = r.Log.With(args...)
	return r
}

// Context returns the context of a command that starts now for the work of ctx. A command that is
// ended half way can do harm, so it gets until it is Stuck after an interrupt, and until Kill after a shutdown.
func (r Runner) Context(ctx context.Context) (context.Context, func()) {
	own, cancel := context.WithCancelCause(r.Kill)
	stuck := time.AfterFunc(Stuck, func() {
		select {
		case <-own.Done():
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), ErrInterrupted) {
				cancel(ErrInterrupted)
			}
		}
	})
	return own, func() {
		stuck.Stop()
		cancel(nil)
	}
}

// Error is a command that failed, with what it printed.
type Error struct {
	key, line string
	cause     error
	took      time.Duration
	output    shell.Output
	shown     sync.Once
}

func (e *Error) Error() string { return fmt.Sprintf("%s `%s` failed: %v", e.key, e.line, e.cause) }
func (e *Error) Unwrap() error { return e.cause }

// Line returns the command as its resource has it.
func (e *Error) Line() string { return e.line }

// Run runs the command of a step, which its resource has as typed.
func (r Runner) Run(ctx context.Context, step status.Step, typed string, c shell.Command) error {
	key := string(step) + "_cmd"
	r = r.With("step", string(step))
	r.Log.Debug(fmt.Sprintf("Running %s `%s`", key, c.Line))
	var reminder sync.WaitGroup
	ended := make(chan struct{})
	began := time.Now()
	reminder.Go(func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(slow):
				r.Log.Warn(fmt.Sprintf("%s `%s` is still running after %s", key, typed, time.Since(began).Round(time.Second)))
			}
		}
	})
	ctx, cancel := r.Context(ctx)
	output, err := r.Shell(ctx, c)
	cancel()
	close(ended)
	reminder.Wait()
	if err != nil {
		return status.During(step, &Error{key: key, line: typed, cause: err, took: time.Since(began), output: output})
	}
	r.logOutput(slog.LevelDebug, key, output)
	return nil
}

// Report logs a failure and, line by line, the template or the output of the command behind it.
// A command that failed for several resources has its output shown once.
func (r Runner) Report(level slog.Level, err error, text string) {
	ctx := context.Background()
	if err != nil {
		r = r.With("step", string(status.StepOf(err)))
	}
	failed, isCommand := errors.AsType[*Error](err)
	if isCommand {
		r = r.With("duration", failed.took.Seconds())
	}
	r.Log.Log(ctx, level, text)
	for _, line := range template.Excerpt(err) {
		r.Log.Log(ctx, level, line)
	}
	if isCommand && r.Log.Enabled(ctx, level) {
		failed.shown.Do(func() { r.logOutput(level, failed.key, failed.output) })
	}
}

func (r Runner) logOutput(level slog.Level, key string, output shell.Output) {
	ctx := context.Background()
	if !r.Log.Enabled(ctx, level) {
		return
	}
	for _, line := range r.lines(output) {
		r.Log.Log(ctx, level, key+": "+line)
	}
}

// Output returns the lines that the command behind err has printed.
func (r Runner) Output(err error) []string {
	if failed, isCommand := errors.AsType[*Error](err); isCommand {
		return r.lines(failed.output)
	}
	return nil
}

// lines masks the secrets, and leaves out empty lines.
func (r Runner) lines(output shell.Output) (lines []string) {
	if output.Dropped > 0 { // the last line may end in half of a secret
		output.Text = output.Text[:bytes.LastIndexAny(output.Text, " \n")+1]
	}
	for line := range strings.Lines(string(r.Mask(output.Text))) {
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			lines = append(lines, strings.ReplaceAll(line, "\t", "    "))
		}
	}
	if output.Dropped > 0 {
		lines = append(lines, fmt.Sprintf("(%d more bytes were dropped; the limit is %d MiB)", output.Dropped, shell.MaxOutput>>20))
	}
	return lines
}

// WithFiles returns a command that is told which files changed, one to a line.
func WithFiles(line string, timeout time.Duration, files []string) shell.Command {
	c := shell.Command{Line: line, Timeout: timeout}
	list := strings.Join(files, "\n")
	if len(list) > longestVariable {
		list, c.Stdin = "-", list+"\n"
	}
	c.Env = []string{ChangedVariable + "=" + list}
	return c
}

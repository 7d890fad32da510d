// Package plugin reads a store through a program named confd-backend-NAME.
// docs/plugins.md defines the protocol.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/keypath"
)

// Config says how to run a plugin.
type Config struct {
	// Path is the program, as [Find] returns it.
	Path string
	// Env is the plugin's whole environment.
	Env []string
	// Log may be nil.
	Log *slog.Logger
}

// Description is what a plugin says of itself.
type Description struct {
	// Text is one printable line.
	Text string
	// Watch says that it offers watch.
	Watch bool
}

// exitRefused is EX_NOPERM, with which a plugin says that its store has refused the credentials or the access.
const exitRefused = 77

// The limits, which docs/plugins.md states.
const (
	describeTime   = 5 * time.Second
	stateTime      = 15 * time.Second
	maxDescription = 64 << 10
	maxState       = 64 << 20
	mostApart      = 16
	// Within one window, a plugin may print this much.
	window      = 10 * time.Second
	maxStderr   = 1 << 20
	maxLines    = 10_000
	maxStreamed = 256 << 20
)

// New asks the plugin to describe itself. The result is a [backends.Watcher] only if it offers watch.
func New(ctx context.Context, c Config) (backends.Backend, error) {
	d, err := Describe(ctx, c)
	if err != nil {
		return nil, err
	}
	if d.Watch {
		return watcher{newReader(c)}, nil
	}
	return newReader(c), nil
}

// Describe runs the plugin's describe operation.
func Describe(ctx context.Context, c Config) (d Description, err error) {
	err = newReader(c).collect(ctx, []string{"describe"}, describeTime, maxDescription, func(out []byte) (err error) {
		d, err = parseDescription(out)
		return err
	})
	return d, err
}

// reader is a plugin without watch. No process runs between its calls.
type reader struct {
	Config
	patience time.Duration // for one state
}

func newReader(c Config) *reader {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.Env = append([]string{}, c.Env...) // to os/exec, nil means confd's own
	return &reader{Config: c, patience: stateTime}
}

func (*reader) Close() error { return nil }

// Read asks for each prefix apart if the plugin refuses them together, so that one
// resource's unknown group does not stall the others.
func (r *reader) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	if len(prefixes) == 0 {
		return backends.State{}, ctx.Err()
	}
	state, refusal := r.read(ctx, prefixes)
	if _, exited := errors.AsType[*exec.ExitError](refusal); !exited || len(prefixes) == 1 || len(prefixes) > mostApart {
		return state, refusal
	}
	states, errs := make([]backends.State, len(prefixes)), make([]error, len(prefixes))
	var reading sync.WaitGroup
	for i := range prefixes {
		reading.Go(func() { states[i], errs[i] = r.read(ctx, prefixes[i:i+1]) })
	}
	reading.Wait()
	state = backends.State{Failed: map[string]error{}}
	for i, prefix := range prefixes {
		if errs[i] != nil {
			state.Failed[prefix] = errs[i]
		}
		for _, p := range states[i].Pairs {
			// One answer must not speak for another's keys.
			if keypath.Within(p.Key, prefix) {
				state.Pairs = append(state.Pairs, p)
			}
		}
	}
	// If only some were refused, each keeps its own kind of error.
	differs := func(err error) bool {
		return errors.Is(err, backends.ErrRefused) != errors.Is(refusal, backends.ErrRefused)
	}
	if len(state.Failed) == len(prefixes) && !slices.ContainsFunc(errs, differs) {
		return backends.State{}, refusal
	}
	return state, nil
}

func (r *reader) read(ctx context.Context, prefixes []string) (state backends.State, err error) {
	err = r.collect(ctx, append([]string{"read"}, prefixes...), r.patience, maxState, func(out []byte) (err error) {
		state.Pairs, err = parseState(out)
		return err
	})
	return state, err
}

// collect runs an operation to its end, and gives parse the output if it succeeded.
func (r *reader) collect(ctx context.Context, args []string, limit time.Duration, size int, parse func([]byte) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("did not finish within %s", limit))
	defer cancel()
	out := &capped{limit: size}
	return r.run(ctx, args, out, func() error { return parse(out.data) })
}

// run runs an operation, and ends it if stdout refuses a write. After exit status 0, finish has the last word.
func (r *reader) run(ctx context.Context, args []string, stdout io.Writer, finish func() error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.Log.Debug(fmt.Sprintf("Running the plugin %s with %q", r.Path, args))
	stderr := &tail{}
	out, errOut := &stopping{to: stdout, stop: stop}, &stopping{to: stderr, stop: stop}
	err := child.RunTied(ctx, &exec.Cmd{
		Path: r.Path, Args: append([]string{r.Path}, args...), Env: r.Env, Stdout: out, Stderr: errOut,
	})
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if err = fmt.Errorf("failed (%w)", exit); exit.ExitCode() == exitRefused {
			err = backends.Mark(backends.ErrRefused, fmt.Errorf("was refused by its store (%w)", exit))
		}
	}
	if err = cmp.Or(out.err, errOut.err, err); err == nil {
		if err = finish(); err == nil {
			return nil
		}
	}
	if line := stderr.lastLine(); line != "" {
		err = fmt.Errorf("%w: %s", err, line)
	} else if ctx.Err() == nil || out.err != nil {
		err = fmt.Errorf("%w; run %s by hand to see what it does", err, r.Path)
	}
	return fmt.Errorf("plugin %s: %s %w", filepath.Base(r.Path), args[0], err)
}

// Package shell runs the commands of a resource under the system's shell.
package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	// MaxOutput is how much of a command's output is kept.
	MaxOutput = 1 << 20
	// termGrace is how long a command has to clean up before it is killed.
	termGrace = time.Second
	// closeGrace is how long after its exit a command's output may stay open
	// before that is put down to a background child.
	closeGrace = 50 * time.Millisecond
)

// Command is a shell line and how to run it.
type Command struct {
	Line    string
	Env     []string      // added to confd's own
	Stdin   string        // empty means the null device
	Timeout time.Duration // zero means none
	// Prompts lets it read confd's terminal, if there is one. A time limit then ends only its shell.
	Prompts bool
}

// Output is what a command wrote to both of its streams.
type Output struct {
	Text    []byte
	Dropped int64 // bytes past MaxOutput
}

func (o *Output) Write(p []byte) (int, error) {
	keep := min(len(p), MaxOutput-len(o.Text))
	o.Text = append(o.Text, p[:keep]...)
	o.Dropped += int64(len(p) - keep)
	return len(p), nil
}

// timeout is the error of a command that met its time limit.
type timeout time.Duration

func (t timeout) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(t)) }
func (t timeout) Unwrap() error { return context.DeadlineExceeded }

// Run runs c until its shell exits. A child left in the background is neither
// awaited nor harmed. If ctx or the time limit ends first, the command's whole
// process group is ended.
func Run(ctx context.Context, c Command) (Output, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, timeout(c.Timeout))
		defer cancel()
	}
	if ctx.Err() != nil {
		return Output{}, context.Cause(ctx)
	}
	// With a pipe of our own, Wait does not wait for everyone who holds its other end.
	r, w, err := os.Pipe()
	if err != nil {
		return Output{}, err
	}
	defer r.Close()
	cmd := command(c)
	cmd.Env = append(Environ(), c.Env...)
	cmd.Stdout, cmd.Stderr = w, w
	err = start(cmd, c.Stdin)
	w.Close()
	if err != nil {
		return Output{}, err
	}

	var out Output
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = io.Copy(&out, r) // an error only ends the output early
	}()
	err = wait(ctx, cmd)
	select {
	case <-closed:
	case <-time.After(closeGrace):
		release(r, closed, &out)
	}
	return out, err
}

func start(cmd *exec.Cmd, stdin string) error {
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
		cmd.WaitDelay = closeGrace
	}
	return cmd.Start()
}

func wait(ctx context.Context, cmd *exec.Cmd) error {
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		if cmd.ProcessState != nil && cmd.ProcessState.Success() {
			err = nil // input left unread is no failure
		}
		exited <- err
	}()
	select {
	case err := <-exited:
		return err
	case <-ctx.Done():
		endGroup(cmd)
		<-exited
		return context.Cause(ctx)
	}
}

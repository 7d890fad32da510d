package render

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/status"
)

// ParallelChecks bounds the check commands that one group runs at once.
const ParallelChecks = 16

// Wave runs the check commands of one wave of a group. Identical ones run once.
type Wave struct {
	number uint64
	slots  chan struct{}
	runs   *sync.Map // of func() error
}

// At returns the wave of that number in w's group. The zero Wave is that of a new group.
func (w Wave) At(number uint64) Wave {
	if w.slots == nil {
		w.slots = make(chan struct{}, ParallelChecks)
	}
	if w.runs == nil || w.number != number {
		w.number, w.runs = number, new(sync.Map)
	}
	return w
}

// check runs the check_cmd of each resource that has a staged file, side by side.
func (c *Change) check(ctx context.Context, staged []*stage.File) error {
	errs := make([]error, len(staged))
	var running sync.WaitGroup
	for i, f := range staged {
		if s := c.Resources[i]; f != nil && s.Check != nil && !c.SyncOnly {
			running.Go(func() {
				if err := c.checkOne(ctx, i, f); err != nil {
					errs[i] = status.During(status.Check, fmt.Errorf("%s: %w", s.At("check_cmd"), err))
				}
			})
		}
	}
	running.Wait()
	return cmp.Or(errs...)
}

func (c *Change) checkOne(ctx context.Context, i int, staged *stage.File) error {
	defer staged.Restamp()
	s := c.Resources[i]
	cmd, err := s.Check.Command(staged.Path)
	if err != nil {
		return err
	}
	cmd.Timeout = s.CheckTimeout
	c.checking()
	run, _ := c.checks.runs.LoadOrStore(fmt.Sprintf("%q %q %d", cmd.Line, cmd.Env, cmd.Timeout), sync.OnceValue(func() error {
		select {
		case c.checks.slots <- struct{}{}:
			defer func() { <-c.checks.slots }()
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return c.Commands.With("resource", s.Name, "dest", staged.Dest).Run(ctx, status.Check, s.CheckCmd, cmd)
	}))
	return run.(func() error)()
}

package resource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
)

// need is how much work a unit is due, from least to most.
type need int

const (
	needNothing need = iota
	needRepair       // put the last render back if dest has drifted; render if the template changed
	needRender
	needRetrial // also try content that was rejected before
)

// hold says which command rejected a unit's content.
type hold int

const (
	notHeld hold = iota
	heldByVerify
	heldByReload
)

// unit is a running step: a resource, or a bundle of them. Its fields belong to its group.
type unit struct {
	*step
	env      *env
	members  []*member
	readings []backends.Reading // by member
	deps     []*unit            // those of after that are in its group
	foreign  []*foreignDep      // and those that are not

	need need
	busy bool // being prepared
	// blocked says that its need waits for a dependency.
	blocked bool
	// version is that of the newest reading that it has finished with, once settled.
	version uint64
	settled bool
	err     error
	retryAt time.Time
	backoff backoff.BackOff

	// held says that the content in rejected is not to be tried again unprompted.
	held     hold
	rejected [][]byte
	// pardoned is rejected content that has had its second chance.
	pardoned [][]byte
}

// job is an order to prepare a unit. It holds all that the unit's goroutines may read.
type job struct {
	unit     *unit
	readings []backends.Reading
	need     need
	rejected [][]byte
	// quiet marks a timed retry, whose failure is news only if it differs from the last.
	quiet bool
}

// change is the outcome of a job: the files that are ready to go in, or an error.
type change struct {
	job
	contents [][]byte
	// repeat says that contents were rejected before.
	repeat bool
	files  []*stage.File // of the members that changed
	owners []*member     // by file
	err    error
}

// prepare takes each resource, in a goroutine of its own, through render, diff,
// stage and check. A bundle's members finish each of those together.
func (j job) prepare(ctx context.Context, checks *checker) *change {
	members := j.unit.members
	c := &change{job: j}
	if c.err = each(members, func(i int, m *member) error {
		return m.render(ctx, j.readings[i].Keys, j.need == needRepair)
	}); c.err != nil {
		return c
	}
	for _, m := range members {
		c.contents = append(c.contents, m.content)
	}
	if c.repeat = sameContents(c.contents, j.rejected); c.repeat && j.need < needRetrial {
		return c
	}

	staged := make([]*stage.File, len(members))
	c.err = each(members, func(i int, m *member) (err error) {
		staged[i], err = m.stage()
		return err
	})
	for i, f := range staged {
		if f != nil {
			c.files, c.owners = append(c.files, f), append(c.owners, members[i])
		}
	}
	if c.err == nil {
		c.err = each(c.owners, func(i int, m *member) error { return checks.check(ctx, m.spec, c.files[i].Path) })
	}
	if c.err != nil {
		c.discard()
	}
	return c
}

// each runs do for all members at once and returns the error of the first that has one.
func each(members []*member, do func(int, *member) error) error {
	if len(members) == 1 {
		return do(0, members[0])
	}
	errs := make([]error, len(members))
	var running sync.WaitGroup
	for i, m := range members {
		running.Go(func() { errs[i] = do(i, m) })
	}
	running.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

func sameContents(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func (c *change) discard() {
	for _, f := range c.files {
		f.Discard()
	}
	c.files, c.owners = nil, nil
}

func (u *unit) loaded() bool {
	return !slices.ContainsFunc(u.readings, func(r backends.Reading) bool { return !r.Loaded })
}

// ask raises the unit's need to at least n.
func (u *unit) ask(n need) { u.need = max(u.need, n) }

// begin hands the unit's need to a job.
func (u *unit) begin(now time.Time) job {
	j := job{unit: u, readings: slices.Clone(u.readings), need: u.need, rejected: u.rejected}
	if !u.retryAt.IsZero() {
		j.quiet = j.need == needNothing && !now.Before(u.retryAt)
		j.need = max(j.need, needRender)
	}
	u.need, u.busy, u.blocked, u.retryAt = needNothing, true, false, time.Time{}
	return j
}

// settle records that the unit has finished with c, well or not.
func (c *change) settle(err error) {
	u := c.unit
	u.err, u.settled, u.version = err, true, newest(c.readings)
	u.held, u.rejected = notHeld, nil
}

func newest(readings []backends.Reading) (version uint64) {
	for _, r := range readings {
		version = max(version, r.Version)
	}
	return version
}

func (c *change) succeed() {
	c.settle(nil)
	c.unit.backoff.Reset()
}

// fail records a failure that may pass, and sets a time to try again.
func (c *change) fail(err error) {
	u := c.unit
	if errors.Is(err, context.Canceled) {
		u.ask(needRender)
		return
	}
	level := slog.LevelError
	if !c.quiet {
		u.backoff.Reset()
	} else if u.err != nil && u.err.Error() == err.Error() {
		level = slog.LevelDebug
	}
	u.env.report(level, err, "Cannot update %s: %v", u.dests(), err)
	c.settle(err)
	u.retryAt = time.Now().Add(u.backoff.NextBackOff())
}

// reject records that a command refused the content itself.
func (c *change) reject(by hold, err error) {
	u := c.unit
	level := slog.LevelError
	if c.repeat {
		level = slog.LevelWarn
	}
	u.env.report(level, err, "Rejected the new %s, so the last version stays (%s): %v", u.dests(), u.files(), err)
	c.settle(err)
	u.held, u.rejected = by, c.contents
}

// block leaves the unit to wait for a dependency that has failed.
func (u *unit) block(dependency string) {
	err := fmt.Errorf("it depends on %s, which has failed", dependency)
	if u.err == nil || u.err.Error() != err.Error() {
		u.env.Log.Error(fmt.Sprintf("Cannot update %s (%s): %v", u.dests(), u.files(), err))
	}
	u.ask(needRender)
	u.err, u.blocked, u.retryAt = err, true, time.Time{}
}

func (u *unit) dests() string {
	var dests []string
	for _, m := range u.members {
		dests = append(dests, m.dest)
	}
	return strings.Join(dests, ", ")
}

// doubling returns waits that double from first up to longest.
func doubling(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.2}
}

package resource

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/internal/status"
)

// parallelChildren bounds the files of for_each that are prepared at once.
const parallelChildren = 2 * parallelChecks

// job is an order to prepare a unit. It holds all that the unit's goroutines may read.
type job struct {
	unit     *unit
	readings []backends.Reading
	need     need
	rejected [][]byte
	edit     badEdit
	since    time.Time
	sources  sources
	// child is set for a file of for_each.
	child *childJob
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
	// editErr says that contents come from the proven templates, and why the edited ones failed.
	editErr error
	// kept says that the files stay as they are, being newer than the cached keys.
	kept bool
	// sum is that of the file of a child.
	sum string
}

// prepare takes each resource, in a goroutine of its own, through render, diff, stage
// and check. If that fails with an edited template, the proven one stands in.
func (j job) prepare(ctx context.Context, checks *checker) *change {
	for _, m := range j.unit.members {
		m.differs = false
	}
	if j.child != nil {
		return j.prepareChild(ctx, checks)
	}
	return j.prepareWith(ctx, checks, func(m *member) error { return m.compile(j.sources) })
}

func (j job) prepareWith(ctx context.Context, checks *checker, compile func(*member) error) *change {
	editErr := j.edit.err
	var c *change
	if !j.edit.skip {
		c = j.attempt(ctx, checks, func(i int, m *member) error {
			if err := compile(m); err != nil {
				return err
			}
			return m.render(ctx, m.latest, j, i, j.need > needRepair)
		})
		if c.err == nil && !c.stuck() || !j.unit.edited() || ctx.Err() != nil {
			return c
		}
		editErr = cmp.Or(c.err, editErr)
	}
	old := j.attempt(ctx, checks, func(i int, m *member) error {
		return m.render(ctx, cmp.Or(m.proven, m.latest), j, i, j.need == needRender && !j.quiet)
	})
	if editErr == nil || old.err != nil && c != nil && c.err != nil {
		old.discard()
		return c
	}
	old.editErr = editErr
	return old
}

// attempt prepares what render gives. A bundle's members finish each step together.
func (j job) attempt(ctx context.Context, checks *checker, render func(int, *member) error) *change {
	members := j.unit.members
	c := &change{job: j}
	if c.err = during(status.Render, each(members, render)); c.err != nil {
		return c
	}
	for _, m := range members {
		c.contents = append(c.contents, m.content)
	}
	if c.repeat = sameContents(c.contents, j.rejected) || sameContents(c.contents, j.edit.rejected); c.stuck() {
		return c
	}

	if c.err = during(status.Check, each(members, func(_ int, m *member) error { return m.checkFormat() })); c.err != nil {
		return c
	}
	if c.kept, c.err = j.unit.env.cache.keeps(members, j.readings); c.kept || c.err != nil {
		return c
	}
	if j.child != nil {
		if c.err = j.child.mayWrite(members[0]); c.err != nil {
			return c
		}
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
		c.err = during(status.Check, each(c.owners, func(i int, m *member) error { return checks.check(ctx, m.spec, c.files[i]) }))
	}
	if c.err != nil {
		c.discard()
	}
	return c
}

// prepareAll prepares the jobs side by side, and returns when each has been passed to done.
func prepareAll(ctx context.Context, jobs []job, checks *checker, done func(int, *change)) {
	var own sync.WaitGroup
	var children errgroup.Group
	children.SetLimit(parallelChildren)
	for i, j := range jobs {
		if j.child == nil {
			own.Go(func() { done(i, j.prepare(ctx, checks)) })
		}
	}
	for i, j := range jobs {
		if j.child != nil {
			children.Go(func() error {
				done(i, j.prepare(ctx, checks))
				return nil
			})
		}
	}
	own.Wait()
	_ = children.Wait()
}

// stuck reports whether c's content was rejected before and is not to be tried now.
func (c *change) stuck() bool { return c.repeat && c.need < needRetrial }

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
	return cmp.Or(errs...)
}

func sameContents(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func (c *change) discard() {
	for _, f := range c.files {
		f.Discard()
	}
	c.files, c.owners = nil, nil
}

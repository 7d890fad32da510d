package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/internal/stage"
)

// rollout takes a group's prepared changes through swap, verify and reload.
type rollout struct {
	*group
	checks *checker
	batch  stage.Batch
	// changes have been swapped in, or have failed to be; has holds the units of the former.
	changes []*change
	has     map[*unit]bool
	// marked has the members whose reload marker this rollout made.
	marked map[*member]bool
	// fresh says that a change has content not tried before; again, that more units have become due.
	fresh, again bool
	// unsifted says that files have gone in since verify_cmd last ran.
	unsifted bool
	unlock   func()
	previews []preview.File
}

func newRollout(g *group) *rollout {
	return &rollout{group: g, checks: newChecker(g.env), has: map[*unit]bool{}, marked: map[*member]bool{}}
}

// admit settles the changes that have nothing to install, and returns the others.
func (r *rollout) admit(changes []*change) (ready []*change) {
	for _, c := range changes {
		u := c.unit
		u.busy = false
		r.takePreviews(c)
		if u.child != nil {
			u.child.fan.index(u)
			u.child.folders = max(u.child.folders, c.child.folders)
		}
		if u.held == heldByReload && (c.err != nil || !c.repeat) {
			r.releaseWith(u)
		}
		switch {
		case c.err != nil:
			c.fail(c.err)
		case len(c.files) > 0:
			ready = append(ready, c)
		case c.stuck():
			u.version = newest(c.readings) // it stays rejected
		default:
			c.succeed()
		}
	}
	return ready
}

// releaseWith frees the units that were rolled back along with u, whose content has
// changed or gone. A failed reload does not say which of them it failed for.
func (r *rollout) releaseWith(u *unit) {
	for other := range withChildren(r.units...) {
		if other != u && other.held == heldByReload && !r.has[other] {
			other.ask(needRetrial)
			r.again = true
		}
	}
}

// install swaps the changes in. A change that cannot be swapped fails by itself.
func (r *rollout) install(changes []*change) {
	if len(changes) == 0 {
		return
	}
	if r.verifies() && r.unlock == nil {
		r.unlock = r.env.lockVerify(r.policy.verifyCmd)
	}
	var files, reversible []*stage.File
	for _, c := range changes {
		files = append(files, c.files...)
		if r.verifies() || r.rollsBack() || len(c.files) > 1 {
			reversible = append(reversible, c.files...)
		}
	}
	// What else must be on disk before a swap is written meanwhile.
	var syncing sync.WaitGroup
	if !r.env.once { // which has synced its whole queue
		syncing.Go(func() { stage.Sync(files) })
	}
	r.env.cache.remove(changes)
	unrecorded := recordFiles(changes)
	journalErr := r.batch.Add(reversible)
	errs := make([]error, len(changes))
	for i, c := range changes {
		if errs[i] = cmp.Or(journalErr, unrecorded[c.unit.resource()]); errs[i] == nil {
			errs[i] = r.mark(c)
		}
	}
	syncing.Wait()
	for i, c := range changes {
		err := errs[i]
		if err == nil {
			err = c.place(true)
		}
		// Even a change that failed joins, so that whatever it did is undone with the rest.
		r.changes = append(r.changes, c)
		if err != nil {
			c.err = errors.Join(fmt.Errorf("%s: cannot swap the new file in: %w", c.unit.files(), err), c.place(false))
			c.fail(c.err)
			continue
		}
		r.has[c.unit], r.unsifted = true, r.verifies()
		r.fresh = r.fresh || !c.repeat
	}
}

// mark records the reload that c is about to owe, before any of its files can change.
func (r *rollout) mark(c *change) error {
	for _, m := range c.owners {
		if r.reloads() && !r.debt.owed[m] {
			r.marked[m] = true
			if err := stage.Owe(m.destPath); err != nil {
				return err
			}
		}
	}
	return nil
}

// place installs or restores all of c's files.
func (c *change) place(installed bool) error {
	var errs []error
	for _, f := range c.files {
		if !installed {
			errs = append(errs, f.Restore())
		} else if err := f.Install(); err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

func (c *change) installed() bool { return slices.ContainsFunc(c.files, (*stage.File).Installed) }

// live returns the changes that are on disk and have not failed.
func (r *rollout) live() []*change {
	return slices.DeleteFunc(slices.Clone(r.changes), func(c *change) bool { return c.err != nil || !c.installed() })
}

// finish verifies what is installed and reloads the service.
func (r *rollout) finish(ctx context.Context) {
	r.showPreviews()
	r.sift(ctx)
	live := r.live()
	if len(live) > 0 && r.unlock != nil {
		defer soon(r.unlock)()
	} else {
		r.release()
	}
	if r.rollsBack() && len(live) > 0 && r.sound() {
		r.reloadOrRollBack(live)
		return
	}
	if !r.close() {
		return
	}
	if len(live) > 0 {
		r.debt.pay(true)
	} else if r.debt.dueNow() && ctx.Err() == nil {
		r.debt.pay(false)
	}
	r.announce(live)
}

func (r *rollout) announce(live []*change) {
	for _, c := range live {
		c.succeed()
		for i, m := range c.owners {
			done := "updated"
			if c.files[i].Removes() {
				done = "removed"
			}
			r.env.Log.Info(fmt.Sprintf("Target config %s has been %s", m.dest, done))
		}
	}
}

// abandon ends a rollout that was cut short: nothing is reloaded with half of a
// change. What can be undone is, and the rest leaves a debt for the next start.
func (r *rollout) abandon() {
	for _, c := range r.changes {
		if err := c.place(false); err != nil {
			c.err = err
			c.fail(err)
		}
	}
	r.release()
	r.close()
}

func (r *rollout) release() {
	if r.unlock != nil {
		r.unlock()
		r.unlock = nil
	}
}

// sound reports whether every change that failed could be taken out again.
func (r *rollout) sound() bool {
	return !slices.ContainsFunc(r.changes, func(c *change) bool { return c.err != nil && c.installed() })
}

// close makes what is on disk final, and reports whether it is fit to be reloaded.
func (r *rollout) close() bool {
	sound := r.sound()
	if !sound {
		r.batch.Abandon()
		r.env.Log.Error("Some files could not be restored, so the service is not reloaded; the next start puts them back")
		for _, c := range r.live() {
			c.fail(fmt.Errorf("%s: another file of its group could not be restored", c.unit.files()))
		}
	} else if err := r.batch.Close(); err != nil {
		r.env.Log.Warn(fmt.Sprintf("Cannot tidy up after a batch: %v", err))
	}
	for _, c := range r.changes {
		if c.installed() {
			r.debt.add([]*change{c})
		}
		for i, f := range c.files {
			if m := c.owners[i]; f.Installed() {
				r.env.syncer.Add(f.Dest)
			} else if r.marked[m] && !r.debt.owed[m] {
				r.debt.forget(m)
			}
			f.Discard()
		}
	}
	r.debt.scheduled = r.debt.scheduled && sound
	return sound
}

package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/status"
)

// lockPoll is how often a lock that is waited for is tried.
const lockPoll = 50 * time.Millisecond

// Staged is what a Machine takes Change.Staged to be.
type Staged interface {
	Files() []*stage.File
	// Contested reports whether dest was locked when it was compared.
	Contested() bool
}

// Machine is the Host of real files and commands. Close it after Run.
type Machine struct {
	Policy   plan.Policy
	Commands command.Runner
	Program  Program
	Syncer   *stage.Syncer
	// Record notes, wherever else that is kept, that the changes are about to go in.
	Record func([]*Change) []error
	// LockWait is how long another confd's lock is waited for.
	LockWait time.Duration
	// Dests returns all that this confd writes. A killed run's batch may have any of them, and its journal lie beside any.
	Dests func() []string
	// GroupDests returns those of the transaction's group.
	GroupDests func() []string
	// Running is told of each command that starts.
	Running func(status.Step)
	// Announced is told what Announce is.
	Announced func([]*Change)

	batch  stage.Batch
	lock   stage.Lock
	locked map[string]bool
	files  []*stage.File
	// recovered says that the stale locks which Prepare finds have had their batch undone.
	recovered bool
}

func filesOf(c *Change) []*stage.File { return c.Staged.(Staged).Files() }

// Prepare locks, records, journals and marks, in that order.
func (m *Machine) Prepare(ctx context.Context, changes []*Change) []error {
	errs := make([]error, len(changes))
	var ready []*Change
	var at []int
	var files, reversible []*stage.File
	m.recovered = false
	for i, c := range changes {
		m.files = append(m.files, filesOf(c)...)
		back := m.Policy.Reversible() || len(c.Dests) > 1 || len(c.Halves) > 0
		if errs[i] = m.acquire(ctx, c, back); errs[i] != nil {
			continue
		}
		if ready, at, files = append(ready, c), append(at, i), append(files, filesOf(c)...); back {
			reversible = append(reversible, filesOf(c)...)
		}
	}
	var syncing sync.WaitGroup
	syncing.Go(func() { stage.Sync(files) })
	defer syncing.Wait()
	unrecorded := m.Record(ready)
	journalErr := m.batch.Add(reversible)
	for n, i := range at {
		errs[i] = cmp.Or(journalErr, unrecorded[n])
		for _, dest := range changes[i].Dests {
			if errs[i] == nil && m.Policy.Reloads() {
				errs[i] = stage.Owe(dest)
			}
		}
	}
	return errs
}

// acquire locks the dests of c if they may have to go back, or if another confd's may. Dest is
// then compared again, since it may not have been final before.
func (m *Machine) acquire(ctx context.Context, c *Change, reversible bool) error {
	contested := c.Staged.(Staged).Contested() || c.Replaces != nil
	for _, dest := range c.Dests {
		if m.locked[dest] || !reversible && !stage.Locked(dest) {
			continue
		}
		stale, err := m.lock.Add(dest)
		if errors.Is(err, stage.ErrLocked) && m.LockWait > 0 {
			m.Commands.Log.Info("Waiting for another confd, which is changing "+dest, "dest", dest)
			contested, m.recovered = true, false
		}
		for limit := time.Now().Add(m.LockWait); errors.Is(err, stage.ErrLocked) && time.Now().Before(limit); stale, err = m.lock.Add(dest) {
			select {
			case <-time.After(lockPoll):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err != nil {
			return err
		}
		if m.locked == nil {
			m.locked = map[string]bool{}
		}
		if m.locked[dest], contested = true, contested || stale; stale && !m.recovered {
			m.recovered = true
			Recover(append(m.Dests(), dest), m.Commands)
		}
	}
	if contested && !slices.ContainsFunc(filesOf(c), func(f *stage.File) bool { return !f.InSync() }) {
		return ErrInSync
	}
	return nil
}

// Recover settles what a killed run has left beside dests.
func Recover(dests []string, commands command.Runner) {
	for _, dest := range stage.Recover(dests, func(err error) { commands.Log.Warn(err.Error()) }) {
		commands.Log.Warn(fmt.Sprintf("Restored %s: an earlier run was stopped before it had finished checking the new file", dest), "dest", dest)
	}
}

// Install puts the files of c at their dests.
func (m *Machine) Install(c *Change) error {
	for _, f := range filesOf(c) {
		if err := f.Install(); err != nil {
			return err
		}
	}
	return nil
}

// Restore puts the old files back.
func (m *Machine) Restore(c *Change) (err error) {
	for _, f := range filesOf(c) {
		err = errors.Join(err, f.Restore())
	}
	return err
}

// Installed returns the dests at which c's files are.
func (m *Machine) Installed(c *Change) (dests []string) {
	for _, f := range filesOf(c) {
		if f.Installed() {
			dests = append(dests, f.Dest)
		}
	}
	return dests
}

// Commit closes the journal. The locks go too, so that a crash in the reload leaves none.
func (m *Machine) Commit() {
	if err := m.batch.Close(); err != nil {
		m.Commands.Log.Warn(fmt.Sprintf("Cannot remove temporary files after an update: %v", err))
	}
	m.lock.Release()
	for _, f := range m.files {
		if f.Installed() {
			m.Syncer.Add(f.Dest)
		}
	}
}

// Paid removes reload markers.
func (m *Machine) Paid(dests []string) {
	for _, dest := range dests {
		if err := stage.Paid(dest); err != nil {
			m.Commands.Log.Warn(fmt.Sprintf("Cannot remove a reload marker, so the next start reloads again: %v", err))
		}
	}
}

// Now returns the time.
func (m *Machine) Now() time.Time { return time.Now() }

// Sleep waits for d.
func (m *Machine) Sleep(d time.Duration) { time.Sleep(d) }

// Announce passes the changes on.
func (m *Machine) Announce(changes []*Change) { m.Announced(slices.Clone(changes)) }

// Close removes the staged files, and returns their dests. A batch that was not committed is left for the next try to undo.
func (m *Machine) Close() (dests []string) {
	m.batch.Abandon()
	m.lock.Abandon()
	for _, f := range m.files {
		f.Discard()
		dests = append(dests, f.Dest)
	}
	return dests
}

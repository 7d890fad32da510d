package resource

import (
	"cmp"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/made"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/internal/status"
	"github.com/confd/confd/memkv"
)

const maxChildren = 100_000

// fan is a running for_each resource. It keeps a unit for each of its files, and gives
// work to those that a change concerns. It belongs to its group's goroutine.
type fan struct {
	*member
	parent *unit
	group  *group

	children []*unit
	// active has those with work, a failure or a debt. A round looks at no others.
	active  []*unit
	byName  map[string]*unit // those that are in the store
	byDest  map[string]*unit // those that have left it too, by claimKey
	refused map[string]error // by name
	// readers has the children that have read each path, other than within their own key.
	readers map[string]map[*unit]struct{}

	// reading and edition are what the children render.
	reading []backends.Reading
	edition *edition
	editErr error

	record *made.Record // nil until its first keys
	others map[string][]string
	// heir is the fan that it takes over from, until its first keys.
	heir *fan
	// orphansDue says that the record may have files that no child has.
	orphansDue bool
	// unconcluded says that the children have had work since the resource was last reported on.
	unconcluded bool
}

func newFan(u *unit, g *group) *fan {
	return &fan{
		member: u.members[0], parent: u, group: g, reading: make([]backends.Reading, 1),
		byName: map[string]*unit{}, byDest: map[string]*unit{}, refused: map[string]error{}, readers: map[string]map[*unit]struct{}{},
	}
}

// resource returns the unit of u's resource: its parent, if it is a child.
func (u *unit) resource() *unit {
	if u.child != nil {
		return u.child.fan.parent
	}
	return u
}

// expand does the job of a for_each resource. If that fails, its files go on with the last keys.
func (r *rollout) expand(j job) {
	u, c := j.unit, &change{job: j}
	u.busy = false
	if err := u.fan.follow(j); err != nil {
		c.fail(during(status.Render, err))
		return
	}
	c.settle(nil)
	if u.fan.unconcluded = true; len(u.fan.refused) > 0 {
		u.retryAt = time.Now().Add(u.backoff.NextBackOff()) // another resource may give up a file
	}
}

func (f *fan) follow(j job) error {
	if err := f.followTemplate(j.sources); err != nil {
		return err
	}
	keys := j.readings[0].Keys
	if err := cmp.Or(heldBy(j.readings[0]), f.checkRequired(keys)); err != nil {
		return err
	}
	changes := f.reading[0].Keys.Diff(keys)
	present, err := f.census(keys, changes)
	if err != nil {
		return err
	}
	first := f.record == nil
	if first {
		if err := f.open(); err != nil {
			return err
		}
	}
	f.reading[0] = j.readings[0]
	f.wake(changes, j.since)
	known := len(f.children)
	f.regroup(present, j)
	// Cached keys may be older than the files, and a source that is missing may have the children.
	whole := !slices.ContainsFunc(f.reading[0].Layers, func(l backends.Layer) bool { return !l.Loaded })
	if f.orphansDue = f.orphansDue || first; f.orphansDue && whole {
		f.orphansDue = false
		f.findOrphans()
	}
	if first {
		f.takeOver(keys)
	}
	f.group.debt.inherit(f.children[known:]...)
	return nil
}

// followTemplate moves to an edited template if that compiles.
func (f *fan) followTemplate(from sources) error {
	err := f.compile(from)
	switch {
	case err != nil && f.edition == nil:
		return err
	case err != nil && (f.editErr == nil || f.editErr.Error() != err.Error()):
		f.env.report(slog.LevelError, err, "Cannot use the edited template of %s, so its last good version keeps running: %v", f.dest, err)
	case err == nil && f.edition != f.latest.edition:
		f.edition, f.proven = f.latest.edition, f.latest
		for _, u := range f.children {
			u.ask(needRepair)
		}
	}
	f.editErr = during(status.Render, err)
	return nil
}

// census says of each child that has changed whether it is in the store.
func (f *fan) census(keys memkv.Snapshot, changes []memkv.Change) (map[string]bool, error) {
	present := map[string]bool{}
	count := len(f.byName) + len(f.refused)
	for _, c := range changes {
		name := f.each.nameOf(c.Key)
		if _, seen := present[name]; name == "" || seen {
			continue
		}
		if f.byName[name] != nil || f.refused[name] != nil {
			count--
		}
		if present[name] = !c.Deleted || hasSubtree(keys, f.each.item(name).Key); present[name] {
			count++
		}
	}
	if count > maxChildren {
		return nil, fmt.Errorf("%s: %s has %d children, past the limit of 100,000 files; split it among several resources", f.at("for_each"), f.each.folder, count)
	}
	return present, nil
}

func (f *fan) open() (err error) {
	if f.record, err = f.env.openRecord(f.spec); err != nil {
		return during(status.Write, fmt.Errorf("%s: %w", f.at("dest"), err))
	}
	f.others = f.record.Others()
	f.env.ledger.reopen(f.spec)
	return nil
}

// wake gives work to the children that have read what has changed.
func (f *fan) wake(changes []memkv.Change, since time.Time) {
	if len(changes) == 0 || len(f.children) == 0 {
		return
	}
	paths := map[string]bool{}
	for _, c := range changes {
		if u := f.byName[f.each.nameOf(c.Key)]; u != nil {
			u.outdate(since)
		}
		for p := c.Key; !paths[p]; p = path.Dir(p) {
			paths[p] = true
			for u := range f.readers[p] {
				u.outdate(since)
			}
		}
	}
	for _, u := range f.active {
		if u.busy { // what it is reading is not known yet
			u.outdate(since)
		}
	}
}

// index notes what a child has read, now that its job has ended.
func (f *fan) index(u *unit) {
	var reads []string
	for _, d := range []*draft{u.members[0].latest, u.members[0].proven} {
		if d != nil && !u.child.gone {
			reads = append(reads, d.reads...)
		}
	}
	slices.Sort(reads)
	if reads = slices.Compact(reads); slices.Equal(reads, u.child.reads) {
		return
	}
	for _, p := range u.child.reads {
		if delete(f.readers[p], u); len(f.readers[p]) == 0 {
			delete(f.readers, p)
		}
	}
	for _, p := range reads {
		if f.readers[p] == nil {
			f.readers[p] = map[*unit]struct{}{}
		}
		f.readers[p][u] = struct{}{}
	}
	u.child.reads = reads
}

// takeOver deals with what earlier runs and groups have left.
func (f *fan) takeOver(keys memkv.Snapshot) {
	var dests []string
	for _, u := range f.children {
		dests = append(dests, u.specs[0].destPath)
		if f.heir == nil {
			continue
		}
		if old := f.heir.byDest[claimKey(u.specs[0].destPath)]; old != nil && old.child.item == u.child.item && !old.child.gone {
			u.inherit(old, u.members[0], old.members[0])
			u.child.outdated = old.child.outdated
			f.index(u)
		}
	}
	if f.heir != nil {
		f.wake(f.heir.reading[0].Keys.Diff(keys), time.Time{})
	}
	if f.heir = nil; !f.env.Noop {
		stage.Recover(dests, f.env.warn) // files that were staged, but not yet recorded
	}
}

// conclude reports on the resource as a whole, and returns false while its files still have work.
func (f *fan) conclude() bool {
	f.dropGone()
	var failed []string
	for _, u := range f.active {
		if u.busy || u.need > needNothing && !u.blocked {
			return false
		}
		if u.err != nil {
			failed = append(failed, u.child.Key)
		}
	}
	for _, u := range f.active {
		// Or a file that someone puts there meanwhile would count as confd's.
		if u.err != nil && !u.child.gone && absent(u.child.dest) {
			f.forget(u.child)
		}
	}
	f.active = slices.DeleteFunc(f.active, func(u *unit) bool {
		u.child.active = u.need > needNothing || u.err != nil || u.edit.err != nil || f.group.debt.owed[u.members[0]]
		return !u.child.active
	})
	good := len(failed) < len(f.children)
	for name := range f.refused {
		failed = append(failed, f.each.item(name).Key)
	}
	if f.record != nil && !f.env.Noop {
		if err := f.record.Flush(); err != nil {
			f.warnOnce(fmt.Errorf("%s: %w", f.at("dest"), err))
		}
	}
	if !f.unconcluded || f.parent.err != nil {
		return true
	}
	// A child that is retried may yet be the first to succeed.
	f.unconcluded = len(failed) > 0
	if len(failed) == 0 || good {
		f.env.ledger.applied(f.spec, false)
		f.env.cache.put(f.spec, f.reading[0], failed...)
	} else {
		f.env.ledger.tried(f.spec)
	}
	if f.editErr != nil {
		f.parent.note(f.editErr)
	}
	return true
}

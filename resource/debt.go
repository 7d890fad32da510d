package resource

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/internal/status"
)

const firstReloadRetry, signalRetry = 200 * time.Millisecond, 5 * time.Second

// debt is the reload that a group owes its service. Markers beside the files
// carry it to the next run.
type debt struct {
	group *group
	owed  map[*member]bool
	// inherited says that all of it is from an earlier run.
	inherited bool
	// scheduled says that it is to be paid at dueAt, with retries more tries after that.
	scheduled bool
	dueAt     time.Time
	retries   int
	backoff   backoff.BackOff
	// since is when the oldest change of keys behind it arrived, if there was one.
	since time.Time
	// doubted has the units that were rolled back while the service took no files at all.
	doubted []*unit
}

func (g *group) commands() bool  { return !g.env.SyncOnly && !g.env.Noop }
func (g *group) verifies() bool  { return g.commands() && g.policy.verifyCmd != "" }
func (g *group) rollsBack() bool { return g.reloads() && g.policy.rollback }

// inherit takes on the debts of earlier runs for the units.
func (d *debt) inherit(units ...*unit) {
	g := d.group
	for _, u := range units {
		for _, m := range u.members {
			switch {
			case !g.commands() || !stage.Owed(m.destPath):
			case g.reloads():
				d.inherited = d.inherited || len(d.owed) == 0
				d.owe(m)
				d.remind()
				g.env.Log.Info(fmt.Sprintf("A reload for %s is still owed from an earlier run", m.dest))
			default:
				d.forget(m) // it no longer has a reload, or its service is about to start
			}
		}
	}
}

// add takes on the reload for changes whose markers are already made.
func (d *debt) add(changes []*change) {
	if !d.group.reloads() {
		return
	}
	for _, c := range changes {
		for _, m := range c.owners {
			d.owe(m)
		}
		if d.since.IsZero() || !c.since.IsZero() && c.since.Before(d.since) {
			d.since = c.since
		}
	}
	d.inherited, d.scheduled = false, false
	d.remind()
}

func (d *debt) owe(m *member) {
	d.owed[m] = true
	d.group.env.ledger.owe(m.spec, true)
}

// remind has a debt that was given up on tried again, with its retries anew.
func (d *debt) remind() {
	if len(d.owed) > 0 && !d.scheduled {
		d.scheduled, d.dueAt, d.retries = true, time.Now(), d.group.policy.retries
		d.backoff.Reset()
	}
}

func (d *debt) due() bool    { return d.scheduled }
func (d *debt) dueNow() bool { return d.scheduled && !d.dueAt.After(time.Now()) }

// forgiven reports whether a failure to pay is only a warning. It keeps
// `until confd -onetime; do sleep 1; done` from looping until the service is up.
func (d *debt) forgiven() bool { return d.inherited && d.group.env.once }

// blocks reports whether the service has failed to take a file of u.
func (d *debt) blocks(u *unit) bool {
	if len(d.owed) == 0 || d.forgiven() {
		return false
	}
	for u := range withChildren(u) {
		if slices.ContainsFunc(u.members, func(m *member) bool { return d.owed[m] }) {
			return true
		}
	}
	return false
}

func (d *debt) files() []string {
	var files []string
	for m := range d.owed {
		files = append(files, m.destPath)
	}
	slices.Sort(files)
	return files
}

// pay tries the reload once. Unless the set on disk has just been verified, it is now.
func (d *debt) pay(verified bool) {
	if len(d.owed) == 0 {
		return
	}
	var err error
	if !verified && d.group.verifies() {
		unlock := d.group.env.lockVerify(d.group.policy.verifyCmd)
		err = d.group.verify(d.files())
		defer soon(unlock)()
	}
	if err == nil {
		err = d.reload()
	}
	d.settle(err)
}

func (d *debt) reload() error {
	g := d.group
	defer func() { g.pacer.lastReload = time.Now() }()
	if !shell.NamesDest(g.policy.reload.cmd) {
		return g.reloadService(d.files())
	}
	var first error
	failed := map[string]bool{}
	for _, file := range d.files() {
		if err := g.reloadService([]string{file}); err != nil {
			first, failed[file] = cmp.Or(first, err), true
		}
	}
	for m := range d.owed {
		if first != nil && !failed[m.destPath] && !g.rollsBack() {
			d.forget(m)
		}
	}
	return first
}

// settle records the outcome of one try.
func (d *debt) settle(err error) {
	files := d.files()
	subject := files[0]
	if len(files) > 1 {
		subject = fmt.Sprintf("%s and %d more", files[0], len(files)-1)
	}
	level, next := slog.LevelError, ""
	switch {
	case err == nil:
		d.group.env.Log.Info("Reloaded for " + subject)
		if !d.since.IsZero() {
			d.group.env.ledger.reloaded(time.Since(d.since))
		}
		d.clear()
		return
	case d.forgiven():
		d.scheduled = false
		level, next = slog.LevelWarn, "it stays owed from an earlier run"
	case d.group.env.stopping():
		d.scheduled = false
		next = "it stays owed until the next start"
	case d.retries > 0:
		wait := d.backoff.NextBackOff()
		d.retries, d.dueAt = d.retries-1, time.Now().Add(wait)
		next = fmt.Sprintf("trying again in %s", wait.Round(10*time.Millisecond))
	case d.group.policy.reload.pidFile != "" && !d.group.env.once && stepOf(err) == status.Reload:
		// The service may only be slow to start, and a signal that finds nobody does no harm.
		if d.dueAt, next = time.Now().Add(signalRetry), fmt.Sprintf("trying again every %s", signalRetry); d.retries < 0 {
			level = slog.LevelDebug
		}
		d.retries = -1
	default:
		d.scheduled = false
		next = "it stays owed until the next change, SIGHUP or start"
	}
	for m := range d.owed {
		d.group.env.ledger.reloadFailed(m.spec, err)
	}
	d.group.env.report(level, err, "Cannot reload for %s: %v; %s", subject, err, next)
}

func (d *debt) clear() {
	for m := range d.owed {
		d.forget(m)
	}
	d.scheduled, d.inherited, d.since = false, false, time.Time{}
	for _, u := range d.doubted {
		if u.held == heldByReload && !sameContents(u.rejected, u.pardoned) {
			u.pardoned = u.rejected
			u.ask(needRetrial)
		}
	}
	d.doubted = nil
}

// rolledBack reloads the old files. If even they fail, the new ones were perhaps not
// at fault, and get one more chance when the service takes a reload again.
func (d *debt) rolledBack(changes []*change) {
	d.since = time.Time{}
	if d.pay(true); len(d.owed) > 0 {
		for _, c := range changes {
			d.doubted = append(d.doubted, c.unit)
		}
	}
}

func (d *debt) forget(m *member) {
	delete(d.owed, m)
	d.group.env.ledger.owe(m.spec, false)
	if err := stage.Paid(m.destPath); err != nil {
		d.group.env.Log.Warn(fmt.Sprintf("Cannot remove a reload marker, so the next start reloads again: %v", err))
	}
}

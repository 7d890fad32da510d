package resource

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/status"
)

// badEdit is the failure of a unit's edited templates.
type badEdit struct {
	err error
	// held and rejected are as for the unit.
	held     hold
	rejected [][]byte
	// skip sends the next job straight to the proven templates.
	skip bool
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
	u := c.unit
	c.settle(nil)
	for i, m := range u.members {
		u.env.ledger.applied(m.spec, slices.Contains(c.owners, m))
		u.env.ledger.differs(m.spec, m.differs)
		if !c.kept {
			u.env.cache.wrote(m.spec, c.contents[i], u.child != nil && c.child.gone)
		}
		if u.child == nil {
			u.env.cache.put(m.spec, c.readings[i])
		}
	}
	if u.child != nil {
		u.child.fan.confirm(c)
	}
	if c.editErr != nil {
		c.standIn()
		return
	}
	u.edit = badEdit{}
	u.backoff.Reset()
	for _, m := range u.members {
		m.proven = m.latest
	}
}

// standIn records that the proven templates have served in place of the edited ones.
func (c *change) standIn() {
	u := c.unit
	if u.edit.err == nil || u.edit.err.Error() != c.editErr.Error() {
		u.env.report(slog.LevelError, c.editErr, "Cannot use the edited template of %s, so its last good version keeps running: %v", u.dests(), c.editErr)
		u.edit = badEdit{err: c.editErr}
		u.backoff.Reset()
	}
	if u.edit.held == notHeld {
		u.retryAt = time.Now().Add(u.backoff.NextBackOff())
	}
	u.note(c.editErr)
}

// fail records a failure that may pass, and sets a time to try again.
func (c *change) fail(err error) {
	u := c.unit
	if errors.Is(err, context.Canceled) {
		u.ask(needRender)
		return
	}
	level, lead := slog.LevelError, "Cannot update"
	_, awaited := errors.AsType[missingKeys](err)
	if awaited = awaited && !u.env.once && u.env.waiting(); awaited {
		level, lead = slog.LevelInfo, "Waiting to write"
		err = fmt.Errorf("%w (until -wait is over)", err)
	}
	if !c.quiet {
		u.backoff.Reset()
	} else if u.err != nil && u.err.Error() == err.Error() {
		level = slog.LevelDebug
	}
	u.env.report(level, err, "%s %s: %v", lead, u.dests(), err)
	c.settle(err)
	wait := u.backoff.NextBackOff()
	if awaited {
		wait = min(wait, time.Until(u.env.waitUntil))
		u.await(err, u.env.waitUntil)
	} else {
		u.note(err)
	}
	u.retryAt = time.Now().Add(wait)
}

// reject records that a command refused the content itself.
func (c *change) reject(by hold, err error) {
	u := c.unit
	level := slog.LevelError
	if c.repeat {
		level = slog.LevelWarn
	}
	what := "the new"
	if c.child != nil && c.child.gone {
		what = "the removal of"
	}
	u.env.report(level, err, "Rejected %s %s, so all stays as it was (%s): %v", what, u.dests(), u.files(), err)
	u.note(err)
	if c.editErr == nil && u.edited() {
		// The keys may have changed too, and the proven templates must follow them.
		u.err, u.edit = err, badEdit{err: err, held: by, rejected: c.contents, skip: true}
		u.ask(c.need)
		return
	}
	c.settle(err)
	u.held, u.rejected = by, c.contents
}

// block leaves the unit to wait for a dependency that has failed.
func (u *unit) block(dependency string) {
	err := during(status.Depends, fmt.Errorf("it depends on %s, which has failed", dependency))
	if u.err == nil || u.err.Error() != err.Error() {
		u.env.Log.Error(fmt.Sprintf("Cannot update %s (%s): %v", u.dests(), u.files(), err))
		if u.env.waiting() {
			u.await(err, u.env.waitUntil)
		} else {
			u.note(err)
		}
	}
	u.ask(needRender)
	u.err, u.blocked, u.retryAt = err, true, time.Time{}
}

func (u *unit) note(err error) {
	for _, s := range u.specs {
		u.env.ledger.failed(s, err)
	}
}

// await notes a failure that counts as the unit's first pass only from until on, or never if that is zero.
func (u *unit) await(err error, until time.Time) {
	for _, s := range u.specs {
		u.env.ledger.awaits(s, err, until)
	}
}

// stepError is a failure with the step at which it occurred.
type stepError struct {
	error
	step status.Step
}

func (e stepError) Unwrap() error { return e.error }

func during(step status.Step, err error) error {
	if _, known := errors.AsType[stepError](err); err == nil || known {
		return err
	}
	return stepError{err, step}
}

func stepOf(err error) status.Step {
	if e, ok := errors.AsType[stepError](err); ok {
		return e.step
	}
	if e, ok := errors.AsType[*commandError](err); ok {
		return status.Step(strings.TrimSuffix(e.key, "_cmd"))
	}
	return status.Write
}

package render

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/foreach"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

// Change is a target's staged and checked files, or why there are none.
type Change struct {
	*job
	editions []*edition
	outputs  []*output // by resource
	sum      string
	staged   []*stage.File
	err      error
	// kept says that the files stay as they are, being newer than the cached keys.
	refused, kept, contested, differs bool
	// written is the sum of a child's new file, and present that of confd's file that it replaces.
	written, present string
	// kind and keys are its cause, and replaced is for the history.
	kind     status.Kind
	keys     []changedKeys
	replaced []replaced
	halves   []apply.Half
	// handedOver says that a transaction has the files.
	handedOver atomic.Bool

	// Undone is what Noop has left.
	Undone []Undone
}

// Undone is a change to one dest that Noop does not make.
type Undone struct {
	Resource           *spec.Resource
	Dest, Path         string
	Old, New           []byte
	OldAttrs, NewAttrs stage.Attrs
	Created, Removed   bool
	Check              string
}

// Files returns the staged files, which are then the caller's to discard.
func (c *Change) Files() []*stage.File {
	c.handedOver.Store(true)
	return c.staged
}

// Contested reports whether a dest was locked when it was compared.
func (c *Change) Contested() bool { return c.contested }

func (c *Change) discard() {
	for _, f := range c.staged {
		f.Discard()
	}
	c.staged = nil
}

func (j *job) warn(err error) { j.renderer.logOnce(j.Setup, slog.LevelWarn, err.Error()) }

// note logs a line about a file. Unless a check is about to keep it waiting, it goes with the outcome, and so comes in order.
func (j *job) note(s *spec.Resource, path string, level slog.Level, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); s.Check != nil {
		j.Commands.With("resource", s.Name, "dest", path).Report(level, nil, text)
	} else {
		j.notes = append(j.notes, schedule.Note{Level: level, Text: text, Resource: s.Name, Dest: path})
	}
}

// stage writes the i-th output beside its dest. It returns nil if dest needs no change.
func (c *Change) stage(i int) (f *stage.File, err error) {
	s, file, o := c.Resources[i], c.files[i], c.outputs[i]
	if o.stays {
		return nil, nil
	}
	dest, err := stage.Compare(file.Path, o.content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.At("dest"), err)
	}
	// After the comparison, which may have seen a file that another confd is about to take back.
	locked := !c.Noop && stage.Locked(file.Path)
	want := s.Attrs(dest, o.secret, c.warn)
	same := dest.Same && dest.Attrs == want
	if c.KeepStageFile || !c.Noop && (!same || locked) {
		if f, err = stage.Write(file.Path, o.content, want, c.warn); err != nil {
			return nil, fmt.Errorf("%s: cannot stage the new file: %w", s.At("dest"), err)
		}
		// An owner or mode that cannot be had is no reason to reload again and again.
		same = dest.Same && dest.Attrs == f.Attrs
		c.keep(s, f)
	}
	if same {
		c.note(s, file.Path, slog.LevelDebug, "Target config %s in sync", file.Typed)
	} else {
		c.note(s, file.Path, slog.LevelInfo, "Target config %s out of sync", file.Typed)
	}
	if !c.Noop && (!same || locked) {
		if o.secret && !dest.Exists && !s.HasMode() {
			c.renderer.logOnce(c.Setup, slog.LevelInfo, fmt.Sprintf("%s holds a secret, so it is created with mode %04o; set mode in %s to change that", file.Typed, want.Mode, s.File))
		}
		c.noteOld(i, file.Path, dest, o)
		c.noteHalves(s, file.Path, o)
		c.staged, c.contested = append(c.staged, f), c.contested || locked
		return f, nil
	}
	if f != nil {
		f.Discard()
	}
	if same {
		return nil, nil
	}
	undone := Undone{Dest: file.Typed, New: o.content, OldAttrs: dest.Attrs, NewAttrs: want, Created: !dest.Exists}
	if !c.SyncOnly {
		undone.Check = s.CheckCmd
	}
	return nil, c.leaveUndone(s, file.Path, undone)
}

func (c *Change) keep(s *spec.Resource, f *stage.File) {
	if !c.KeepStageFile {
		return
	}
	if kept, err := f.Keep(); err != nil {
		c.note(s, f.Dest, slog.LevelWarn, "Cannot keep the staged file of %s: %v", f.Dest, err)
	} else {
		c.note(s, f.Dest, slog.LevelInfo, "Keeping staged file: %s", kept)
	}
}

func (c *Change) leaveUndone(s *spec.Resource, path string, undone Undone) (err error) {
	if c.differs = true; !c.Preview {
		c.note(s, path, slog.LevelWarn, "Noop mode enabled. %s will not be modified", undone.Dest)
		return nil
	}
	if undone.Resource, undone.Path = s, path; !undone.Created {
		undone.Old, err = os.ReadFile(path)
	}
	c.Undone = append(c.Undone, undone)
	return err
}

// noteChild finds the sums for the record.
func (c *Change) noteChild(staged *stage.File) {
	if c.written = c.outputs[0].sum; staged == nil {
		return
	}
	if c.present = c.child.Present(); c.Resources[0].Check != nil { // which may have rewritten it
		if content, err := stage.Read(staged.Path); err == nil {
			c.written = stage.Sum(content)
		}
	}
}

// stageRemoval has a file of the child removed, if it is as confd has left it.
func (c *Change) stageRemoval(path string) error {
	s, typed := c.Resources[0], path
	if path == c.child.Path {
		typed = c.child.Typed
	}
	dest, err := stage.Compare(path, nil)
	switch {
	case stage.Absent(path):
	case err != nil || foreach.Holds(path, c.child.Remove[path]) == "":
		c.note(s, path, slog.LevelWarn, "Leaving %s although its child key %q was deleted, because the file has changed since confd wrote it; remove it yourself", typed, c.child.Name)
	case c.Noop:
		c.note(s, path, slog.LevelInfo, "Target config %s out of sync", typed)
		return c.leaveUndone(s, path, Undone{Dest: typed, OldAttrs: dest.Attrs, Removed: true})
	default:
		c.noteOld(0, path, dest, nil)
		c.staged = append(c.staged, stage.Removal(path, c.warn))
	}
	return nil
}

// noteWritten tells the record and the cache what the dests now hold.
func (c *Change) noteWritten() {
	for i, o := range c.outputs {
		if c.given == nil { // or the cache would take them for what its keys give
			c.Input.Cache.Wrote(c.Resources[i], c.files[i].Path, o.sum)
		}
	}
	if c.child == nil {
		return
	}
	for path := range c.child.Remove {
		c.Input.Cache.Wrote(c.Resources[0], path, "")
	}
	if c.written != "" {
		c.set.Put(*c.child, c.written)
	}
}

// Record notes the children's files that are about to change, so that even after a crash they
// are known to be confd's. It returns, for each change, why that has failed.
func Record(changes []*Change) []error {
	removals := map[*foreach.Set][]string{}
	var firsts []*Change
	for _, c := range changes {
		if c.child == nil {
			continue
		}
		if _, known := removals[c.set]; !known {
			removals[c.set], firsts = nil, append(firsts, c)
		}
		for _, f := range c.staged {
			if f.Removes() {
				removals[c.set] = append(removals[c.set], f.Dest)
			} else {
				c.set.Put(*c.child, slices.Compact([]string{c.present, c.written})...)
			}
		}
	}
	failed := map[*foreach.Set]error{}
	for _, c := range firsts {
		c.Input.Cache.Removing(c.Resources[0], removals[c.set])
		failed[c.set] = c.set.Flush()
	}
	errs := make([]error, len(changes))
	for i, c := range changes {
		errs[i] = failed[c.set]
	}
	return errs
}

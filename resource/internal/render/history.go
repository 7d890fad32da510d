package render

import (
	"maps"
	"os"
	"slices"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

const (
	// longestOld bounds what is read of a file that is about to be replaced. A longer one has the sum unread.
	longestOld = 64 << 20
	unread     = "unread"
)

// replaced is a dest that a change alters, with what was there.
type replaced struct {
	place state.Place
	// next is nil for a removal.
	next           *output
	old            []byte
	exists, unread bool
	// open says that anyone could read it.
	open bool
	// found is the sum that the history has for a dest which holds next already.
	found string
}

func (c *Change) place(i int, dest string) state.Place {
	p := state.Place{Resource: c.Resources[i].Name, Dest: dest}
	if c.child != nil {
		p.Child = c.child.Name
	}
	return p
}

// noteOld keeps what dest holds, for the history.
func (c *Change) noteOld(i int, path string, dest stage.Dest, next *output) {
	if c.History == nil {
		return
	}
	r := replaced{place: c.place(i, path), next: next, exists: dest.Exists, open: dest.Mode&0o004 != 0}
	if dest.Exists {
		r.old, r.unread = readOld(path)
	}
	c.replaced = append(c.replaced, r)
}

// noteFound adds the dests that have their new content without the history's knowledge, as after an edit by hand or
// a crash. A rollback would otherwise skip a version, or mix those of a bundle. It reports whether there are any.
func (c *Change) noteFound() (found bool) {
	if c.History == nil || c.kept {
		return false
	}
	for i, o := range c.outputs {
		place := c.place(i, c.files[i].Path)
		if last := c.History.Superseded(place, o.sum); last != "" && !o.stays && !slices.ContainsFunc(c.replaced, func(r replaced) bool { return r.place == place }) {
			c.replaced, found = append(c.replaced, replaced{place: place, next: o, found: last}), true
		}
	}
	return found
}

// logFound makes one entry for all children that were found so.
func (r *Renderer) logFound() {
	var changes []*Change
	for _, id := range slices.Sorted(maps.Keys(r.found)) {
		c := r.found[id]
		if changes = append(changes, c); c.kind == "" {
			c.explain()
		}
	}
	clear(r.found)
	Log(changes, schedule.Entry{Outcome: status.Applied}, time.Now())
	for _, c := range changes {
		c.noteWorked()
	}
}

func readOld(path string) (content []byte, unread bool) {
	if info, err := os.Stat(path); err != nil || info.Size() > longestOld {
		return nil, true
	}
	content, err := os.ReadFile(path)
	return content, err != nil
}

// unknownKind reports whether the value of key is from a source that may not be cached.
func unknownKind(r backends.Reading, key string) bool {
	return slices.ContainsFunc(r.Layers, func(l backends.Layer) bool {
		if l.Source.CacheID != "" {
			return false
		}
		_, has := l.Keys.Get(key)
		return has
	})
}

func (e *Env) content(o *output) *state.Content {
	return &state.Content{Bytes: o.content, Sum: o.sum, Private: o.private && !e.KeepSecrets}
}

// Log puts changes of one step that have ended alike in the history, and returns the entries.
func Log(changes []*Change, entry schedule.Entry, at time.Time) (logged []status.Change) {
	var kinds []status.Kind
	for _, c := range changes {
		if c.History != nil && !slices.Contains(kinds, c.kind) {
			kinds = append(kinds, c.kind)
		}
	}
	for _, kind := range kinds {
		alike := slices.DeleteFunc(slices.Clone(changes), func(c *Change) bool { return c.kind != kind })
		change := status.Change{Time: at, Cause: causeOf(alike...), Outcome: entry.Outcome, Step: entry.Step, Error: entry.Error}
		for _, s := range alike[0].Resources {
			change.Resources = append(change.Resources, s.Name)
		}
		var files []state.File
		var contents []*state.Content
		for _, c := range alike {
			if entry.Outcome == status.Applied || entry.Outcome == status.Installed {
				c.noteFound()
			}
			for _, r := range c.replaced {
				file, old, next := c.describe(r)
				files, contents = append(files, file), append(contents, old, next)
			}
			c.replaced = nil
		}
		logged = append(logged, alike[0].History.Add(change, files, contents))
	}
	return logged
}

// describe takes the old content to be secret unless all could read it, and neither the new nor the last good one is.
func (c *Change) describe(r replaced) (file state.File, old, next *state.Content) {
	if file.Place = r.place; r.next != nil {
		file.New, next = state.Version{Sum: r.next.sum, Secret: r.next.secret}, c.content(r.next)
	}
	if file.Old = r.found; r.unread {
		file.Old = unread
	} else if r.exists {
		file.Old = stage.Sum(r.old)
		old = &state.Content{Bytes: r.old, Sum: file.Old, Private: !c.KeepSecrets && (!r.open || next == nil || next.Private || c.History.Private(r.place)), Spare: true}
	}
	return file, old, next
}

// noteWorked tells the history that the service has the files of c.
func (c *Change) noteWorked() {
	if c.History == nil || c.kept {
		return
	}
	for i, o := range c.outputs {
		if !o.stays {
			c.History.Worked(c.place(i, c.files[i].Path), state.Version{Sum: o.sum, Secret: o.secret}, c.content(o))
		}
	}
	if c.child != nil {
		for dest := range c.child.Remove {
			c.History.Worked(c.place(0, dest), state.Version{}, nil)
		}
		if c.child.Gone {
			c.History.Worked(c.place(0, c.child.Path), state.Version{}, nil)
		}
	}
}

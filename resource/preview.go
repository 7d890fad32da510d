package resource

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
)

// Preview is the files of one group that would change together, if any, and the commands that would follow.
type Preview struct {
	Files    []PreviewFile
	Commands []PreviewCommand
}

// PreviewFile is the change to one dest.
type PreviewFile struct {
	Dest               string
	Old, New           []byte
	OldAttrs, NewAttrs Attrs
	Created, Removed   bool
	// Check is the check_cmd that would run, or "".
	Check string
	// Result is set by [Runner.Check]. So is Blocked, if another file's failed check keeps this one from being installed.
	Result  Check
	Blocked error

	path     string
	resource *spec.Resource
}

// Attrs are the mode and the ownership of a file.
type Attrs struct {
	Mode     fs.FileMode
	UID, GID int
}

// PreviewCommand is a verify_cmd, reload_cmd, reload_signal or health_cmd, as Key says.
type PreviewCommand struct{ Key, Line string }

// undone is what Noop has left of one change.
type undone struct {
	rank  int
	files []render.Undone
}

func (e *engine) keepUndone(w *worker, c *render.Change, outcome schedule.Outcome) {
	if outcome == schedule.Applied && len(c.Undone) > 0 {
		e.undone[w.group] = append(e.undone[w.group], undone{w.rank, c.Undone})
	}
}

// preview reports what a group's round has left undone, with the commands that would follow.
func (e *engine) preview(key string) {
	changes, g, o := e.undone[key], e.groups[key], e.config.Load()
	if delete(e.undone, key); g == nil || o.Preview == nil || !o.Noop {
		return
	}
	slices.SortFunc(changes, func(a, b undone) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.files[0].Dest, b.files[0].Dest)) })
	var p Preview
	for _, c := range changes {
		for _, f := range c.files {
			p.Files = append(p.Files, PreviewFile{
				Dest: f.Dest, Old: f.Old, New: f.New, OldAttrs: Attrs(f.OldAttrs), NewAttrs: Attrs(f.NewAttrs),
				Created: f.Created, Removed: f.Removed, Check: f.Check, path: f.Path, resource: f.Resource,
			})
		}
	}
	reloads := !o.SyncOnly && g.Policy.Reloads()
	if len(p.Files) == 0 && (!reloads || !e.once || !e.owesOnDisk(g)) {
		return
	}
	if line := g.Policy.VerifyCmd; line != "" && !o.SyncOnly {
		p.Commands = append(p.Commands, PreviewCommand{"verify_cmd", line})
	}
	if reloads {
		p.Commands = append(p.Commands, describe(g.Policy.Reload))
	}
	if line := g.Policy.HealthCmd; line != "" && !o.SyncOnly {
		p.Commands = append(p.Commands, PreviewCommand{"health_cmd", line})
	}
	e.show(g.Steps[len(g.Steps)-1].Rank, func() { o.Preview(p) })
}

func (e *engine) owesOnDisk(g *plan.Group) bool {
	return slices.ContainsFunc(g.Steps, func(st *plan.Step) bool {
		return slices.ContainsFunc(st.Resources, func(s *spec.Resource) bool { return slices.ContainsFunc(e.files.Recorded(s), stage.Owed) })
	})
}

func describe(r spec.Reload) PreviewCommand {
	switch {
	case r.Cmd != "":
		return PreviewCommand{"reload_cmd", r.Cmd}
	case r.Restart:
		return PreviewCommand{"reload_signal", "restart the program"}
	case r.PIDFile != "":
		return PreviewCommand{"reload_signal", fmt.Sprintf("%s to the process in %s", child.SignalName(r.Signal), r.PIDFile)}
	}
	return PreviewCommand{"reload_signal", child.SignalName(r.Signal) + " to the program"}
}

package resource

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/internal/made"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/internal/stage"
)

// childJob is the part of a job that is about a file of for_each.
type childJob struct {
	item
	root, dest           string
	gone, lost, outdated bool
	edition              *edition
	// own has the sums that the resource's record has for the file, and others those of other records.
	own, others []string
	// folders is how many the job has made.
	folders int
	// present is the sum of the file that the job would replace, if that is confd's.
	present []string
}

func (c *offspring) begin() *childJob {
	f := c.fan
	j := &childJob{
		item: c.item, root: f.each.root, dest: c.dest, gone: c.gone, lost: c.lost, outdated: c.outdated,
		edition: f.edition, own: f.record.Get(c.dest).Sums, others: f.others[c.dest],
	}
	c.outdated = false
	return j
}

// noteRead adds path to reads, unless any change there wakes the child anyway.
func (c *childJob) noteRead(reads []string, path string) []string {
	if keypath.Within(path, c.Key) || len(reads) > 0 && reads[len(reads)-1] == path {
		return reads
	}
	return append(reads, path)
}

func (j job) prepareChild(ctx context.Context, checks *checker) *change {
	m := j.unit.members[0]
	for _, d := range []*draft{m.latest, m.proven} {
		if d != nil && j.child.outdated {
			d.rendered = false
		}
	}
	if j.child.gone {
		return j.prepareRemoval(m)
	}
	if m.latest == nil || m.latest.edition != j.child.edition {
		m.latest = &draft{edition: j.child.edition}
	}
	if len(j.child.own) == 0 {
		j.child.folders = missingFolders(j.child.root, j.child.dest)
	}
	c := j.prepareWith(ctx, checks, func(*member) error { return nil })
	if c.err != nil || c.stuck() || c.kept {
		return c
	}
	content := c.contents[0]
	for _, f := range c.files {
		if old, err := stage.Read(j.child.dest); err == nil && slices.Contains(slices.Concat(j.child.own, j.child.others), made.Sum(old)) {
			j.child.present = []string{made.Sum(old)}
		}
		if f.Unlock(); m.check != nil { // which may have rewritten it
			if written, err := stage.Read(f.Path); err == nil {
				content = written
			}
		}
	}
	c.sum = made.Sum(content)
	return c
}

// mayWrite refuses a file that someone else has made. One that needs no change is taken on.
func (c *childJob) mayWrite(m *member) error {
	if len(c.own) > 0 {
		return nil
	}
	if _, err := os.Lstat(c.dest); err != nil {
		return nil // staging reports any failure but absence
	}
	if holds(c.dest, append(slices.Clone(c.others), made.Sum(m.content))) {
		return nil
	}
	return fmt.Errorf("%s: the child %q is refused, since confd has not made the file that is there; remove that file, or rename the child",
		m.at("for_each"), c.Name)
}

func holds(path string, sums []string) bool {
	content, err := stage.Read(path)
	return err == nil && slices.Contains(sums, made.Sum(content))
}

// prepareRemoval has the file of a child that has gone removed, if it is as confd has left it.
func (j job) prepareRemoval(m *member) *change {
	c := &change{job: j, contents: [][]byte{[]byte("\x00removed")}}
	if c.repeat = sameContents(c.contents, j.rejected); c.stuck() || j.child.lost {
		return c
	}
	// An edit of the template is beside the point now, and must not answer for a rejection.
	m.latest, m.proven = nil, nil
	dest, err := stage.Compare(m.destPath, nil)
	switch {
	case absent(m.destPath) || len(j.child.own) == 0:
	case err != nil || !holds(m.destPath, j.child.own):
		m.env.Log.Warn(fmt.Sprintf("Leaving %s although its child %q has gone, since it is not as confd wrote it; remove it yourself", m.dest, j.child.Name))
	case m.env.Noop:
		m.env.Log.Info(fmt.Sprintf("Target config %s out of sync", m.dest))
		m.leaveUndone(preview.File{OldAttrs: dest.Attrs, Removed: true})
	default:
		c.files, c.owners = []*stage.File{stage.Removal(m.destPath, m.warnOnce)}, []*member{m}
	}
	return c
}

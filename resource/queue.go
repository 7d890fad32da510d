package resource

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/confd/confd/internal/stage"
)

// longestQueue bounds the staged files that wait to be swapped, and also those that are staged ahead.
const longestQueue = 256

// notices reports whether u could tell that the queued files are not in place yet.
func (p *pass) notices(u *unit) bool {
	if p.ahead.has(u) || len(p.queue) == 0 {
		return len(p.queue) >= longestQueue
	}
	if len(p.queue) >= longestQueue || len(u.after) > 0 || p.feeds(p.queue[len(p.queue)-1].files) {
		return true
	}
	return slices.ContainsFunc(u.members, func(m *member) bool {
		return m.check != nil || m.access.owner != "" && p.queued("passwd") || m.access.group != "" && p.queued("group") ||
			p.queuedTemplate(m) || m.compile(nil) != nil || m.latest.tmpl.ReadsFiles() || m.each != nil || isLink(m.destPath)
	})
}

// feeds reports whether one of the files is an input of the store.
func (p *pass) feeds(files []*stage.File) bool {
	return slices.ContainsFunc(files, func(f *stage.File) bool { return p.feed.Reads(f.Dest) })
}

// queuedTemplate reports whether m's template may be a queued file, by any path.
func (p *pass) queuedTemplate(m *member) bool {
	return p.queued(filepath.Base(m.src)) || p.queued(m.templateFile())
}

// templateFile returns the base name of the file that m's template is, or leads to.
func (m *member) templateFile() string {
	file := m.templatePath()
	if isLink(file) {
		file, _ = filepath.EvalSymlinks(file)
	}
	return filepath.Base(file)
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (p *pass) queued(name string) bool {
	return slices.ContainsFunc(p.queue, func(c *change) bool {
		return slices.ContainsFunc(c.files, func(f *stage.File) bool { return filepath.Base(f.Dest) == name })
	})
}

func filesOf(changes []*change) (files []*stage.File) {
	for _, c := range changes {
		files = append(files, c.files...)
	}
	return files
}

// flush swaps the queued files in, in order.
func (p *pass) flush(ctx context.Context) {
	files := filesOf(p.queue)
	stage.Sync(files)
	if p.feeds(files) {
		p.fresh = 0
	}
	for len(p.queue) > 0 {
		plan := p.queue[0].unit.group
		n := slices.IndexFunc(p.queue, func(c *change) bool { return c.unit.group != plan })
		if n < 0 {
			n = len(p.queue)
		}
		p.siftBeside(ctx, p.groups[plan])
		p.open[p.groups[plan]].install(p.queue[:n])
		p.queue = p.queue[n:]
	}
}

package resource

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/spec"
)

// longestSegment bounds the files that are open at once.
const longestSegment = 64

// segment returns how many of the workers cannot notice each other, and so can go side by side.
func (p *pass) segment(workers []*worker) int {
	dests, templates := map[string]bool{}, map[string]bool{} // by base name, since a file has many paths
	verifiers := map[string]*plan.Group{}
	for n, w := range workers[:min(len(workers), longestSegment)] {
		st, s := w.step, w.step.Resources[0]
		names := templateNames(filepath.Join(w.setup.Templates.Dir, s.Src))
		line := p.policies[st.Group].VerifyCmd
		if n > 0 && (st.Rank >= p.fresh && !p.cached || dests[names[0]] || dests[names[1]] || templates[filepath.Base(s.Path)] ||
			line != "" && verifiers[line] != nil && verifiers[line] != st.Group) {
			return n
		}
		if w.noticesOthers() {
			return max(n, 1)
		}
		if p.feeds(st) || isLast(st) && p.hasCommands(st.Group) {
			return n + 1
		}
		dests[filepath.Base(s.Path)], templates[names[0]], templates[names[1]], verifiers[line] = true, true, true, st.Group
	}
	return min(len(workers), longestSegment)
}

// noticesOthers reports whether w could tell which of the other resources have been applied.
func (w *worker) noticesOthers() bool {
	s := w.step.Resources[0]
	return w.environment || len(w.step.Resources) > 1 || len(w.step.After) > 0 || s.Check != nil || s.ForEach != nil || s.NamesAccount() || isLink(s.Path) || w.ReadsFiles(w.setup)
}

// feeds reports whether a file of st is an input of the store.
func (p *pass) feeds(st *plan.Step) bool {
	return slices.ContainsFunc(st.Resources, func(s *spec.Resource) bool { return slices.ContainsFunc(p.files.Recorded(s), p.feed.Reads) })
}

// templateNames returns the base names of file and of what it leads to.
func templateNames(file string) [2]string {
	target := file
	if isLink(file) {
		target, _ = filepath.EvalSymlinks(file)
	}
	return [2]string{filepath.Base(file), filepath.Base(target)}
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

package foreach

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/internal/stage"
)

// Work is a child as one render finds it, and what the records then said of its files.
type Work struct {
	Child
	// Remove has the files that are to go, each with the sums that confd may have left in it.
	Remove map[string][]string
	// own has the sums that the resource's records have for Path, and others those of other records.
	own, others []string
	restored    bool
}

func (s *Set) entry(dest string) Entry {
	for _, r := range s.records {
		if e := r.Get(dest); len(e.Sums) > 0 {
			return e
		}
	}
	return Entry{}
}

// put makes dest's entry the only one, so that no stale record is left to claim the file later.
func (s *Set) put(dest string, e Entry) {
	if s.own == nil || !strings.HasPrefix(dest, strings.TrimSuffix(s.own.folder, string(filepath.Separator))+string(filepath.Separator)) {
		return // the resource has been edited since, and the entry that the file has must do
	}
	for _, r := range slices.Concat(s.records, s.strangers) {
		if r != s.own {
			r.Put(dest, Entry{})
		}
	}
	s.own.Put(dest, e)
}

func (s *Set) drop(dest string) {
	for _, r := range s.records {
		r.Put(dest, Entry{})
	}
}

// Begin starts a render of the child whose file is dest. One that is not known counts as gone.
func (s *Set) Begin(dest string) Work {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	c := s.byDest[claimKey(dest)]
	if c == nil {
		return Work{Child: Child{Typed: dest, Path: dest, Gone: true}}
	}
	going := c.Former
	if c.Gone {
		going = append(slices.Clip(going), c.Path)
	}
	w := Work{Remove: map[string][]string{}, own: s.entry(dest).Sums}
	for _, path := range going {
		taken := s.byDest[claimKey(path)] != nil && s.byDest[claimKey(path)] != c
		if len(s.entry(path).Sums) > 0 && !taken && !s.release(c.Name, path) {
			w.Remove[path] = s.entry(path).Sums
		}
	}
	if !c.Gone && len(w.own) == 0 && s.own != nil {
		c.folders = max(c.folders, missingFolders(s.own.folder, dest))
		for _, r := range s.strangers {
			w.others = append(w.others, r.Get(dest).Sums...)
		}
	}
	c.busy = true
	w.Child = *c
	return w
}

// Has reports whether dest is the file of a child, which may have gone.
func (s *Set) Has(dest string) bool {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	return s.byDest[claimKey(dest)] != nil
}

// ErrForeign is the refusal of a file that someone else has made.
var ErrForeign = errors.New("a file that confd did not create is already there; remove that file, or rename the child")

// MayWrite returns ErrForeign for a file that is not confd's. One that needs no change is taken on.
func (w Work) MayWrite(content []byte) error {
	if _, err := os.Lstat(w.Path); err != nil || len(w.own) > 0 { // staging reports any failure but absence
		return nil
	}
	if Holds(w.Path, append(slices.Clip(w.others), stage.Sum(content))) == "" {
		return ErrForeign
	}
	return nil
}

// Present returns the sum of the file that is there, if that is confd's.
func (w Work) Present() string { return Holds(w.Path, slices.Concat(w.own, w.others)) }

// Holds returns which of sums the file at path has, or "".
func Holds(path string, sums []string) string {
	if len(sums) == 0 {
		return ""
	}
	if content, err := stage.Read(path); err == nil && slices.Contains(sums, stage.Sum(content)) {
		return stage.Sum(content)
	}
	return ""
}

// Put notes the sums that the file of w has, or is about to have. The next Flush makes that last.
func (s *Set) Put(w Work, sums ...string) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if w.restored || s.byDest[claimKey(w.Path)] != nil || len(s.entry(w.Path).Sums) > 0 {
		s.put(w.Path, Entry{Child: w.Name, Sums: slices.DeleteFunc(sums, func(sum string) bool { return sum == "" }), Folders: max(w.folders, s.entry(w.Path).Folders)})
	}
}

// End ends the work on a child. Applied says that the service has its outcome, so that its removed files can be forgotten.
func (s *Set) End(w Work, applied bool) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if w.restored {
		s.endRestore(w)
		return
	}
	c := s.byDest[claimKey(w.Path)]
	if c == nil && applied {
		return
	} else if c == nil { // the resource has been edited since
		c = &w.Child
	}
	c.busy = false
	if applied {
		for path := range w.Remove {
			if other := s.byDest[claimKey(path)]; other == nil || other == c && c.Gone {
				s.forget(path, 0) // its entry has the folders that were made for it
			}
		}
		c.Former = slices.DeleteFunc(slices.Clone(c.Former), func(path string) bool { return slices.Contains(w.Former, path) })
	}
	switch {
	case applied && w.Gone && c.Gone:
		delete(s.byDest, claimKey(c.Path))
		s.forget(c.Path, c.folders)
	case !applied && !w.Gone && stage.Absent(c.Path): // or a file that someone puts there would count as confd's
		c.folders = max(c.folders, w.folders)
		if s.forget(c.Path, c.folders); stage.Absent(filepath.Dir(c.Path)) {
			c.folders = 0
		} else if c.folders > 0 {
			s.registry.untidy[c.Path] = c.folders
		}
	}
}

// forget drops the entry of a file, and the folders that were made for it.
func (s *Set) forget(dest string, folders int) {
	if !s.registry.opts.ReadOnly {
		removeFolders(dest, max(folders, s.entry(dest).Folders))
	}
	s.drop(dest)
}

// Tidy is for the end of a transaction, whose work files have kept the folders of dests from being removed.
func (g *Registry) Tidy(dests []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, dest := range dests {
		removeFolders(dest, g.untidy[dest])
		delete(g.untidy, dest)
	}
}

func removeFolders(dest string, n int) {
	for dir := dest; n > 0; n-- {
		dir = filepath.Dir(dir)
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			_ = os.Remove(dir) // it fails if something else is in there
		}
	}
}

// Flush writes the records.
func (s *Set) Flush() error {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if s.registry.opts.ReadOnly {
		return nil
	}
	// A file that changes hands must be in its new record before it leaves the old.
	for _, other := range s.registry.sets {
		if other != s && other.own != nil && other.own.added {
			_ = other.own.Flush() // its resource reports a failure
		}
	}
	for _, r := range slices.Concat([]*Record{s.own}, s.records, s.strangers) {
		if r == nil || r != s.own && len(r.changed) == 0 {
			continue
		}
		if err := r.Flush(); err != nil && r == s.own {
			return fmt.Errorf("%s: %w", s.resource.At("dest"), err)
		}
	}
	return nil
}

// missingFolders counts the folders between root and dest that do not exist yet.
func missingFolders(root, dest string) (n int) {
	for dir := filepath.Dir(dest); len(dir) > len(root) && strings.HasPrefix(dir, root) && stage.Absent(dir); dir = filepath.Dir(dir) {
		n++
	}
	return n
}

package foreach

import (
	"fmt"

	"github.com/confd/confd/internal/stage"
)

// Files returns the recorded files, each with the name of its child.
func (s *Set) Files() (map[string]string, error) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("%s: %w", s.resource.At("dest"), err)
	}
	files := map[string]string{}
	for _, r := range s.records {
		for dest, e := range r.entries {
			files[dest] = e.Child
		}
	}
	return files, nil
}

// Restore is Begin for a file from the history or, if gone, for its removal. It changes only the
// record, since the children are the store's: the next Update finds a file that has none.
func (s *Set) Restore(name, dest string, gone bool) (Work, error) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	f := s.resource.ForEach
	if f == nil || s.own == nil {
		return Work{}, fmt.Errorf("%s was edited during the restore; try again", s.resource.File)
	}
	w := Work{Child: Child{Item: f.Item(name), Typed: f.Typed(dest), Path: dest, Gone: gone}, own: s.entry(dest).Sums, restored: true}
	if gone {
		w.Remove = map[string][]string{dest: w.own}
	} else if rival := s.rival(dest); rival != nil {
		return Work{}, fmt.Errorf("%s is now the destination of %s", w.Typed, rival.File)
	} else {
		w.folders = missingFolders(s.own.folder, dest)
	}
	return w, nil
}

func (s *Set) endRestore(w Work) {
	if s.orphansDue = true; stage.Absent(w.Path) {
		s.forget(w.Path, w.folders)
	}
}

package stage

import (
	"fmt"
	"path/filepath"
	"sync"
)

// Syncer makes renames durable in the background, so that no reload waits for it.
// Requests for one folder fold into as few syncs as will cover them.
type Syncer struct {
	Warn func(error)

	mu      sync.Mutex
	again   map[string]bool // has each folder being synced; true if it needs another
	running sync.WaitGroup
}

// Add syncs the folder of dest soon.
func (s *Syncer) Add(dest string) {
	dir := filepath.Dir(dest)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.again == nil {
		s.again = map[string]bool{}
	}
	_, busy := s.again[dir]
	s.again[dir] = true
	if !busy {
		s.running.Go(func() {
			for s.next(dir) {
				if err := syncDir(dir); err != nil {
					s.Warn(fmt.Errorf("cannot sync the directory %s: %w", dir, err))
				}
			}
		})
	}
}

func (s *Syncer) next(dir string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.again[dir] {
		delete(s.again, dir)
		return false
	}
	s.again[dir] = false
	return true
}

// Wait returns when every folder added so far is synced.
func (s *Syncer) Wait() { s.running.Wait() }

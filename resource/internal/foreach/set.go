package foreach

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

// MaxChildren bounds the files of one resource.
const MaxChildren = 100_000

var errUnchecked = errors.New("it has not been checked yet")

// Set is the children and the files of one resource.
type Set struct {
	registry *Registry
	resource *spec.Resource
	// own is the record that it writes. Records has that and those from before an edit, and strangers the others in its folder.
	own                *Record
	records, strangers []*Record

	// keys are those of the last Update, and latest the newest that have been foreseen.
	keys, latest memkv.Snapshot
	foreseen     bool
	byName       map[string]*Child // those that are in the store
	byDest       map[string]*Child // those that have left it too, by claimKey
	refused      map[string]error  // by name
	// lost has the files that have been taken from their children since the last Update.
	lost []string
	// moved says that the resource is new or has other files now, and orphansDue that a record may have files that no child has.
	moved, orphansDue, starting bool
}

// Child is one file.
type Child struct {
	spec.Item
	Typed, Path string
	// Former has its files from before dest was edited, which go when this one comes.
	Former []string
	// Gone says that it has left the store.
	Gone bool

	// busy says that its file may be about to change, and folders is how many have been made for it.
	busy    bool
	folders int
}

// Update brings the children in line with keys, and returns those that have come, gone or had a key changed.
// Whole says that the keys are all of the store's. With all, it returns every child.
func (s *Set) Update(keys memkv.Snapshot, whole, all bool) (children []Child, refused map[string]error, err error) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if err := s.open(); err != nil {
		return nil, nil, status.During(status.Write, fmt.Errorf("%s: %w", s.resource.At("dest"), err))
	}
	if s.moved {
		s.restart()
	}
	present, err := s.census(keys, all)
	if err != nil {
		return nil, nil, err
	}
	s.keys = keys
	touched := s.regroup(present)
	for _, dest := range s.lost { // only a last render ends what their children have failed at
		if c := s.byDest[claimKey(dest)]; c != nil {
			touched = append(touched, c)
		}
	}
	// Cached keys may be older than the files, and a source that is missing may have the children.
	if s.orphansDue && whole {
		orphans, err := s.findOrphans()
		if err != nil {
			return nil, nil, err
		}
		touched = append(touched, orphans...)
	}
	if s.lost = nil; all {
		touched = slices.Collect(maps.Values(s.byDest))
	}
	for _, c := range touched {
		children = append(children, *c)
	}
	return children, maps.Clone(s.refused), nil
}

// restart forgets the children. The records still have their files.
func (s *Set) restart() {
	s.moved, s.orphansDue, s.starting, s.keys = false, true, !s.registry.opts.Deleted, memkv.Snapshot{}
	clear(s.byName)
	clear(s.byDest)
	clear(s.refused)
	if f := s.resource.ForEach; f != nil && !s.registry.opts.ReadOnly {
		stage.Sweep(f.Root, f.Depth())
	}
}

// census says of each child that is in doubt whether it is in the store.
func (s *Set) census(keys memkv.Snapshot, all bool) (map[string]bool, error) {
	f, present := s.resource.ForEach, map[string]bool{}
	if f == nil {
		return nil, nil
	}
	if all {
		for _, c := range s.byName {
			if s.registry.plain[claimKey(c.Path)] != nil {
				s.lose(c)
				s.drop(c.Path)
			}
		}
	}
	count := len(s.byName) + len(s.refused)
	look := func(name string) {
		if _, seen := present[name]; name == "" || seen {
			return
		}
		if s.byName[name] != nil || s.refused[name] != nil {
			count--
		}
		if present[name] = spec.HasSubtree(keys, f.Item(name).Key); present[name] {
			count++
		}
	}
	for _, c := range s.keys.Diff(keys) {
		look(f.NameOf(c.Key))
	}
	for name := range s.refused {
		look(name)
	}
	if count > MaxChildren {
		return nil, status.During(status.Render, fmt.Errorf("%s: %s has %d children, more than the limit of 100,000 files; split it among several resources", s.resource.At("for_each"), f.Folder, count))
	}
	return present, nil
}

// lose takes a child's file from it. The next Update finds out whether it still needs one.
func (s *Set) lose(c *Child) {
	delete(s.byName, c.Name)
	c.Gone, s.refused[c.Name], s.lost = true, errUnchecked, append(s.lost, c.Path)
}

// regroup lets those that leave go first, so that they free their files.
func (s *Set) regroup(present map[string]bool) (touched []*Child) {
	var coming []string
	for name, here := range present {
		c := s.byName[name]
		switch {
		case c != nil:
			if touched = append(touched, c); !here {
				delete(s.byName, name)
				c.Gone = true
			}
		case here:
			coming = append(coming, name)
		case s.refused[name] != nil:
			delete(s.refused, name)
			s.orphansDue = true
		}
	}
	slices.Sort(coming)
	return append(touched, s.admit(coming)...)
}

// admit gives each name its file. Of two names for one file, that which has had it wins.
func (s *Set) admit(names []string) (admitted []*Child) {
	f := s.resource.ForEach
	var holders, others []Child
	for _, name := range names {
		typed, dest, err := f.DestOf(name)
		if c := (Child{Item: f.Item(name), Typed: typed, Path: dest}); err != nil {
			s.refuse(name, err)
		} else if s.entry(dest).Child == name {
			holders = append(holders, c)
		} else {
			others = append(others, c)
		}
	}
	for _, next := range append(holders, others...) {
		c := s.byDest[claimKey(next.Path)]
		if c != nil && !c.Gone {
			s.refuse(next.Name, fmt.Errorf("its file %s is also the destination of the child %q", next.Typed, c.Name))
			continue
		}
		if rival := s.rival(next.Path); rival != nil {
			s.refuse(next.Name, fmt.Errorf("its file %s is also the destination of %s", next.Typed, rival.File))
			continue
		}
		if c != nil {
			next.busy, next.folders, next.Former = c.busy, c.folders, c.Former
		}
		if s.refused[next.Name] != nil {
			delete(s.refused, next.Name)
			s.orphansDue = true
		}
		s.byName[next.Name], s.byDest[claimKey(next.Path)], admitted = &next, &next, append(admitted, &next)
	}
	return admitted
}

func (s *Set) refuse(name string, cause error) {
	s.refused[name] = status.During(status.Write, fmt.Errorf("%s: the child %q of %s is refused, since %w; rename or remove it",
		s.resource.At("for_each"), name, s.resource.ForEach.Folder, cause))
}

// findOrphans has the recorded files removed that no child has: their children went while
// confd did not run, or dest has been edited. A child keeps its old file until it has the new.
func (s *Set) findOrphans() (touched []*Child, err error) {
	var orphans []string
	for _, record := range s.records {
		for _, dest := range record.Paths() {
			name := record.Get(dest).Child
			switch {
			case s.byDest[claimKey(dest)] != nil || s.refused[name] != nil || s.release(name, dest):
			case s.starting && len(s.byName)+len(s.refused) == 0 && s.resource.ForEach != nil && !s.resource.Scope.AllowEmpty && !stage.Absent(dest):
				return nil, status.During(status.Read, fmt.Errorf("%s: %s no longer has any child keys, so its files are held; "+
					"restore the keys, or set allow_empty = true to remove the files", s.resource.At("for_each"), s.resource.ForEach.Folder))
			default:
				orphans = append(orphans, dest)
			}
		}
	}
	s.orphansDue, s.starting = false, false
	for _, dest := range orphans {
		name := s.entry(dest).Child
		c := s.byName[name]
		if c == nil {
			c = &Child{Item: spec.Item{Name: name}, Typed: dest, Path: dest, Gone: true}
			if f := s.resource.ForEach; f != nil {
				c.Item, c.Typed = f.Item(name), f.Typed(dest)
			}
			s.byDest[claimKey(dest)] = c
		} else if !slices.Contains(c.Former, dest) {
			c.Former = append(slices.Clip(c.Former), dest)
		}
		touched = append(touched, c)
	}
	return touched, nil
}

// release gives up a file that s no longer needs, if another resource does.
func (s *Set) release(name, dest string) bool {
	if s.registry.plain[claimKey(dest)] != nil {
		s.drop(dest)
		return true
	}
	for _, other := range s.registry.sets {
		if other != s && other.wants(name, dest) && other.open() == nil {
			s.handOver(dest, other)
			return true
		}
	}
	return false
}

package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

// The limits on the entries: of one resource, those that went in and the others; and the files that all list.
const mostLanded, mostRefused, mostListed = 50, 20, 50_000

// Version is a file as confd has made it. The zero value stands for no file.
type Version struct {
	Sum string `json:"sha256,omitempty"`
	// Secret says that it is made with a mode that keeps others out.
	Secret bool `json:"secret,omitempty"`
}

// Place is a dest with its resource and, for a for_each, the name of its child.
type Place struct {
	Resource string `json:"resource"`
	Dest     string `json:"dest"`
	Child    string `json:"child,omitempty"`
}

// File is the change to one dest.
type File struct {
	Place
	// Old is what was there, and Before what had last worked. They differ after drift.
	Old    string  `json:"old,omitempty"`
	Before Version `json:"before,omitzero"`
	New    Version `json:"new,omitzero"`
}

type entry struct {
	status.Change
	// Files hides the field of Change, which is made from it.
	Files []File `json:"files"`
	size  int64
}

func (e *entry) landed() bool { return e.Outcome == status.Applied || e.Outcome == status.Installed }

func (e *entry) public() status.Change {
	c := e.Change
	c.Files = make([]status.File, len(e.Files))
	for i, file := range e.Files {
		if c.Files[i] = (status.File{Dest: file.Dest, Action: status.Changed}); file.New.Sum == "" {
			c.Files[i].Action = status.Removed
		} else if file.Old == "" {
			c.Files[i].Action = status.Added
		}
	}
	return c
}

type history struct {
	lastID uint64
	// entries are by their first resource, oldest first. Listed counts their files.
	entries map[string][]*entry
	listed  int
	// good has the version of each file that last worked, by resource.
	good     map[string]map[Place]good
	contents contents
	// landed has the sums of the files that the last entry for each has put in.
	landed map[Place]string
	// present has the resources that there are, once that is known.
	present map[string]Resource
	journal
}

func newHistory() history {
	return history{
		entries: map[string][]*entry{}, good: map[string]map[Place]good{}, landed: map[Place]string{},
		contents: contents{bySum: map[string]*content{}, unsynced: map[string]bool{}},
	}
}

// Add puts c in the history, and returns it with its id and files. Before is filled in here.
func (f *Folder) Add(c status.Change, files []File, contents []*Content) status.Change {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, file := range files {
		last, known := f.good[file.Resource][file.Place]
		if files[i].Before = last.Version; !known {
			files[i].Before = Version{Sum: file.Old, Secret: file.New.Secret}
		}
	}
	c.ID = f.lastID + 1
	e := &entry{Change: c, Files: files}
	f.note(line{Change: e})
	f.fill(contents...)
	f.weigh(e)
	f.trim(e)
	return e.public()
}

// Worked notes the version of a file that its service has taken. Content may be nil.
func (f *Folder) Worked(place Place, v Version, content *Content) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.good[place.Resource][place].Version != v {
		f.note(line{Good: &good{place, v, time.Now()}})
	}
	f.fill(content)
	if f.trim(nil); content != nil && f.contents.full() && f.contents.bySum[content.Sum] != nil {
		f.contents.drop(content.Sum)
	}
}

// Reloaded notes that the service has taken the files of the resource's installed changes, as far as they still hold.
func (f *Folder) Reloaded(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.entries[name] {
		if e.Outcome == status.Installed && !slices.ContainsFunc(e.Files, func(file File) bool { return f.good[file.Resource][file.Place].Version != file.New }) {
			f.note(line{Applied: &ref{name, e.ID}})
		}
	}
}

// Good returns the files of a resource that last worked.
func (f *Folder) Good(name string) map[Place]Version {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.versions(name)
}

func (h *history) versions(name string) map[Place]Version {
	versions := map[Place]Version{}
	for place, g := range h.good[name] {
		versions[place] = g.Version
	}
	return versions
}

// GoodAt returns the version of one file that last worked, and since when.
func (f *Folder) GoodAt(place Place) (Version, time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.good[place.Resource][place]
	return g.Version, g.Since
}

// Superseded returns the sum of the file that last worked, if that is not sum and the last change of it has not made it so.
func (f *Folder) Superseded(place Place, sum string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.good[place.Resource][place].Sum
	if last == sum || f.landed[place] == sum {
		return ""
	}
	return last
}

// Private reports whether the version of a file that last worked is not on disk, and so may hold a secret.
func (f *Folder) Private(place Place) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.contents.bySum[f.good[place.Resource][place].Sum]
	return c != nil && (!c.kept || c.private)
}

func (f *Folder) fill(contents ...*Content) {
	for _, c := range contents {
		f.contents.fill(c)
	}
	if len(f.contents.unsynced) > 0 {
		f.writeSoon()
	}
}

func (f *Folder) weigh(e *entry) {
	for _, file := range e.Files {
		if e.size += block; f.contents.bySum[file.New.Sum] != nil {
			e.size += f.contents.bySum[file.New.Sum].size
		}
	}
}

// trim drops what is past the limits: first the files of resources that have gone, then the oldest
// entries of whichever resource takes most room, so that a busy one leaves the others theirs.
func (f *Folder) trim(newest *entry) {
	if newest != nil {
		name, most := newest.Resources[0], mostRefused
		if newest.landed() {
			most = mostLanded
		}
		if alike := slices.DeleteFunc(slices.Clone(f.entries[name]), func(e *entry) bool { return e.landed() != newest.landed() }); len(alike) > most {
			f.note(line{Drop: &ref{name, alike[0].ID}})
		}
	}
	for name := range f.good {
		if !f.contents.full() {
			break
		}
		if _, present := f.present[name]; !present && len(f.present) > 0 {
			for place := range f.good[name] {
				f.note(line{Good: &good{Place: place}})
			}
		}
	}
	for f.contents.full() || f.listed > mostListed {
		oldest := f.oldestOfLargest(newest)
		if oldest == nil {
			break
		}
		f.note(line{Drop: &ref{oldest.Resources[0], oldest.ID}})
	}
	for i := 0; newest != nil && i < len(newest.Files) && f.contents.full(); i++ {
		for _, sum := range []string{newest.Files[i].Old, newest.Files[i].New.Sum} {
			if sum != "" && sum != newest.Files[i].Before.Sum {
				f.contents.drop(sum)
			}
		}
	}
}

func (f *Folder) oldestOfLargest(spared *entry) (oldest *entry) {
	var largest int64 = -1
	for _, entries := range f.entries {
		var size int64
		for _, e := range entries {
			size += e.size
		}
		if entries[0] != spared && (size > largest || size == largest && entries[0].ID < oldest.ID) {
			largest, oldest = size, entries[0]
		}
	}
	return oldest
}

// of returns the entries of these resources or, with none, of all, oldest first.
func (f *Folder) of(names ...string) (found []*entry) {
	for _, entries := range f.entries {
		for _, e := range entries {
			if len(names) == 0 || slices.ContainsFunc(e.Resources, func(name string) bool { return slices.Contains(names, name) }) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, func(a, b *entry) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// History returns the changes of these resources or, with none, of all, newest first.
func (f *Folder) History(names ...string) []status.Change {
	f.mu.Lock()
	defer f.mu.Unlock()
	changes := []status.Change{}
	for _, e := range slices.Backward(f.of(names...)) {
		changes = append(changes, e.public())
	}
	return changes
}

// Diff returns one change of a resource with its contents.
func (f *Folder) Diff(name string, id uint64) (status.Diff, error) {
	f.mu.Lock()
	e, err := find(f.of(name), name, id)
	if err != nil {
		f.mu.Unlock()
		return status.Diff{}, err
	}
	diff := status.Diff{Change: e.public(), Contents: make([]status.Contents, len(e.Files))}
	f.mu.Unlock()
	for i, file := range e.Files {
		old, hasOld := f.Content(file.Old)
		next, hasNew := f.Content(file.New.Sum)
		if diff.Contents[i].Missing = !hasOld && file.Old != "" || !hasNew && file.New.Sum != ""; !diff.Contents[i].Missing {
			diff.Contents[i].Old, diff.Contents[i].New = old.Bytes, next.Bytes
		}
	}
	return diff, nil
}

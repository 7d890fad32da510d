// Package foreach turns the children of a key into dests, and knows which resource owns which
// file, so that confd overwrites and removes only what it has made.
package foreach

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
)

// Registry has the dests of all resources. The zero value has none.
type Registry struct {
	// mu also guards the sets, which hand files to each other.
	mu      sync.Mutex
	opts    Options
	plain   map[string]*spec.Resource // by claimKey
	sets    []*Set
	records map[string]*Record // those that a set has, by path
	// untidy has the dests of failed new children whose folders were not empty, with the number of those.
	untidy map[string]int
}

// Options are the settings of a Registry.
type Options struct {
	// Identity tells this confd from others that may write to the same folders.
	Identity string
	// ReadOnly leaves the records on disk as they are.
	ReadOnly bool
	// Deleted says that children which are missing at the start are known to have been deleted.
	Deleted bool
}

// claimKey is equal for paths that the usual file systems take for one.
func claimKey(path string) string {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return strings.ToLower(path)
	}
	return path
}

// Plan takes the resources that run now. An edited one goes on with the files that it had.
func (g *Registry) Plan(resources []*spec.Resource, opts Options) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.untidy == nil {
		g.untidy = map[string]int{}
	}
	last := map[string]*Set{}
	for _, s := range g.sets {
		last[s.resource.File] = s
	}
	g.opts, g.plain, g.sets, g.records = opts, map[string]*spec.Resource{}, nil, map[string]*Record{}
	for _, r := range resources {
		s := last[r.File]
		if r.ForEach == nil {
			g.plain[claimKey(r.Path)] = r
		} else if s == nil {
			s = &Set{registry: g, byName: map[string]*Child{}, byDest: map[string]*Child{}, refused: map[string]error{}}
		}
		if s == nil {
			continue
		}
		if old := s.resource; old == nil || old.Path != r.Path || (old.ForEach == nil) != (r.ForEach == nil) || r.ForEach != nil && recordPath(old) != recordPath(r) {
			s.own, s.moved, s.foreseen = nil, true, false
		}
		s.resource, g.sets = r, append(g.sets, s)
		for _, record := range s.records {
			g.records[record.path] = record
		}
	}
}

// Set returns the files of a resource, or nil if it has never had a for_each.
func (g *Registry) Set(r *spec.Resource) *Set {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.find(r)
}

func (g *Registry) find(r *spec.Resource) *Set {
	if i := slices.IndexFunc(g.sets, func(s *Set) bool { return s.resource.File == r.File }); i >= 0 {
		return g.sets[i]
	}
	return nil
}

// Foresee tells of the newest keys of r, which show whether it wants a file that another resource has or gives up.
func (g *Registry) Foresee(r *spec.Resource, keys memkv.Snapshot) {
	if r.ForEach == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := g.find(r); s != nil {
		s.latest, s.foreseen = keys, true
	}
}

// Recorded returns the files of r, as far as they are known without the store.
func (g *Registry) Recorded(r *spec.Resource) (dests []string) {
	if r.ForEach == nil || r.Err != nil {
		return []string{r.Path}
	}
	g.mu.Lock()
	author, own := g.author(r), recordPath(r)
	g.mu.Unlock()
	for _, path := range recordsIn(filepath.Dir(own)) {
		// The resource reports an error itself.
		if record, err := read(path); err == nil && (path == own || author != "" && record.author == author) {
			dests = append(dests, record.Paths()...)
		}
	}
	return dests
}

// author marks the records of r, or is empty if r may be the same file in a confd that has other children.
func (g *Registry) author(r *spec.Resource) string {
	if r.Varies() {
		return ""
	}
	return stage.Sum([]byte(g.opts.Identity + "\x00" + r.Name))[:16]
}

func recordsIn(folder string) (paths []string) {
	files, _ := os.ReadDir(folder) // it may not exist yet
	for _, file := range files {
		if strings.HasSuffix(file.Name(), suffix) {
			paths = append(paths, filepath.Join(folder, file.Name()))
		}
	}
	return paths
}

// open reads the record of s, and those that it kept under other names before it was edited.
func (s *Set) open() (err error) {
	g, r := s.registry, s.resource
	if s.own != nil || r.ForEach == nil {
		return nil
	}
	own := g.records[recordPath(r)]
	if own == nil {
		if own, err = read(recordPath(r)); err != nil {
			return err
		}
	}
	author := g.author(r)
	own.author, own.outdated = author, own.outdated || own.author != author
	s.own, s.strangers = own, nil
	s.adopt(own)
	for _, path := range recordsIn(own.folder) {
		if g.records[path] != nil {
			continue
		}
		if other, err := read(path); err == nil && author != "" && other.author == author {
			s.adopt(other)
		} else if err == nil {
			s.strangers = append(s.strangers, other)
		}
	}
	return nil
}

func (s *Set) adopt(r *Record) {
	if s.registry.records[r.path] = r; !slices.Contains(s.records, r) {
		s.records = append(s.records, r)
	}
}

// rival returns the other resource that keeps dest, if any. One that no longer wants it hands it over.
func (s *Set) rival(dest string) *spec.Resource {
	if plain := s.registry.plain[claimKey(dest)]; plain != nil {
		return plain
	}
	for _, other := range s.registry.sets {
		if other == s || other.open() != nil {
			continue
		}
		name, c := other.entry(dest).Child, other.byDest[claimKey(dest)]
		if c != nil {
			name = c.Name
		}
		switch {
		case name == "" || c != nil && c.Gone && other.entry(dest).Child == "":
		case c != nil && c.busy, other.resource.ForEach != nil && !other.foreseen, other.wants(name, dest):
			return other.resource
		default:
			other.handOver(dest, s)
		}
	}
	return nil
}

// wants reports whether the newest keys of s give it that file for that child.
func (s *Set) wants(name, dest string) bool {
	f := s.resource.ForEach
	if f == nil || !s.foreseen || !spec.HasSubtree(s.latest, f.Item(name).Key) {
		return false
	}
	_, path, err := f.DestOf(name)
	return err == nil && claimKey(path) == claimKey(dest)
}

// handOver makes dest the file of heir, which removes it if it turns out to have no child for it.
func (s *Set) handOver(dest string, heir *Set) {
	heir.put(dest, s.entry(dest))
	heir.orphansDue = true
	if c := s.byDest[claimKey(dest)]; c != nil && !c.Gone {
		s.lose(c)
	}
	s.drop(dest)
}

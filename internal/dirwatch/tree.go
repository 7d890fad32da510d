// Package dirwatch lists the files at some paths, tells when anything about them
// may have changed, and waits until nobody seems to be writing them.
package dirwatch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Tree is a set of files, and of folders that are read recursively.
type Tree struct {
	Paths []string
	// Match picks files within folders by their base name. A file in Paths is always listed.
	Match func(name string) bool
	// Wants, unless nil, picks files and folders by their [File.Name], and then every name counts: backups
	// such as db.bak are listed, and so are all of a generation and each link to a folder.
	Wants func(name string) bool
}

// File is a file that a scan found.
type File struct {
	// Path is its name for people, starting with one of the tree's paths.
	Path string
	// Root is the index of that path, and Name the way from it, as in "/db/user".
	Root int
	Name string
	// Generation says that it is part of a ConfigMap or Secret, which is written whole.
	Generation bool
	// Real is the name to open: no later change of a symlink affects it.
	Real string
	// Info is that of a regular file, unless the tree names a pipe or device itself.
	Info fs.FileInfo

	links []string // the symlinks on the way
}

// child returns the entry of f called name, which is kept in folder.
func (f File) child(folder, name string) File {
	f.Path, f.Name, f.Real, f.Info = filepath.Join(f.Path, name), f.Name+"/"+name, filepath.Join(folder, name), nil
	return f
}

// Fault is a file or folder that could not be listed.
type Fault struct {
	File
	Err error
}

// Listing is what one scan found.
type Listing struct {
	// Files are in the order of the tree's paths, then depth first by name.
	Files []File
	// Faults are what Files lacks.
	Faults []Fault
	// Skipped has the paths that the tree's Wants has picked in vain: leftovers, sockets, circles of links.
	Skipped []string
	// Bare has the roots that are folders with nothing in them.
	Bare []int

	tree    Tree
	wanted  map[string]bool // what the tree's Wants said of each entry, by its real path
	folders map[string]bool // the real paths of those that were listed
	names   map[string]bool // the symlinks followed and their targets, present or not
}

// dataLink points to the current generation of a Kubernetes ConfigMap or Secret.
const dataLink = "..data"

// Scan lists the tree. It follows symlinks, but not round in circles. It leaves
// out a ConfigMap's ".." entries, confd's work files and editors' leftovers.
func (t Tree) Scan() Listing {
	l := Listing{tree: t, wanted: map[string]bool{}, folders: map[string]bool{}, names: map[string]bool{}}
	here := workingDir()
	for i, path := range t.Paths {
		l.addRoot(here, File{Path: path, Root: i})
	}
	return l
}

func (l *Listing) addRoot(here string, f File) {
	path := f.Path
	f.Real, f.links = follow(here, path)
	var err error
	if f.Info, err = os.Stat(f.Real); err != nil {
		// Only the kernel can follow the link from /dev/stdin to a pipe or a deleted file.
		if f.Info, err = os.Stat(path); err == nil {
			f.Real = path
		}
	}
	if err != nil || !f.stream() {
		l.note(f)
	}
	switch {
	case err != nil:
		l.fail(f, err)
	case f.Info.IsDir():
		l.addFolder(f, map[string]bool{})
	default:
		l.Files = append(l.Files, f)
	}
}

// addFolder lists dir. Entered holds the folders already listed under this root.
func (l *Listing) addFolder(dir File, entered map[string]bool) {
	entered[dir.Real], l.folders[dir.Real] = true, true
	link := filepath.Join(dir.Real, dataLink)
	generation, _ := os.Readlink(link) // most folders have none
	children, err := l.children(dir)
	if err != nil {
		l.fail(dir, err)
	} else if len(children) == 0 && dir.Name == "" {
		l.Bare = append(l.Bare, dir.Root)
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		if f := children[name]; l.picks(f, name) {
			l.addChild(dir, f, entered)
		}
	}
	if l.tree.Wants != nil {
		delete(entered, dir.Real) // another link to it gives other names
	}
	// A generation is emptied once it has been replaced, so what was found of it may be a part, or nothing.
	if now, _ := os.Readlink(link); now != generation {
		l.fail(dir, fmt.Errorf("the directory %s that it links to was replaced during the read", generation))
	}
}

// picks reports whether f, the entry of a folder called name, is worth a look.
func (l *Listing) picks(f File, name string) bool {
	if l.tree.Wants == nil {
		return !l.tree.ignores(name)
	}
	wanted := l.tree.Wants(f.Name)
	l.wanted[f.Real] = l.wanted[f.Real] || wanted
	if !wanted || f.Generation || !l.tree.ignores(name) {
		return wanted
	}
	if !workFile(name) && !matchesAny(name, generations) {
		l.skip(f)
	}
	return false
}

func (l *Listing) skip(f File) {
	if l.tree.Wants != nil {
		l.Skipped = append(l.Skipped, f.Path)
	}
}

// children returns the entries of dir by name, with their symlinks not yet followed.
func (l *Listing) children(dir File) (map[string]File, error) {
	entries, err := os.ReadDir(dir.Real)
	children := map[string]File{}
	for _, e := range entries {
		children[e.Name()] = dir.child(dir.Real, e.Name())
	}
	if _, ok := children[dataLink]; !ok || err != nil {
		return children, err
	}
	// The visible links are added and removed after a swap, so list the generation itself.
	data, links := follow(dir.Real, dataLink)
	if len(links) == 0 {
		return children, nil
	}
	maps.DeleteFunc(children, func(name string, f File) bool {
		target, _ := os.Readlink(f.Real)
		return target == filepath.Join(dataLink, name)
	})
	generation := dir
	generation.Real, generation.links, generation.Generation = data, slices.Concat(dir.links, links), true
	l.note(generation)
	l.folders[data] = true
	entries, err = os.ReadDir(data)
	for _, e := range entries {
		children[e.Name()] = generation.child(data, e.Name())
	}
	return children, err
}

func (l *Listing) addChild(dir, f File, entered map[string]bool) {
	wanted := l.tree.Match(filepath.Base(f.Real))
	var links []string
	var err error
	f.Real, links = follow(filepath.Split(f.Real))
	f.links = slices.Concat(f.links, links)
	f.Info, err = os.Stat(f.Real)
	if len(links) > 0 && (wanted || err != nil || f.Info.IsDir()) {
		l.note(f)
	}
	switch {
	case err != nil:
		// A file may go while its folder is listed, but a broken link is a fault.
		if wanted && (len(links) > 0 || !errors.Is(err, fs.ErrNotExist)) {
			l.fail(f, err)
		}
	case f.Info.IsDir():
		if len(links) == 0 || !entered[f.Real] && !within(dir.Real, f.Real) {
			l.addFolder(f, entered)
		} else {
			l.skip(f)
		}
	case wanted && f.Info.Mode().IsRegular():
		l.Files = append(l.Files, f)
	case wanted:
		l.skip(f)
	}
}

// note records the names whose change would change f.
func (l *Listing) note(f File) {
	for _, link := range f.links {
		l.names[link] = true
	}
	// Of a missing path, the first missing folder is what can be seen to appear.
	for name := f.Real; !l.names[name]; name = filepath.Dir(name) {
		l.names[name] = true
		if _, err := os.Stat(filepath.Dir(name)); err == nil {
			break
		}
	}
}

func (l *Listing) fail(f File, err error) {
	l.Faults = append(l.Faults, Fault{f, cmp.Or(errors.Unwrap(err), err)})
}

// Equal reports whether the two scans found the same files, unchanged as far as stat shows.
func (l Listing) Equal(other Listing) bool {
	return slices.EqualFunc(l.Files, other.Files, File.same) && slices.Equal(l.Skipped, other.Skipped) &&
		slices.EqualFunc(l.Faults, other.Faults, func(a, b Fault) bool { return a.Path == b.Path && a.Err.Error() == b.Err.Error() })
}

func (f File) same(other File) bool {
	a, b := f.Info, other.Info
	return f.Path == other.Path && f.Real == other.Real && a.Mode() == b.Mode() &&
		(f.stream() || os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()))
}

func (f File) stream() bool { return !f.Info.IsDir() && !f.Info.Mode().IsRegular() }

// Covers reports whether writing a file at path would change the tree's files.
func (t Tree) Covers(path string) bool {
	l := t.Scan()
	dir, name := filepath.Split(path)
	dir, _ = follow(workingDir(), dir)
	if l.names[filepath.Join(dir, name)] {
		return true
	}
	if t.ignores(name) || !t.Match(name) {
		return false
	}
	for _, root := range t.Paths {
		root, _ = follow(workingDir(), root)
		l.folders[root] = true // it may be made later
	}
	for ; !l.folders[dir]; dir = filepath.Dir(dir) {
		if t.ignores(filepath.Base(dir)) || dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}

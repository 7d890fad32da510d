package foreach

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/spec"
)

const (
	version = 1
	suffix  = ".confd-each"
	// slack is how many outdated lines the file may have beyond one for each entry.
	slack = 100
)

// Entry is one file.
type Entry struct {
	// Child is the name that it was made for.
	Child string
	// Sums are those of the contents that it may have: the last that went in, and one that was about to.
	Sums []string
	// Folders is how many of the folders above it were made for it.
	Folders int
}

// line is a line of the file: the header, or what is now known of a path. Later lines win.
// Paths and names are bytes, since they need not be UTF-8.
type line struct {
	Version int `json:"version,omitempty"`
	// Author tells the records of one resource of one confd, whatever their names.
	Author  string   `json:"author,omitempty"`
	Path    []byte   `json:"path,omitempty"`
	Child   []byte   `json:"child,omitempty"`
	Sums    []string `json:"sha256,omitempty"` // none means that the path is no longer confd's
	Folders int      `json:"folders,omitempty"`
}

// Record is the entries of one resource, by absolute path. Changes are appended, so that one
// among many thousand files costs one line. It is for one goroutine at a time.
type Record struct {
	folder, path string
	author       string
	// outdated says that the file is to be written whole.
	outdated bool
	entries  map[string]Entry
	changed  map[string]bool
	lines    int
	// added says that a change is of a new path, and must outlive a loss of power.
	added bool
}

// recordPath is named after the resource and its children's key, so that neither another resource nor another confd's removes its files.
func recordPath(s *spec.Resource) string {
	owner := fmt.Sprintf("%q %q", s.Name, path.Join("/", s.Scope.Prefix, s.ForEach.Folder))
	return filepath.Join(s.ForEach.Root, "."+stage.Sum([]byte(owner))[:16]+suffix)
}

// read returns the record at path, which is empty if there is none. The files are all within its folder.
func read(path string) (*Record, error) {
	folder := filepath.Dir(path)
	r := &Record{folder: folder, path: path, entries: map[string]Entry{}, changed: map[string]bool{}}
	content, err := stage.ReadOwn(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of files that for_each created: %w", err)
	}
	for text := range bytes.Lines(content) {
		var l line
		if json.Unmarshal(text, &l) != nil {
			continue // cut short; its file is at worst not known to be confd's
		}
		r.lines, r.author = r.lines+1, cmp.Or(l.Author, r.author)
		switch name := filepath.FromSlash(string(l.Path)); {
		case l.Version > version:
			return nil, fmt.Errorf("the list of files that for_each created, %s, has format %d, from a newer confd; upgrade confd", path, l.Version)
		case !filepath.IsLocal(name):
		case len(l.Sums) == 0:
			delete(r.entries, filepath.Join(folder, name))
		default:
			r.entries[filepath.Join(folder, name)] = Entry{string(l.Child), l.Sums, min(l.Folders, strings.Count(string(l.Path), "/"))}
		}
	}
	return r, nil
}

// Paths returns the recorded paths, sorted.
func (r *Record) Paths() []string { return slices.Sorted(maps.Keys(r.entries)) }

// Get returns the entry of path, which has no sums if there is none.
func (r *Record) Get(path string) Entry { return r.entries[path] }

// Put sets the entry of path until the next Flush makes that last. One without sums is removed.
func (r *Record) Put(path string, e Entry) {
	old, known := r.entries[path]
	if old.Child == e.Child && old.Folders == e.Folders && slices.Equal(old.Sums, e.Sums) {
		return
	}
	r.entries[path], r.changed[path], r.added = e, true, r.added || !known
	if len(e.Sums) == 0 {
		delete(r.entries, path)
	}
}

// Flush writes the changes. If it fails, the next one tries them again.
func (r *Record) Flush() error {
	// Someone may have deleted its folder, whose files have then been repaired.
	if len(r.changed) == 0 && (len(r.entries) == 0 || !r.outdated && !stage.Absent(r.path)) {
		return nil
	}
	var err error
	lines := r.lines + len(r.changed)
	if len(r.entries) == 0 {
		if lines, err = 0, os.Remove(r.path); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	} else if r.lines == 0 || r.outdated || lines > 2*len(r.entries)+slack || stage.AppendOwn(r.path, r.encode(slices.Sorted(maps.Keys(r.changed))), r.added) != nil {
		header, _ := json.Marshal(line{Version: version, Author: r.author}) // plain data
		lines, err = 1+len(r.entries), stage.WriteOwn(r.path, append(header, r.encode(r.Paths())...))
	}
	if err != nil {
		return fmt.Errorf("cannot write the list of files that for_each created: %w", err)
	}
	r.lines, r.added, r.outdated = lines, false, false
	clear(r.changed)
	return nil
}

// encode starts with a line end, which parts its lines from one that was cut short.
func (r *Record) encode(paths []string) []byte {
	out := bytes.NewBufferString("\n")
	encoder := json.NewEncoder(out)
	for _, path := range paths {
		name, _ := filepath.Rel(r.folder, path)
		e := r.entries[path]
		_ = encoder.Encode(line{Path: []byte(filepath.ToSlash(name)), Child: []byte(e.Child), Sums: e.Sums, Folders: e.Folders}) // plain data
	}
	return out.Bytes()
}

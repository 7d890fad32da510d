package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// maxInput bounds a resource file or a template.
const maxInput = 64 << 20

// Templates has the templates as they were at one load. A change of keys reads none from disk,
// where it might be half written or belong to a resource that is yet to be loaded.
type Templates struct {
	Dir   string
	files map[templateName]templateFile
	// partials has the name of every partial that has been asked for, and whether it was ever found.
	partials *sync.Map
}

type templateName struct {
	name    string // under Dir
	partial bool
}

type templateFile struct {
	text []byte
	err  error
}

// OnDisk returns the templates of confdir, each read whenever it is asked for.
func OnDisk(confdir string) *Templates { return InFolder(filepath.Join(confdir, "templates")) }

// InFolder is OnDisk for the templates in any folder.
func InFolder(dir string) *Templates { return &Templates{Dir: dir, partials: new(sync.Map)} }

// Live is OnDisk, but goes on with the partials that t has been asked for.
func (t *Templates) Live(confdir string) *Templates {
	return &Templates{Dir: OnDisk(confdir).Dir, partials: t.partials}
}

// Reread returns the templates of resources in confdir, and the partials used so far, as they are now.
func (t *Templates) Reread(confdir string, resources []*Resource) *Templates {
	next := t.Live(confdir)
	next.files = map[templateName]templateFile{}
	for _, s := range resources {
		if name := (templateName{name: s.Src}); s.Src != "" {
			next.files[name] = next.get(name)
		}
	}
	for name := range t.partials.Range {
		partial := templateName{name.(string), true}
		// Names may come from the store, so those that never had a file are not kept.
		if next.files[partial] = next.get(partial); next.files[partial].err != nil {
			t.partials.CompareAndDelete(name, false)
		}
	}
	return next
}

// get returns a template, from the disk if it was not known at the load.
func (t *Templates) get(n templateName) (found templateFile) {
	if known, ok := t.files[n]; ok {
		return known
	}
	if n.partial {
		found.text, found.err = readPartial(t.Dir, n.name)
	} else {
		found.text, found.err = ReadFile(filepath.Join(t.Dir, n.name))
	}
	return found
}

// Of returns the path and the text of the template of s. With again, one that could not
// be read at the load is looked for once more: another resource may have just made it.
func (t *Templates) Of(s *Resource, again bool) (file string, text []byte, err error) {
	file = filepath.Join(t.Dir, s.Src)
	found := t.get(templateName{name: s.Src})
	if found.err != nil && again {
		found.text, found.err = ReadFile(file)
	}
	switch {
	case errors.Is(found.err, fs.ErrNotExist):
		return file, nil, fmt.Errorf("%s: the template %s does not exist; src is a path under %s", s.At("src"), file, t.Dir)
	case found.err != nil:
		return file, nil, fmt.Errorf("%s: cannot read the template: %w; check src and the file's permissions", s.At("src"), found.err)
	}
	return file, found.text, nil
}

// Partial returns the path and the text of a partial, which every later load then reads too.
func (t *Templates) Partial(name string) (file string, text []byte, err error) {
	t.partials.LoadOrStore(name, false) // before the read, so that no later edit is missed
	found := t.get(templateName{name, true})
	if found.err == nil {
		t.partials.Store(name, true)
	}
	return filepath.Join(t.Dir, name), found.text, found.err
}

// PartialEdited reports whether a partial is known to be other than text, which is nil for none.
func (t *Templates) PartialEdited(name string, text []byte) bool {
	n := templateName{name, true}
	if _, loaded := t.files[n]; !loaded && t.files != nil {
		return false // it was first used after this load
	}
	now := t.get(n)
	return (now.err == nil) != (text != nil) || !bytes.Equal(now.text, text)
}

// readPartial follows only the symlinks that stay inside dir: a partial's name may come from the store.
func readPartial(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readLimited(filepath.FromSlash(name), root.OpenFile)
}

// ReadFile reads a resource file or a template.
func ReadFile(file string) ([]byte, error) { return readLimited(file, os.OpenFile) }

func readLimited(file string, open func(string, int, fs.FileMode) (*os.File, error)) ([]byte, error) {
	// Opening a pipe would otherwise wait for ever.
	f, err := open(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && (info.IsDir() || info.Mode()&fs.ModeNamedPipe != 0) {
		return nil, fmt.Errorf("%s is not a regular file", file)
	}
	return ReadAll(file, f)
}

// ReadAll reads a template that is not a file, up to the same limit.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInput+1))
	if len(data) > maxInput {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxInput>>20)
	}
	return data, err
}

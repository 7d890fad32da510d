package resource

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// maxInput bounds a resource file or a template.
const maxInput = 64 << 20

// sources has the templates as they were at one load. A change of keys reads none from disk,
// where it might be half written or belong to a resource that is yet to be loaded.
type sources map[sourceName]source

type sourceName struct {
	name    string // under templates/
	partial bool
}

type source struct {
	text []byte
	err  error
}

func (o *Options) templates() string { return filepath.Join(o.Confdir, "templates") }

func (e *env) readSources(specs []*spec) sources {
	all := sources{}
	for _, s := range specs {
		if name := (sourceName{name: s.src}); s.src != "" {
			all[name] = all.get(e.templates(), name)
		}
	}
	for name := range e.partials.Range {
		partial := sourceName{name.(string), true}
		// Names may come from the store, so those that never had a file are not kept.
		if all[partial] = all.get(e.templates(), partial); all[partial].err != nil {
			e.partials.CompareAndDelete(name, false)
		}
	}
	return all
}

// get returns a template, from the folder dir if it was not known at the load.
func (s sources) get(dir string, n sourceName) (found source) {
	if known, ok := s[n]; ok {
		return known
	}
	if n.partial {
		found.text, found.err = readPartial(dir, n.name)
	} else {
		found.text, found.err = readInput(filepath.Join(dir, n.name))
	}
	return found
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

// includeFrom reads partials straight from the folder dir.
func includeFrom(dir string) func(string) (string, []byte, error) {
	return func(name string) (string, []byte, error) {
		text, err := readPartial(dir, name)
		return filepath.Join(dir, name), text, err
	}
}

// readInput reads a resource file or a template.
func readInput(file string) ([]byte, error) { return readLimited(file, os.OpenFile) }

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
	return readAll(file, f)
}

func readAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInput+1))
	if len(data) > maxInput {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxInput>>20)
	}
	return data, err
}

package resource

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// problems collects what is wrong with a confdir. An error keeps a resource from running.
type problems struct {
	errors   []string
	warnings []string
	// clashes are the warnings of resources that are skipped.
	clashes []string
}

func (p *problems) errorf(format string, args ...any) {
	p.errors = append(p.errors, fmt.Sprintf(format, args...))
}

func (p *problems) warnf(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// loader reads the resource files under conf.d.
type loader struct {
	*problems
	root string
	opts *Options
	// last has the specs that were good at the last load, by file.
	last map[string]*spec
	// seen has the real paths visited, so that links neither loop nor load a file twice.
	seen map[string]bool
	// specs has only the file of those that are yet to be read.
	specs []*spec
}

// CheckConfdir returns an error if confdir has no folder conf.d. An empty one is fine.
func CheckConfdir(confdir string) error {
	root := filepath.Join(confdir, "conf.d")
	if info, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return noFolder(root)
	}
	return nil
}

func noFolder(root string) error {
	return fmt.Errorf("cannot load template resources: the folder %s does not exist; set -confdir to the folder that holds conf.d and templates", root)
}

// loadSpecs returns the resources in lexical order, broken ones included. A file
// that was good at the last load and is broken now keeps its last version.
func loadSpecs(opts *Options, last []*spec, p *problems) []*spec {
	l := loader{problems: p, opts: opts, root: filepath.Join(opts.Confdir, "conf.d"), last: map[string]*spec{}, seen: map[string]bool{}}
	for _, s := range last {
		if s.err == nil {
			l.last[s.file] = s
		}
	}
	resolved, err := filepath.EvalSymlinks(l.root)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(l.last) > 0 && strings.HasPrefix(last[0].file, l.root):
		p.errorf("Cannot load template resources: %s has gone, so their last good versions keep running", l.root)
		return last
	case errors.Is(err, fs.ErrNotExist):
		p.errorf("%v", noFolder(l.root))
	case err != nil:
		p.errorf("Cannot load template resources: %v", err)
		return last
	default:
		l.walk(l.root, resolved)
		l.readAll()
		if len(l.specs) == 0 && len(p.errors) == 0 {
			p.warnf("Found no templates: %s has no file whose name ends in toml", l.root)
		}
	}
	return l.specs
}

func (l *loader) walk(dir, resolvedDir string) {
	l.seen[resolvedDir] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.errorf("Cannot load template resources: %v", err)
		for _, file := range slices.Sorted(maps.Keys(l.last)) {
			if strings.HasPrefix(file, dir+string(filepath.Separator)) {
				l.specs = append(l.specs, l.last[file])
			}
		}
		return
	}
	for _, entry := range entries {
		file, resolved, isDir := filepath.Join(dir, entry.Name()), filepath.Join(resolvedDir, entry.Name()), entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			if info, err := os.Stat(file); err == nil {
				isDir = info.IsDir()
				resolved, _ = filepath.EvalSymlinks(file)
			}
		}
		switch {
		case l.seen[resolved]:
		case strings.HasPrefix(entry.Name(), ".#") && entry.Type()&fs.ModeSymlink != 0: // Emacs's lock
		case isDir && strings.HasPrefix(entry.Name(), ".."): // a ConfigMap's own folders
		case isDir:
			l.walk(file, resolved)
		case strings.HasSuffix(entry.Name(), "toml"):
			l.seen[resolved] = true
			l.specs = append(l.specs, &spec{file: file})
		}
	}
}

func (l *loader) readAll() {
	inParallel(len(l.specs), func(i int) {
		if l.specs[i].name == "" {
			l.specs[i] = l.read(l.specs[i].file)
		}
	})
	for i, s := range l.specs {
		switch last := l.last[s.file]; {
		case s.err == nil:
			l.warnings = append(l.warnings, s.warnings...)
		case last != nil:
			l.errorf("%v (its last good version keeps running)", s.err)
			l.specs[i] = last
		default:
			l.errorf("%v", s.err)
		}
	}
}

func (l *loader) read(file string) *spec {
	relative, _ := filepath.Rel(l.root, file)
	name := strings.TrimSuffix(filepath.ToSlash(relative), ".toml")
	last := l.last[file]
	data, err := readInput(file)
	s := last
	if err != nil {
		s = &spec{file: file, name: name}
		s.fault(fmt.Errorf("%s: cannot read the resource: %w; mend or remove it", file, cmp.Or(errors.Unwrap(err), err)))
	} else if last == nil || last.source != string(data) {
		s = parseSpec(file, name, data)
		if s.fault(l.opts.checkStores(s)); l.opts.Strict && s.err == nil && len(s.warnings) > 0 {
			s.fault(fmt.Errorf("%s (an error with -strict)", s.warnings[0]))
		}
	}
	return s
}

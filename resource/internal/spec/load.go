package spec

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

	"github.com/confd/confd/backends"
	"github.com/confd/confd/template"
)

// Options are the settings that decide what a resource file means.
type Options struct {
	Confdir, Prefix string
	Strict          bool
	ProgramEnv      []string
	Sources         []backends.Source
	OwnSource       func(file string, content []byte) (backends.Source, []string, error)
	OnlySource      *backends.Source
	Machine         *template.Machine
}

// Problems collects what is wrong with a confdir. An error keeps a resource from running.
type Problems struct {
	Errors   []string
	Warnings []string
	// Clashes are the warnings of resources that are skipped.
	Clashes []string
}

// Errorf adds an error.
func (p *Problems) Errorf(format string, args ...any) {
	p.Errors = append(p.Errors, fmt.Sprintf(format, args...))
}

// Warnf adds a warning.
func (p *Problems) Warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// loader reads the resource files under conf.d.
type loader struct {
	*Problems
	root string
	opts *Options
	// last has the resources that were good at the last load, by file.
	last map[string]*Resource
	// seen has the real paths visited, so that links neither loop nor load a file twice.
	seen      map[string]bool
	resources []*Resource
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
	return fmt.Errorf("cannot load template resources: the directory %s does not exist; set -confdir to the directory that holds conf.d and templates", root)
}

// Load returns the resources in lexical order, broken ones included. A file
// that was good at the last load and is broken now keeps its last version.
// The program's environment, if it has one, comes last.
func Load(opts *Options, last []*Resource, p *Problems) []*Resource {
	resources := loadFiles(opts, slices.DeleteFunc(slices.Clone(last), (*Resource).IsEnvironment), p)
	if len(opts.ProgramEnv) > 0 {
		resources = append(resources, environmentOf(opts, last))
	}
	return resources
}

func loadFiles(opts *Options, last []*Resource, p *Problems) []*Resource {
	l := loader{Problems: p, opts: opts, root: filepath.Join(opts.Confdir, "conf.d"), last: map[string]*Resource{}, seen: map[string]bool{}}
	for _, s := range last {
		if s.Err == nil && s.opts != opts {
			s = Parse(s.File, s.Name, []byte(s.text), opts)
		}
		if s.Err == nil {
			l.last[s.File] = s
		}
	}
	resolved, err := filepath.EvalSymlinks(l.root)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(l.last) > 0 && strings.HasPrefix(last[0].File, l.root):
		p.Errorf("Cannot load template resources: %s no longer exists, so their last good versions keep running", l.root)
		return last
	case errors.Is(err, fs.ErrNotExist) && len(opts.ProgramEnv) > 0:
	case errors.Is(err, fs.ErrNotExist):
		p.Errorf("%v", noFolder(l.root))
	case err != nil:
		p.Errorf("Cannot load template resources: %v", err)
		return last
	default:
		l.walk(l.root, resolved)
		if len(l.resources) == 0 && len(p.Errors) == 0 && len(opts.ProgramEnv) == 0 {
			p.Warnf("Found no templates: %s has no file whose name ends in toml", l.root)
		}
	}
	return l.resources
}

func (l *loader) walk(dir, resolvedDir string) {
	l.seen[resolvedDir] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.Errorf("Cannot load template resources: %v", err)
		for _, file := range slices.Sorted(maps.Keys(l.last)) {
			if strings.HasPrefix(file, dir+string(filepath.Separator)) {
				l.resources = append(l.resources, l.last[file])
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
			l.resources = append(l.resources, l.read(file))
		}
	}
}

func (l *loader) read(file string) *Resource {
	relative, _ := filepath.Rel(l.root, file)
	name := strings.TrimSuffix(filepath.ToSlash(relative), ".toml")
	last := l.last[file]
	data, err := ReadFile(file)
	if name == EnvironmentName && len(l.opts.ProgramEnv) > 0 {
		l.Errorf("%s: this resource's name is reserved for -program-env; rename the file", file)
		return &Resource{File: file, Name: relative, Err: fs.ErrExist}
	}
	s := last
	if err != nil {
		s = &Resource{File: file, Name: name}
		s.fault(fmt.Errorf("%s: cannot read the resource: %w; fix or remove it", file, cmp.Or(errors.Unwrap(err), err)))
	} else if last == nil || last.text != string(data) {
		s = Parse(file, name, data, l.opts)
	}
	s = l.withCertificates(s, last)
	switch {
	case s.Err == nil:
		l.Warnings = append(l.Warnings, s.Warnings...)
	case last != nil:
		l.Errorf("%v (its last good version keeps running)", s.Err)
		return last
	default:
		l.Errorf("%v", s.Err)
	}
	return s
}

// Package spec reads conf.d and the templates into values that do not change.
package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
	"github.com/confd/confd/template"
)

// DefaultCheckTimeout limits check_cmd and verify_cmd.
const DefaultCheckTimeout = time.Minute

// HealthyFor is the least health_timeout.
const HealthyFor = 3 * time.Second

// Guards are the keys without which a group must not run.
var Guards = []string{"verify_cmd", "health_cmd", "rollout"}

// Resource is one resource file, decoded. It does not change afterwards.
type Resource struct {
	File string // path of the TOML file
	Name string // its path under conf.d, without ".toml"
	// Err is why the resource cannot run. The other fields then hold what could be read.
	Err error
	// Errs has Err and all the faults after it.
	Errs     []error
	Warnings []string

	Src  string
	Dest string // as typed, for messages
	Path string // of dest, absolute
	// Scope is what it reads, with the prefix and the sources that the options give it.
	Scope        backends.Scope
	CheckCmd     string
	Check        *shell.Script
	CheckTimeout time.Duration
	Format       string
	ForEach      *ForEach

	ReloadGroup string
	BundleLabel string
	BundleWith  []string
	DependsOn   []string
	// Shared holds the keys that it sets for its whole group.
	Shared map[string]any
	// Certificates has the calls of pkiCert in its template, as text.
	Certificates []string

	// For a broken resource: the words of its bundle key, and those of the Guards that are unreadable.
	BundleWords, LostGuards []string

	environment bool
	text        string
	opts        *Options
	// entries has the keys that it sets only while it is parsed, since they hold the whole document. Lines stays.
	entries      map[string]tomlfile.Entry
	lines        map[string]int
	sources      []string
	access       access
	delimiters   template.Delimiters
	requiredKeys []string
	// lostSource is the fault of naming a source that does not exist.
	lostSource error
}

// Parse decodes a resource file. It goes on after a bad key, so that a broken
// resource still says which group and bundle it belongs to.
func Parse(file, name string, data []byte, opts *Options) *Resource {
	s := &Resource{
		File: file, Name: name, text: string(data), opts: opts, CheckTimeout: DefaultCheckTimeout,
		entries: map[string]tomlfile.Entry{}, lines: map[string]int{}, Shared: map[string]any{},
	}
	if s.decode(data); s.Err != nil {
		s.salvage()
	}
	s.Scope.Prefix, s.entries = cmp.Or(opts.Prefix, s.Scope.Prefix), nil
	if opts.Strict && s.Err == nil && len(s.Warnings) > 0 {
		s.fault(fmt.Errorf("%s (an error with -strict)", s.Warnings[0]))
	}
	return s
}

func (s *Resource) decode(data []byte) {
	table, line, err := s.templateTable(data)
	if err != nil {
		s.fault(err)
		return
	}
	strays := map[string]tomlfile.Entry{} // by the key that each resembles
	for _, e := range table.Entries() {
		if key, known := templateKeys[e.Name()]; known {
			s.note(e)
			s.fault(key.decode(s, e))
		} else if e.Name() == "rollout" {
			s.fault(e.Errorf("rollout is a table of its own; write [rollout] on a line below all keys of [template]"))
		} else if nearest := suggest.Nearest(e.Name(), slices.Sorted(maps.Keys(templateKeys))); nearest != "" {
			strays[nearest] = e
			s.warn(e.Errorf("unknown key %q is ignored; did you mean %q?", e.Key, nearest))
		} else {
			s.warn(e.Errorf("unknown key %q is ignored", e.Key))
		}
	}
	for _, need := range [][3]string{{"src", s.Src, "app.conf.tmpl"}, {"dest", s.Dest, "/etc/app/app.conf"}} {
		key, value, example := need[0], need[1], need[2]
		if e, given := s.entries[key]; given && e.Value() != "" && s.Err != nil {
			continue // a fault in it has been reported
		}
		if e, mistyped := strays[key]; value == "" && mistyped {
			s.fault(e.Errorf("%s is missing and %q is unknown; did you mean %q?", key, e.Key, key))
		} else if value == "" {
			s.fault(fmt.Errorf("%s:%d: [template] has no %s; add one, such as %s = %q", s.File, line, key, key, example))
		}
	}
	if e, given := s.entries["sources"]; given && s.Sets("backend") {
		s.fault(e.Errorf("a resource with its own [backend] reads nothing else; remove sources, or make that store a [[source]] in the config file"))
	}
	s.warnOfSpaces("prefix", s.Scope.Prefix)
	s.warnOfSpaces("keys", s.Scope.Keys...)
	s.fault(s.checkReload())
	s.fault(s.checkDelimiters())
	s.fault(s.planForEach())
	s.fault(s.chooseSources(data))
	s.fault(s.decodeRollout())
}

// templateTable returns the table [template] and its line.
func (s *Resource) templateTable(data []byte) (*tomlfile.Table, int, error) {
	root, err := tomlfile.Parse(s.File, data)
	if err != nil {
		return nil, 0, err
	}
	entries := root.Entries()
	at := slices.IndexFunc(entries, func(e tomlfile.Entry) bool { return e.Name() == "template" })
	if at < 0 {
		return nil, 0, fmt.Errorf("%s:1: there is no [template] table; put the line [template] above src and dest", s.File)
	}
	for i, e := range entries {
		if e.Name() == "backend" || e.Name() == "rollout" {
			s.note(e)
		} else if suggest.Nearest(e.Name(), []string{"rollout"}) != "" { // or every host would take each change at once
			s.fault(e.Errorf("%q is unknown; did you mean [rollout]?", e.Key))
		} else if i != at {
			s.warn(e.Errorf("%q is outside [template] and is ignored", e.Key))
		}
	}
	table, err := entries[at].Table()
	return table, entries[at].Line(), err
}

// warnOfSpaces only warns, since the original confd takes a key as it is typed.
func (s *Resource) warnOfSpaces(key string, paths ...string) {
	for _, path := range paths {
		if strings.TrimSpace(path) != path {
			s.warn(s.entries[key].Errorf("%q in %s starts or ends with a space, which counts as part of the key; remove it", path, key))
		}
	}
}

func (s *Resource) note(e tomlfile.Entry) { s.entries[e.Name()], s.lines[e.Name()] = e, e.Line() }

func (s *Resource) fault(err error) {
	if err != nil {
		s.Err, s.Errs = cmp.Or(s.Err, err), append(s.Errs, err)
	}
}

func (s *Resource) warn(err error) { s.Warnings = append(s.Warnings, err.Error()) }

// Varies reports whether the file may mean something else in another environment.
func (s *Resource) Varies() bool { return strings.Contains(s.text, "${") }

// Sets reports whether the file has that key.
func (s *Resource) Sets(key string) bool {
	_, ok := s.lines[key]
	return ok
}

// At returns "file:line" of a key that s sets.
func (s *Resource) At(key string) string { return fmt.Sprintf("%s:%d", s.File, s.lines[key]) }

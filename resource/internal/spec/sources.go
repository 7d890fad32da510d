package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
)

func decodeSources(s *Resource, e tomlfile.Entry) (err error) {
	if s.sources, err = e.Strings(); err == nil && len(s.sources) == 0 {
		err = e.Errorf("sources is empty; name some, or remove it to read them all")
	}
	return err
}

// chooseSources keeps the order of the layers, however s lists them, so that a key has one winner everywhere.
func (s *Resource) chooseSources(data []byte) error {
	if only := s.opts.OnlySource; only != nil {
		s.Scope.Sources = []backends.Source{*only}
		return nil
	}
	if s.Sets("backend") {
		return s.chooseOwnSource(data)
	}
	if s.Scope.Sources = s.opts.Sources; s.sources == nil {
		return nil
	}
	var names []string
	for _, src := range s.opts.Sources {
		names = append(names, src.Name)
	}
	for _, name := range s.sources {
		if slices.Contains(names, name) {
			continue
		}
		fix := "the sources are: " + strings.Join(names, ", ")
		if near := suggest.Nearest(name, names); near != "" {
			fix = fmt.Sprintf("did you mean %q?", near)
		}
		s.lostSource = fmt.Errorf("%s: there is no source %q; %s", s.At("sources"), name, fix)
		return s.lostSource
	}
	s.Scope.Sources = slices.DeleteFunc(slices.Clone(s.opts.Sources), func(src backends.Source) bool { return !slices.Contains(s.sources, src.Name) })
	return nil
}

func (s *Resource) chooseOwnSource(data []byte) error {
	if s.opts.OwnSource == nil {
		return fmt.Errorf("%s: this program has no stores to choose from", s.At("backend"))
	}
	src, warnings, err := s.opts.OwnSource(s.File, data)
	src.Name = s.Name + "/" + src.Name
	s.Scope.Sources, s.Warnings = []backends.Source{src}, append(s.Warnings, warnings...)
	return err
}

// LostSource returns the fault of naming a source that does not exist, or nil.
func (s *Resource) LostSource() error { return s.lostSource }

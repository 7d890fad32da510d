package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
)

func decodeSources(s *spec, e tomlfile.Entry) (err error) {
	if s.sources, err = e.Strings(); err == nil && len(s.sources) == 0 {
		err = e.Errorf("sources is empty; name some, or remove it to read them all")
	}
	return err
}

func (s *spec) decodeBackend(e tomlfile.Entry) {
	src, warnings, err := settings.ReadBackend(e)
	s.entries["backend"], s.warnings = e, append(s.warnings, warnings...)
	if s.fault(err); err == nil {
		src.Name = s.name + "/" + src.Name
		s.backend = &src
	}
}

// scope returns what s reads. A source that it names in vain is one that cannot be opened.
func (o *Options) scope(s *spec) backends.Scope {
	scope := backends.Scope{Prefix: cmp.Or(o.Prefix, s.scope.Prefix), Keys: s.scope.Keys, AllowEmpty: s.scope.AllowEmpty}
	var err error
	if scope.Sources, err = o.sourcesOf(s); err != nil {
		scope.Sources = []backends.Source{{Name: s.name, ID: err.Error(), Open: func(context.Context) (backends.Backend, error) { return nil, err }}}
	}
	return scope
}

func (o *Options) checkStores(s *spec) error {
	_, err := o.sourcesOf(s)
	return err
}

// sourcesOf keeps the order of the layers, however s lists them, so that a key has one winner everywhere.
func (o *Options) sourcesOf(s *spec) ([]backends.Source, error) {
	if s.backend != nil {
		src, err := backends.Source{}, errors.New("this program has no stores to choose from")
		if o.OwnSource != nil {
			src, err = o.OwnSource(*s.backend)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.at("backend"), err)
		}
		return []backends.Source{src}, nil
	}
	if s.sources == nil {
		return o.Sources, nil
	}
	var names []string
	for _, src := range o.Sources {
		names = append(names, src.Name)
	}
	for _, name := range s.sources {
		if slices.Contains(names, name) {
			continue
		}
		fix := "there are: " + strings.Join(names, ", ")
		if near := suggest.Nearest(name, names); near != "" {
			fix = fmt.Sprintf("did you mean %q?", near)
		}
		return nil, fmt.Errorf("%s: there is no source %q; %s", s.at("sources"), name, fix)
	}
	return slices.DeleteFunc(slices.Clone(o.Sources), func(src backends.Source) bool { return !slices.Contains(s.sources, src.Name) }), nil
}

// Try returns why opts would stop resources that work now: a confdir that is not there, a
// source that has gone, or a new store that cannot be read. It may be called during a run.
func (r *Runner) Try(ctx context.Context, opts Options) error {
	if _, err := os.Stat(filepath.Join(opts.Confdir, "conf.d")); err != nil {
		return err
	}
	known, failing := map[string]bool{}, map[string]bool{}
	for _, h := range r.feed.Health() {
		known[h.Source.ID], failing[h.Source.Name] = true, h.Err != nil
	}
	// There is nothing to lose in replacing a store that is down.
	settled := func(src backends.Source) bool { return known[src.ID] || failing[src.Name] }
	var scopes []backends.Scope
	for _, s := range loadSpecs(&opts, nil, &problems{}) {
		if err := opts.checkStores(s); err != nil && s.sources != nil {
			return err
		}
		if scope := opts.scope(s); s.err == nil && s.backend == nil {
			if scope.Sources = slices.DeleteFunc(slices.Clone(scope.Sources), settled); len(scope.Sources) > 0 {
				scopes = append(scopes, scope)
			}
		}
	}
	readings, _ := r.feed.Read(ctx, scopes)
	for _, reading := range readings {
		if !reading.Loaded && !reading.Partial {
			return reading.Err
		}
	}
	// One denied prefix must not keep all other settings from changing.
	if len(readings) > 0 && !slices.ContainsFunc(readings, func(r backends.Reading) bool { return r.Loaded }) {
		return readings[0].Err
	}
	return nil
}

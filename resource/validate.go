package resource

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/spec"
)

// Validate returns all that is wrong with the confdir, each as "file:line: cause; fix".
// It reads no store, writes nothing and runs no command.
func Validate(opts Options) (errs, warnings []string) {
	opts.Strict = false // the caller weighs the warnings
	var p spec.Problems
	resources := spec.Load(opts.spec(), nil, &p)
	if len(resources) == 0 {
		return slices.Concat(p.Errors, p.Warnings), nil
	}
	plan.New(resources, plan.Pacing(opts.Pacing), &p)
	p.Errors = append(p.Errors, p.Clashes...)
	p.Warnings = slices.DeleteFunc(p.Warnings, func(w string) bool { return slices.Contains(p.Clashes, w) })
	for _, s := range resources {
		s.Lint(spec.OnDisk(opts.Confdir), opts.Template, &p)
	}
	return distinct(p.Errors), distinct(p.Warnings)
}

func distinct(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

// Schema returns the JSON Schema of a resource file, given that of its table [backend].
func Schema(backend map[string]any) map[string]any { return spec.Schema(backend) }

// CheckConfdir returns an error if confdir has no folder conf.d. An empty one is fine.
func CheckConfdir(confdir string) error { return spec.CheckConfdir(confdir) }

// Try returns why opts would stop resources that work now: a confdir that is not there, a
// source that has gone, or a new store that cannot be read. It may be called during a run.
func (r *Runner) Try(ctx context.Context, opts Options) error {
	if _, err := os.Stat(filepath.Join(opts.Confdir, "conf.d")); err != nil && len(opts.ProgramEnv) == 0 {
		return err
	}
	known, failing := map[string]bool{}, map[string]bool{}
	for _, h := range r.feed.Health() {
		known[h.Source.ID], failing[h.Source.Name] = true, h.Err != nil
	}
	// There is nothing to lose in replacing a store that is down.
	settled := func(src backends.Source) bool { return known[src.ID] || failing[src.Name] }
	var scopes []backends.Scope
	for _, s := range spec.Load(opts.spec(), nil, &spec.Problems{}) {
		if err := s.LostSource(); err != nil {
			return err
		}
		if scope := s.Scope; s.Err == nil && !s.Sets("backend") {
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

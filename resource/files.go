package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/foreach"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/template"
)

// File is what a resource would put at one dest.
type File struct {
	// Dest is as the resource spells it, and Path absolute.
	Dest, Path string
	Content    []byte
	// Mode is the one that a new file would get.
	Mode fs.FileMode
	// Heading says that it is one of several files of a for_each.
	Heading bool

	resource *spec.Resource
}

// CheckFormat returns why the content is not in its resource's output_format, or nil.
func (f File) CheckFormat() error { return render.CheckFormat(f.resource, f.Content) }

// Rendering is the files of some resources, made in memory.
type Rendering struct {
	Files []File
	// Failures has an error for each resource or child that has given no file.
	Failures []error

	opts   Options
	input  *input.Input
	owners map[string]string // by path
}

// RenderFiles renders the named resources or, without names, all. "NAME:CHILD" names one file of a
// for_each. It changes nothing and runs no command. The error is for a name, or a store, that gives nothing at all.
func RenderFiles(ctx context.Context, feed *backends.Feed, opts Options, names ...string) (*Rendering, error) {
	var problems spec.Problems
	specs := spec.Load(opts.spec(), nil, &problems)
	if len(specs) == 0 {
		return nil, errors.New(slices.Concat(problems.Errors, problems.Warnings)[0])
	}
	p := plan.New(specs, plan.Pacing{}, &problems)
	if opts.State == nil {
		opts.State, _ = OpenState("", nil) // which cannot fail without a folder
	}
	r := &Rendering{opts: opts, input: input.New(feed, opts.State.folder), owners: map[string]string{}}
	chosen, children, warnings := p.Resources(), make([]string, len(specs)+len(names)), problems.Warnings
	if len(names) > 0 {
		chosen, warnings, problems.Errors = nil, nil, nil
	}
	for i, name := range names {
		s, child, err := findResource(specs, name)
		if err != nil {
			return nil, err
		}
		chosen, children[i], warnings = append(chosen, s), child, append(warnings, s.Warnings...)
	}
	for _, warning := range warnings {
		opts.log().Warn(warning)
	}
	for _, text := range problems.Errors {
		r.Failures = append(r.Failures, errors.New(text))
	}
	readings, err := readReleased(ctx, feed, opts, p, chosen)
	if err != nil {
		return nil, err
	}
	for i, s := range chosen {
		if err := r.add(ctx, s, opts.Overlay.Apply(ctx, feed, s.Scope, readings[i]), children[i]); err != nil {
			r.Failures = append(r.Failures, err)
		}
		if ctx.Err() != nil {
			return nil, errStopped
		}
	}
	return r, nil
}

// findResource takes a resource's name or the path of its file, and after a colon a child.
func findResource(specs []*spec.Resource, name string) (s *spec.Resource, child string, err error) {
	find := func(name string) (*spec.Resource, error) {
		if info, err := os.Stat(name); err == nil {
			for _, s := range specs {
				if other, err := os.Stat(s.File); err == nil && os.SameFile(info, other) {
					return s, nil
				}
			}
		}
		return plan.Find(specs, name)
	}
	s, err = find(name)
	if resource, rest, cut := strings.Cut(name, ":"); err != nil && cut {
		if s, err = find(resource); err == nil && s.ForEach == nil && s.Err == nil {
			err = fmt.Errorf("%s has no for_each, and so no children; write just %s", s.File, resource)
		}
		child = rest
	}
	if err != nil {
		return nil, "", err
	}
	return s, child, s.Err
}

// readReleased returns the readings of resources, with the keys that their rollouts have released.
func readReleased(ctx context.Context, feed *backends.Feed, opts Options, p plan.Plan, resources []*spec.Resource) ([]backends.Reading, error) {
	hideRecords(feed, p)
	scopes := make([]backends.Scope, len(resources))
	for i, s := range resources {
		scopes[i] = s.Scope
	}
	readings, err := feed.Read(ctx, scopes)
	if err != nil || opts.OnlySource != nil {
		return readings, err
	}
	for _, r := range p.Rollouts() {
		st := newStaged(r)
		covers := func(s *spec.Resource) bool { return slices.Contains(st.resources, s) }
		if !slices.ContainsFunc(resources, covers) {
			continue
		}
		if err := st.read(ctx, feed, false); err != nil {
			return nil, err
		}
		if note := st.settle(ctx, feed, opts.State.folder, ""); note != "" {
			opts.log().Warn(note)
		}
		for i, s := range resources {
			if covers(s) && opts.Overlay == nil { // a write rolls out together with the keys that are held back
				readings[i] = st.Reading(s)
			}
		}
	}
	return readings, nil
}

// add renders the files of s or, if it is named, of that child.
func (r *Rendering) add(ctx context.Context, s *spec.Resource, reading backends.Reading, only string) error {
	templates := spec.OnDisk(r.opts.Confdir)
	path, source, err := templates.Of(s, false)
	if err != nil {
		return err
	}
	tmpl, err := template.Compile(path, source, s.TemplateOptions(r.opts.Template))
	if err != nil {
		return err
	}
	if reading.Err != nil {
		return fmt.Errorf("%s: %w", s.File, reading.Err)
	}
	if err := s.CheckRequired(reading.Keys); err != nil {
		return err
	}
	r.input.Give(s, reading)
	in := template.Input{Keys: reading.Keys, Roots: s.Scope.Keys, Include: templates.Partial, Hint: func(hint string) { r.opts.log().Warn(hint) }}
	var secret bool
	noteSecret := func(p memkv.Pair) {
		secret = true
		r.input.Secrets.Decrypt(s.Name, p)
	}
	in.EnvFile = func(p memkv.Pair) { r.input.Secrets.Decrypt(s.Name, p) }
	in.Value = func(p memkv.Pair, decrypted bool) {
		if decrypted || reading.Secret(p.Key) {
			noteSecret(p)
		}
	}
	in.Certificate = certs.Kept(certs.Options{Dir: r.opts.CertificateDir, Sources: slices.Concat(r.opts.Sources, s.Scope.Sources), Log: r.opts.log()}, noteSecret)
	addFile := func(f File, owner string) (err error) {
		if other, taken := r.owners[f.Path]; taken {
			return fmt.Errorf("%s is also the destination of %s; give each its own dest", f.Dest, other)
		}
		r.owners[f.Path], secret = owner, false
		ctx, cancel := context.WithTimeout(ctx, render.Limit)
		defer cancel()
		if f.Content, err = tmpl.Render(ctx, in); err == nil {
			f.Mode, f.resource = s.Attrs(stage.Dest{}, secret, func(error) {}).Mode, s
			r.Files = append(r.Files, f)
		}
		return err
	}
	if s.ForEach == nil {
		return addFile(File{Dest: s.Dest, Path: s.Path}, s.File)
	}
	names, err := childrenOf(s, reading.Keys, only)
	for _, name := range names {
		f := File{Heading: only == ""}
		var err error
		if f.Dest, f.Path, err = s.ForEach.DestOf(name); err != nil {
			err = fmt.Errorf("the child %q is refused, since %w", name, err)
		} else {
			in.Data = s.ForEach.Item(name)
			if err = addFile(f, fmt.Sprintf("the child %q of %s", name, s.Name)); err != nil {
				err = fmt.Errorf("cannot render the child %q: %w", name, err)
			}
		}
		if err != nil {
			r.Failures = append(r.Failures, fmt.Errorf("%s: %w", s.At("for_each"), err))
		}
	}
	return cmp.Or(ctx.Err(), err)
}

func childrenOf(s *spec.Resource, keys memkv.Snapshot, only string) (names []string, err error) {
	if only != "" {
		if strings.Contains(only, "/") || !spec.HasSubtree(keys, s.ForEach.Item(only).Key) {
			return nil, fmt.Errorf("%s has no child %q; confd keys lists the keys", s.ForEach.Folder, only)
		}
		return []string{only}, nil
	}
	for key := range keys.Prefixed(s.ForEach.Folder) {
		if name := s.ForEach.NameOf(key); name != "" {
			names = append(names, name)
		}
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > foreach.MaxChildren {
		return nil, fmt.Errorf("%s: %s has more than the limit of %d children; choose a prefix with fewer child keys", s.At("for_each"), s.ForEach.Folder, foreach.MaxChildren)
	}
	return names, nil
}

package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/template"
)

// Render writes to w what the named resource would put at dest. A for_each resource gives each
// of its files under a heading, and "NAME:CHILD" just one. It changes nothing and runs no command.
func Render(ctx context.Context, feed *backends.Feed, opts Options, name string, w io.Writer) error {
	var p spec.Problems
	specs := spec.Load(opts.spec(), nil, &p)
	if len(specs) == 0 {
		return errors.New(slices.Concat(p.Errors, p.Warnings)[0])
	}
	s, only, err := findResource(specs, name)
	if err != nil {
		return err
	}
	for _, warning := range s.Warnings {
		opts.log().Warn(warning)
	}
	templates := spec.OnDisk(opts.Confdir)
	file, source, err := templates.Of(s, false)
	if err != nil {
		return err
	}
	m := &printer{Resource: s, log: opts.log()}
	if m.tmpl, err = template.Compile(file, source, s.TemplateOptions(opts.Template)); err != nil {
		return err
	}
	keys, err := readReleased(ctx, feed, opts, plan.New(specs, plan.Pacing{}, &p), s)
	if err != nil {
		return err
	}
	if err := s.CheckRequired(keys); err != nil {
		return err
	}
	in := template.Input{Keys: keys, Roots: s.Scope.Keys, Include: templates.Partial, Hint: func(hint string) { opts.log().Warn(hint) }}
	in.Certificate = certs.Kept(certs.Options{Dir: opts.CertificateDir, Sources: slices.Concat(opts.Sources, s.Scope.Sources), Log: opts.log()})
	switch {
	case s.ForEach == nil:
		return m.print(ctx, in, w, "")
	case only == "":
		return m.printChildren(ctx, in, w)
	case strings.Contains(only, "/") || !spec.HasSubtree(keys, s.ForEach.Item(only).Key):
		return fmt.Errorf("%s has no child %q; confd keys lists what there is", s.ForEach.Folder, only)
	}
	if _, _, err := s.ForEach.DestOf(only); err != nil {
		return fmt.Errorf("the child %q is refused, since %w", only, err)
	}
	in.Data = s.ForEach.Item(only)
	return m.print(ctx, in, w, "")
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

type printer struct {
	*spec.Resource
	tmpl *template.Template
	log  *slog.Logger
}

// print shows even an output that is not in its output_format, since that is how to find the fault.
func (m *printer) print(ctx context.Context, in template.Input, w io.Writer, heading string) error {
	content, err := m.tmpl.Render(ctx, in)
	if err != nil {
		return err
	}
	if heading == "" {
		_, err = w.Write(content)
	} else {
		_, err = fmt.Fprintf(w, "==> %s <==\n%s\n", heading, content)
	}
	return cmp.Or(err, render.CheckFormat(m.Resource, content))
}

func (m *printer) printChildren(ctx context.Context, in template.Input, w io.Writer) error {
	var names []string
	for key := range in.Keys.Prefixed(m.ForEach.Folder) {
		if name := m.ForEach.NameOf(key); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	failures, owners := 0, map[string]string{}
	for _, name := range slices.Compact(names) {
		dest, _, err := m.ForEach.DestOf(name)
		if owner, taken := owners[dest]; err == nil && taken {
			err = fmt.Errorf("its file %s is also that of the child %q", dest, owner)
		}
		if in.Data = m.ForEach.Item(name); err == nil {
			owners[dest] = name
			err = m.print(ctx, in, w, dest)
		}
		if ctx.Err() != nil {
			return errStopped
		}
		if err != nil {
			failures++
			command.Runner{Log: m.log}.Report(slog.LevelError, err, fmt.Sprintf("Cannot render the child %q: %v", name, err))
		}
	}
	if failures > 0 {
		return fmt.Errorf("not every child was rendered (failures above: %d)", failures)
	}
	return nil
}

// RenderTemplate writes to w what the template in r gives with every key under opts.Prefix.
// File is its name in errors, and partials the folder that include reads.
func RenderTemplate(ctx context.Context, feed *backends.Feed, opts Options, file string, r io.Reader, partials string, w io.Writer) error {
	source, err := spec.ReadAll(file, r)
	if err != nil {
		return err
	}
	tmpl, err := template.Compile(file, source, opts.Template)
	if err != nil {
		return err
	}
	// A template that looks nothing up needs no store.
	dry, lookUp := context.WithCancel(ctx)
	defer lookUp()
	in := template.Input{Roots: []string{"/"}, Include: spec.InFolder(filepath.Clean(partials)).Partial, Read: func(string) { lookUp() }}
	in.Certificate = certs.Kept(certs.Options{Dir: opts.CertificateDir, Sources: opts.Sources, Log: opts.log()})
	content, err := tmpl.Render(dry, in)
	if dry.Err() != nil {
		if in.Keys, err = readScope(ctx, feed, backends.Scope{Prefix: opts.Prefix, Keys: in.Roots, Sources: opts.Sources}); err != nil {
			return err
		}
		in.Read, in.Hint = nil, func(hint string) { opts.log().Warn(hint) }
		content, err = tmpl.Render(ctx, in)
	}
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

// readReleased returns the keys of s as its rollout, if it has one, has released them.
func readReleased(ctx context.Context, feed *backends.Feed, opts Options, p plan.Plan, s *spec.Resource) (memkv.Snapshot, error) {
	hideRecords(feed, p)
	for _, r := range p.Rollouts() {
		if st := newStaged(r); slices.Contains(st.resources, s) {
			if err := st.read(ctx, feed, false); err != nil {
				return memkv.Snapshot{}, err
			}
			kept, _ := OpenState("", nil) // which cannot fail without a folder
			if note := st.settle(ctx, feed, cmp.Or(opts.State, kept).folder, ""); note != "" {
				opts.log().Warn(note)
			}
			return st.Reading(s).Keys, st.Reading(s).Err
		}
	}
	return readScope(ctx, feed, s.Scope)
}

func readScope(ctx context.Context, feed *backends.Feed, scope backends.Scope) (memkv.Snapshot, error) {
	readings, err := feed.Read(ctx, []backends.Scope{scope})
	if err != nil {
		return memkv.Snapshot{}, err
	}
	return readings[0].Keys, readings[0].Err
}

package cases

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/file"
	"github.com/confd/confd/internal/outdir"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/template"
)

// Suite is the cases of one confdir.
type Suite struct {
	// Options are those of the resources. Each case brings its own source and machine.
	Options resource.Options
	// Check runs output_format and check_cmd too, and Update writes the expected files.
	Check, Update bool
	// Verbatim is as for the file backend.
	Verbatim bool
	Out      io.Writer
	Colour   bool

	unverified []string
}

// Run runs the named cases or, without names, all, and reports whether they have passed.
func (s *Suite) Run(ctx context.Context, names []string) (passed bool, err error) {
	if err := resource.CheckConfdir(s.Options.Confdir); err != nil {
		return false, err
	}
	root := filepath.Join(s.Options.Confdir, "tests")
	if names, err = find(root, names); err != nil {
		return false, err
	}
	failed := 0
	for _, name := range names {
		report := preview.NewReport(s.Colour)
		verdict, err := s.runCase(ctx, filepath.Join(root, name), report)
		if ctx.Err() != nil {
			return false, fmt.Errorf("stopped in the test %s", name)
		}
		if err != nil {
			report.Note("%v", err)
		}
		if err != nil || verdict == fail {
			verdict, failed = fail, failed+1
		}
		fmt.Fprintf(s.Out, "%-7s %s\n%s", verdict, name, report)
	}
	for _, line := range s.unverified {
		fmt.Fprintln(s.Out, preview.NotVerified(line))
	}
	_, err = fmt.Fprintf(s.Out, "%d passed, %d failed\n", len(names)-failed, failed)
	return failed == 0, err
}

const ok, fail, updated = "ok", "FAIL", "updated"

// failure is an error with the lines that show more of it.
type failure struct {
	err   error
	lines []string
}

func (s *Suite) runCase(ctx context.Context, dir string, report *preview.Report) (verdict string, err error) {
	c, err := load(dir)
	if err != nil {
		return fail, err
	}
	opts := s.Options
	opts.Template.Machine, opts.Prefix = &c.machine, cmp.Or(c.prefix, opts.Prefix)
	opts.OnlySource = &backends.Source{Name: valuesFile, ID: dir, Open: func(context.Context) (backends.Backend, error) {
		return file.New(file.Config{Paths: []string{filepath.Join(dir, valuesFile)}, Verbatim: s.Verbatim, Log: opts.Log})
	}}
	feed := backends.NewFeed(nil, opts.Log)
	defer feed.Close()
	rendering, err := resource.RenderFiles(ctx, feed, opts, c.resources...)
	if err != nil {
		return fail, err
	}
	var failures []failure
	for _, err := range rendering.Failures {
		failures = append(failures, failure{err, template.Excerpt(err)})
	}
	good := matchFailures(failures, c.errors, "error", report)
	if s.Check {
		if failures, err = s.check(ctx, rendering); err != nil {
			return fail, err
		}
		good = matchFailures(failures, c.checkErrors, "check_error", report) && good
	}
	got, err := outdir.New(rendering.Files)
	if err != nil {
		return fail, err
	}
	want, err := readExpected(filepath.Join(dir, expectedDir), got)
	switch {
	case err != nil:
		return fail, err
	case s.Update && !good:
		report.Note("the expected files are left as they are")
		return fail, nil
	case s.Update:
		return want.update(got, report)
	case want.compare(got, good, report) && good:
		return ok, nil
	}
	return fail, nil
}

func (s *Suite) check(ctx context.Context, rendering *resource.Rendering) (failures []failure, err error) {
	checks, err := rendering.Check(ctx)
	for i, c := range checks {
		if c.Err != nil {
			failures = append(failures, failure{fmt.Errorf("%s: %w", rendering.Files[i].Dest, c.Err), c.Output})
		}
	}
	s.unverified = slices.Compact(slices.Sorted(slices.Values(append(s.unverified, rendering.Unverified()...))))
	return failures, err
}

// matchFailures reports whether each failure has one of the texts, and each text is in some failure.
func matchFailures(failures []failure, texts []string, key string, report *preview.Report) (good bool) {
	good, missing := true, slices.Clone(texts)
	for _, f := range failures {
		message := f.err.Error()
		if key == "check_error" { // an excerpt is left out, since it would match the template's own words
			message += "\n" + strings.Join(f.lines, "\n")
		}
		matches := func(text string) bool { return strings.Contains(message, text) }
		if missing = slices.DeleteFunc(missing, matches); !slices.ContainsFunc(texts, matches) {
			good = false
			report.Note("%s", strings.Join(append([]string{f.err.Error()}, f.lines...), "\n"))
		}
	}
	for _, text := range missing {
		report.Note("%s expects %s = %q, but that error did not occur", settingsFile, key, text)
	}
	return good && len(missing) == 0
}

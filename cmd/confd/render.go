package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/outdir"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/template"
)

// render is the command of that name.
func (a *app) render() error {
	a.quiet()
	opts, err := a.options(a.Settings, resource.Options{})
	if err != nil {
		return err
	}
	feed := backends.NewFeed(nil, a.log)
	defer feed.Close()
	if len(a.Args) > 0 && (a.Args[0] == "-" || a.namesTemplate(a.Args[0])) {
		err = a.renderTemplate(feed, opts, a.Args[0])
	} else {
		err = a.renderResources(feed, opts)
	}
	if err == nil {
		a.warnOfUnusedKeys()
	}
	return err
}

func (a *app) renderTemplate(feed *backends.Feed, opts resource.Options, name string) error {
	if a.Out != "" || a.Check {
		return errors.New("a template alone has no dest and no check_cmd; name a resource, or remove -out and -check")
	}
	if name == "-" {
		templates := filepath.Join(a.Confdir, "templates")
		if _, err := os.Stat(templates); err != nil {
			templates = "."
		}
		return resource.RenderTemplate(context.Background(), feed, opts, "stdin", os.Stdin, templates, os.Stdout)
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return resource.RenderTemplate(context.Background(), feed, opts, name, f, partialsOf(name), os.Stdout)
}

// renderResources shows even a file that fails its checks, since that is how to find the fault.
func (a *app) renderResources(feed *backends.Feed, opts resource.Options) error {
	ctx, stop := stopOnSignal(a.log, nil)
	defer stop()
	opts.State = a.readState(a.usedFolder())
	defer opts.State.Close()
	r, err := resource.RenderFiles(ctx, feed, opts, a.Args...)
	if err != nil {
		return err
	}
	if err := a.show(r.Files); err != nil {
		return err
	}
	checks := make([]resource.Check, len(r.Files))
	if a.Check {
		if checks, err = r.Check(ctx); err != nil {
			return err
		}
		for _, line := range r.Unverified() {
			a.log.Warn(preview.NotVerified(line))
		}
	}
	failures := len(r.Failures)
	if failures == 1 && len(r.Files) == 0 {
		return r.Failures[0]
	}
	for _, err := range r.Failures {
		a.logLines(slog.LevelError, err, template.Excerpt(err))
	}
	for i, c := range checks {
		if !a.Check {
			c.Err = r.Files[i].CheckFormat()
		}
		if c.Err != nil {
			failures++
			a.logLines(slog.LevelError, fmt.Errorf("%s: %w", r.Files[i].Dest, c.Err), c.Output)
		}
	}
	if failures > 0 {
		return fmt.Errorf("some files failed to render or failed their checks (failures above: %d)", failures)
	}
	return nil
}

// show prints the files, or writes them under -out.
func (a *app) show(files []resource.File) (err error) {
	if a.Out != "" {
		tree, err := outdir.New(files)
		if err == nil {
			err = tree.Write(a.Out)
		}
		if err != nil {
			return fmt.Errorf("-out: %w", err)
		}
		return nil
	}
	for _, f := range files {
		if f.Heading {
			_, err = fmt.Printf("==> %s <==\n%s\n", f.Dest, f.Content)
		} else {
			_, err = os.Stdout.Write(f.Content)
		}
		if err != nil {
			break
		}
	}
	return err
}

// namesTemplate tells the path of a template from the name of a resource.
func (a *app) namesTemplate(name string) bool {
	if strings.HasSuffix(name, ".toml") {
		return false
	}
	if filepath.IsAbs(name) || strings.HasPrefix(filepath.ToSlash(name), "./") || strings.HasPrefix(filepath.ToSlash(name), "../") {
		return true
	}
	return !isFile(filepath.Join(a.Confdir, "conf.d", name+".toml")) && (strings.HasSuffix(name, ".tmpl") || strings.Contains(filepath.ToSlash(name), "/") && isFile(name))
}

// partialsOf returns the folder called templates that holds file, or else file's own.
func partialsOf(file string) string {
	absolute, _ := filepath.Abs(file)
	for dir := filepath.Dir(absolute); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "templates" {
			return dir
		}
	}
	return filepath.Dir(file)
}

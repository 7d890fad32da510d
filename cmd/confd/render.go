package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource"
)

// render is the command of that name.
func (a *app) render() error {
	a.quiet()
	ctx := context.Background()
	opts, err := a.options(a.Settings, resource.Options{})
	if err != nil {
		return err
	}
	feed := backends.NewFeed(nil, a.log)
	defer feed.Close()

	name, templates := a.Args[0], filepath.Join(a.Confdir, "templates")
	switch {
	case name == "-":
		if _, err := os.Stat(templates); err != nil {
			templates = "."
		}
		return resource.RenderTemplate(ctx, feed, opts, "stdin", os.Stdin, templates, os.Stdout)
	case !a.namesTemplate(name):
		opts.State = a.readState(a.usedFolder())
		defer opts.State.Close()
		return resource.Render(ctx, feed, opts, name, os.Stdout)
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return resource.RenderTemplate(ctx, feed, opts, name, f, partialsOf(name), os.Stdout)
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

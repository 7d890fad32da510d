package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/template"
)

// engine is a runner with what it was made from.
type engine struct {
	feed   *backends.Feed
	opts   resource.Options
	runner *resource.Runner
}

// newEngine takes from base the options that are not settings. It calls openState, which
// may return nil, only once they have proved usable, so that a mistyped confdir makes no folder.
func (a *app) newEngine(ctx context.Context, base resource.Options, openState func() *resource.State) (*engine, error) {
	var names []string
	for _, src := range a.Sources {
		names = append(names, src.Name)
	}
	a.log.Info("Backend set to " + strings.Join(names, ", "))
	a.log.Info("Starting confd")
	opts, err := a.options(a.Settings, base)
	if err != nil {
		return nil, err
	}
	if err := resource.CheckConfdir(opts.Confdir); err != nil && a.NeedsConfD() {
		return nil, err
	}
	opts.State = openState()
	e := &engine{feed: backends.NewFeed(nil, a.log), opts: opts}
	if err := a.openSources(ctx, e.feed, opts.Sources); err != nil {
		e.close()
		return nil, err
	}
	e.runner = resource.NewRunner(e.feed, opts)
	return e, nil
}

func (e *engine) close() {
	e.feed.Close()
	if e.opts.State != nil {
		e.opts.State.Close()
	}
}

// options returns as much as it can, even with an error.
func (a *app) options(s settings.Settings, base resource.Options) (resource.Options, error) {
	sources, sourceErr := a.sources(s)
	opts := resource.Options{
		Confdir: s.Confdir, Prefix: s.Prefix, Noop: s.Noop, SyncOnly: s.SyncOnly, KeepStageFile: s.KeepStageFile,
		Watch: s.Watch, Interval: s.Interval, Wait: s.Wait, ShutdownTimeout: s.ShutdownTimeout, CacheDir: s.CacheDir,
		Program: base.Program, Settled: base.Settled, Preview: base.Preview, Log: a.log,
		Strict: s.Strict, Template: template.Options{Strict: s.Strict},
		Pacing:  resource.Pacing{Debounce: s.Debounce, MaxWait: s.MaxWait, MinReloadInterval: s.MinReloadInterval},
		Overlay: s.Overlay, ProgramEnv: s.ProgramEnv, ProgramArgs: s.Program,
		Sources: sources, State: base.State, StateSecrets: s.CacheSecrets, HostID: s.HostID, CertificateDir: a.certificateDir(s.Looks()),
	}
	opts.OwnSource = func(file string, content []byte) (backends.Source, []string, error) {
		layer, line, warnings, err := settings.ReadBackend(file, content)
		if err != nil {
			return backends.Source{}, warnings, err
		}
		src, err := a.source(s, layer)
		if err != nil {
			err = fmt.Errorf("%s:%d: %w", file, line, err)
		}
		return src, warnings, err
	}
	for _, layer := range s.Sources {
		opts.CacheID += layer.Identity()
	}
	if s.Diff && s.Noop && opts.Preview == nil {
		opts.Preview = a.printPreviews()
	}
	var err error
	if s.SecretKeyring != "" {
		opts.Template.Keyring, err = template.LoadKeyring(s.SecretKeyring)
	}
	if s.HostID != "" {
		err = cmp.Or(err, resource.CheckHostID(s.HostID))
	}
	return opts, cmp.Or(sourceErr, err)
}

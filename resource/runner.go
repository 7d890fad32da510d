// Package resource keeps files in step with a store. It loads the TOML resources
// of a confdir and takes each through render, diff, stage and check; resources
// that share a reload then go through swap, verify and reload together.
package resource

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/template"
)

// Options are the settings of a Runner.
type Options struct {
	// Confdir holds conf.d and templates.
	Confdir string
	// Watch has Run apply a resource when its keys change, and each Interval only repair what
	// has drifted. Without it, Run reads conf.d and the store and applies every resource at each Interval.
	Watch bool
	// Interval is 10 minutes unless it is positive.
	Interval time.Duration
	// Settled, if set, reports whether no file of Confdir has been touched since the last
	// Refresh. While one has, Run keeps the resources and templates that it has.
	Settled func() bool
	// Sources are the layers that resources read. Without any they read the feed's own backend.
	Sources []backends.Source
	// OwnSource, if set, gives the source for a resource's [backend] table. Like Preview,
	// it takes a type that only the confd command can name.
	OwnSource func(settings.Source) (backends.Source, error)
	// Prefix, if set, replaces the prefix of every resource.
	Prefix string
	// Noop changes nothing, and SyncOnly runs no command.
	Noop, SyncOnly bool
	// Preview, if set, is told what Noop leaves undone, for one group at a time.
	Preview func(preview.Batch)
	// Strict makes errors of the warnings about resource files.
	Strict bool
	// KeepStageFile keeps a copy of each staged file.
	KeepStageFile bool
	// Pacing is the default for groups that set none.
	Pacing Pacing
	// ShutdownTimeout is how long commands may go on after the context has ended.
	ShutdownTimeout time.Duration
	// Wait is how long after the first start the store and required_keys are waited for.
	Wait time.Duration
	// CacheDir, if set, keeps the keys that each resource last applied, to start from when
	// the store is down. CacheID names the store: what was kept under another is not used.
	CacheDir, CacheID string
	// Program, if set, takes the reload_signal of resources that have no pid_file.
	Program  Program
	Template template.Options
	// Log must not be nil.
	Log *slog.Logger
}

// Runner applies the resources of one confdir. Call Once, Prepare and Run one
// at a time. Each run goes on from the state in which the last left the resources.
type Runner struct {
	feed    *backends.Feed
	opts    Options
	shell   func(context.Context, shell.Command) (shell.Output, error)
	began   func() time.Time // of the first run
	ledger  *ledger
	orders  orders
	pulse   pulse
	heirs   heirs
	claims  claims
	wipes   wipes
	secrets *secrets
	// partials has the name of every partial that has been asked for, and whether it was ever found.
	partials sync.Map

	// These are of the last load.
	specs   []*spec
	running []*spec
	warned  []string
}

// NewRunner returns a runner that takes its keys from feed.
func NewRunner(feed *backends.Feed, opts Options) *Runner {
	r := &Runner{feed: feed, opts: opts, shell: shell.Run, secrets: newSecrets(), began: sync.OnceValue(time.Now), ledger: &ledger{feed: feed, cached: map[string]time.Time{}}}
	r.orders.waiting, r.pulse.probes = make(chan struct{}, 1), make(chan struct{})
	return r
}

// load plans what was found, logs what is wrong with it and returns the plan with the number of errors.
func (r *Runner) load(e *env, found []*spec, p problems) (plan, int) {
	last := r.specs
	var result plan
	r.specs, result = planKeeping(found, r.running, r.opts.Pacing, &p)
	r.running = result.specs()
	if e.Strict {
		p.errors, p.warnings = append(p.errors, p.warnings...), nil
	}
	for _, warning := range p.warnings {
		if !slices.Contains(r.warned, warning) {
			e.Log.Warn(warning)
		}
	}
	for _, err := range p.errors {
		e.Log.Error(err)
	}
	r.warned = p.warnings
	if len(found) == 0 {
		r.ledger.load(nil, nil, slices.Concat(p.errors, p.warnings))
		return result, len(p.errors)
	}
	r.ledger.load(r.running, result.refused, p.errors)
	r.heirs.keep(r.running)
	r.claims.reset(r.running, e.dests)
	e.cache.keep(r.specs)
	e.recoverFiles(r.specs, last)
	return result, len(p.errors)
}

// Package resource keeps files in step with a store. It loads the TOML resources
// of a confdir and takes each through render, diff, stage and check; resources
// that share a reload then go through swap, verify and reload together.
package resource

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/template"
)

// Options are the settings of a Runner.
type Options struct {
	// Confdir holds conf.d and templates.
	Confdir string
	// Prefix, if set, replaces the prefix of every resource.
	Prefix string
	// Noop changes nothing, and SyncOnly runs no command.
	Noop, SyncOnly bool
	// KeepStageFile keeps a copy of each staged file.
	KeepStageFile bool
	// Pacing is the default for groups that set none.
	Pacing Pacing
	// ShutdownTimeout is how long commands may go on after the context has ended.
	ShutdownTimeout time.Duration
	Template        template.Options
	// Log must not be nil.
	Log *slog.Logger
}

// Runner applies the resources of one confdir. Call Once or Run, one at a time.
type Runner struct {
	feed   *backends.Feed
	opts   Options
	shell  func(context.Context, shell.Command) (shell.Output, error)
	reload chan struct{}

	specs  []*spec  // of the last load
	warned []string // by the last load
}

// NewRunner returns a runner that takes its keys from feed.
func NewRunner(feed *backends.Feed, opts Options) *Runner {
	return &Runner{feed: feed, opts: opts, shell: shell.Run, reload: make(chan struct{}, 1)}
}

// Reload makes Run read the resources and the store again, and try again what was
// rejected or is owed. It does not block.
func (r *Runner) Reload() {
	select {
	case r.reload <- struct{}{}:
	default:
	}
}

// load reads conf.d, logs what is wrong with it and returns the plan with the number of errors.
func (r *Runner) load(e *env) (plan, int) {
	var p problems
	last := r.specs
	r.specs = loadSpecs(r.opts.Confdir, last, &p)
	result := newPlan(r.specs, r.opts.Pacing, &p)
	for _, warning := range p.warnings {
		if !slices.Contains(r.warned, warning) {
			e.Log.Warn(warning)
		}
	}
	r.warned = p.warnings
	for _, err := range p.errors {
		e.Log.Error(err)
	}
	e.recoverFiles(r.specs, last)
	return result, len(p.errors)
}

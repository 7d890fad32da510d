// Package resource keeps files in step with a store. It loads the TOML resources
// of a confdir and takes each through render, diff, stage and check; resources
// that share a reload then go through swap, verify and reload together.
package resource

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/environ"
	"github.com/confd/confd/resource/internal/foreach"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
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
	// OwnSource, if set, gives the source for the [backend] table of the resource
	// file with that path and content, and any warnings about the table.
	OwnSource func(file string, content []byte) (src backends.Source, warnings []string, err error)
	// OnlySource, if set, stands in for every source that a resource names, as in a test.
	OnlySource *backends.Source
	// Overlay, if set, is laid over the keys for RenderFiles, RenderTemplate, and Once with Noop.
	Overlay *backends.Overlay
	// Prefix, if set, replaces the prefix of every resource.
	Prefix string
	// Noop changes nothing, and SyncOnly runs no command.
	Noop, SyncOnly bool
	// Preview, if set, is told what Noop leaves undone, for one group at a time.
	Preview func(Preview)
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
	// State, if set, keeps the history, pauses, rejections and holds. A runner stays with the one that it
	// was made with. StateSecrets lets it put contents on disk that may hold secrets.
	State        *State
	StateSecrets bool
	// CertificateDir keeps the certificates of pkiCert with their keys, so that the next start can use them.
	CertificateDir string
	// HostID names this host in a rollout. The default is the host name.
	HostID string
	// Program, if set, takes the reload_signal of resources that have no pid_file.
	Program Program
	// ProgramEnv has the keys below which each gives the program a variable, and a change restarts it: see [Runner.ProgramEnv].
	// ProgramArgs is its command line, which counts toward the system's limit on their size.
	ProgramEnv, ProgramArgs []string
	Template                template.Options
	// Log gets records with the attributes resource, dest, group, step and duration (in seconds), where they apply. Nil discards them.
	Log *slog.Logger
}

// Pacing says how a group spaces its reloads. The zero value folds storms by itself.
type Pacing struct {
	// Debounce waits for this much quiet after a change, in place of the automatic pacing.
	Debounce time.Duration
	// MaxWait is the longest that a change waits for quiet. Zero means four times Debounce.
	MaxWait time.Duration
	// MinReloadInterval postpones a reload until this long after the last.
	MinReloadInterval time.Duration
}

// Program is the service that confd supervises. Several groups may call it at once.
type Program interface {
	Signal(ctx context.Context, sig os.Signal) error
	Restart(ctx context.Context) error
}

// ErrProgramEnded is the cause with which to end the context of Run when the Program has ended by itself.
// A change that health_cmd is judging then counts as refused.
var ErrProgramEnded = command.ErrProgramEnded

func (o Options) log() *slog.Logger { return cmp.Or(o.Log, slog.New(slog.DiscardHandler)) }

func (o Options) spec() *spec.Options {
	return &spec.Options{Confdir: o.Confdir, Prefix: o.Prefix, Strict: o.Strict, Sources: o.Sources, OwnSource: o.OwnSource, OnlySource: o.OnlySource, Machine: o.Template.Machine, ProgramEnv: o.ProgramEnv}
}

// Runner applies the resources of one confdir. Call Once, Prepare and Run one
// at a time. Each run goes on from the state in which the last left the resources.
type Runner struct {
	feed         *backends.Feed
	shell        func(context.Context, shell.Command) (shell.Output, error)
	began        func() time.Time // of the first run
	input        *input.Input
	certificates *certs.Pool
	files        foreach.Registry
	orders       orders
	pulse        pulse
	environment  environ.Environment
	// kept is in memory, and has no history, unless the options have a State.
	kept         *State
	keepsHistory bool

	runMu sync.RWMutex
	run   *engine
	shown atomic.Pointer[[]*agent]

	stateMu sync.Mutex
	state   schedule.State

	// The rest belongs to the goroutine of a run.
	opts     Options
	specOpts *spec.Options
	loaded   loaded
}

// NewRunner returns a runner that takes its keys from feed.
func NewRunner(feed *backends.Feed, opts Options) *Runner {
	r := &Runner{feed: feed, opts: opts, specOpts: opts.spec(), shell: shell.Run, began: sync.OnceValue(time.Now)}
	if r.kept, r.keepsHistory = opts.State, opts.State != nil; r.kept == nil {
		r.kept, _ = OpenState("", opts.Log) // which cannot fail without a folder
	}
	r.input, r.certificates = input.New(feed, r.kept.folder), certs.New(feed)
	r.loaded.templates = spec.OnDisk(opts.Confdir)
	r.orders.waiting, r.pulse.probes = make(chan struct{}, 1), make(chan struct{})
	return r
}

// Status returns how the resources and the store stand. It may be called at any time.
func (r *Runner) Status() status.Report {
	r.stateMu.Lock()
	report := r.state.Report(time.Now())
	r.stateMu.Unlock()
	var unsaved error
	report.Certificates, unsaved = r.certificates.Status()
	for _, err := range []error{r.input.Cache.Err(), r.kept.folder.Err(), unsaved} {
		if err != nil {
			report.Problems = append(report.Problems, err.Error())
		}
	}
	report.Stores = r.input.Stores()
	r.describeRollouts(&report)
	return report
}

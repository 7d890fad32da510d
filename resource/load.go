package resource

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/foreach"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
)

// loaded is the confdir as it was last read.
type loaded struct {
	// resources has those that are at fault too.
	resources []*spec.Resource
	plan      plan.Plan
	workers   []*worker // by rank
	templates *spec.Templates
	warnings  []string
	errors    int
	// unserved says that an error has left some resource without the files that last worked.
	unserved bool
}

// configure takes on the runner's options.
func (e *engine) configure() {
	o := e.opts
	e.input.Cache.Open(input.CacheOptions{Dir: o.CacheDir, ID: o.CacheID, Confdir: o.Confdir, ReadOnly: o.Noop, Log: o.log()})
	e.certificates.Configure(certs.Options{Dir: o.CertificateDir, Sources: o.Sources, Looking: o.Noop, Single: e.once, WaitUntil: e.waitUntil(), Log: o.log()})
	var history *state.Folder
	if e.keepsHistory && !o.Noop {
		history = e.kept.folder
		history.AllowSecrets(o.StateSecrets)
	}
	e.config.Store(&config{o, &render.Env{
		Commands: command.Runner{Log: o.log(), Shell: e.shell, Mask: e.input.Secrets.Mask, Kill: e.kill},
		Input:    e.input, Files: &e.files, Template: o.Template, Certificates: e.certificates, History: history, KeepSecrets: o.StateSecrets,
		Noop: o.Noop, SyncOnly: o.SyncOnly, KeepStageFile: o.KeepStageFile, Preview: o.Preview != nil,
	}})
}

func (e *engine) mode() schedule.Mode {
	switch {
	case e.once:
		return schedule.Once
	case e.opts.Watch:
		return schedule.Watch
	}
	return schedule.Poll
}

func (e *engine) waitUntil() time.Time { return e.began().Add(e.opts.Wait) }

// waiting reports whether Wait has yet to pass.
func (e *engine) waiting() bool { return time.Now().Before(e.waitUntil()) }

// policy returns what holds of a group's policy in this run.
func (e *engine) policy(p plan.Policy) plan.Policy {
	how := p.Reload
	switch {
	case e.opts.Noop || e.opts.SyncOnly:
		p.Reload, p.VerifyCmd, p.HealthCmd = spec.Reload{}, "", ""
	case e.unstarted && (how.PIDFile == "" || child.SignalPIDFile(how.PIDFile, syscall.Signal(0)) != nil),
		e.once && p.Reloads() && how.Cmd == "" && how.PIDFile == "": // a single run has no program of its own
		p.Reload, p.HealthCmd = spec.Reload{}, ""
	}
	return p
}

// load reads the confdir, logs what is wrong with it and returns the new plan. Unless
// forced, it returns nil for what may be half of an edit.
func (e *engine) load(force bool) *schedule.Planned {
	last := e.loaded
	var p spec.Problems
	found := spec.Load(e.specOpts, last.resources, &p)
	next := loaded{templates: last.templates.Live(e.opts.Confdir)} // in a single run, one resource may make another's template
	if !e.once {
		next.templates = last.templates.Reread(e.opts.Confdir, slices.Concat(found, last.resources))
	}
	if !force && e.opts.Settled != nil && !e.opts.Settled() {
		return nil
	}
	next.resources, next.plan = plan.Revise(found, last.plan.Resources(), plan.Pacing(e.opts.Pacing), &p)
	if e.opts.Strict {
		p.Errors, p.Warnings = append(p.Errors, p.Warnings...), nil
	}
	for _, warning := range p.Warnings {
		if !slices.Contains(last.warnings, warning) {
			e.commands().Log.Warn(warning)
		}
	}
	for _, err := range p.Errors {
		e.commands().Log.Error(err, "step", "load")
	}
	next.warnings, next.errors = p.Warnings, len(p.Errors)

	planned := &schedule.Planned{Plan: next.plan, Policy: e.policy, Passive: e.opts.Noop || e.opts.SyncOnly, Mode: e.mode()}
	if planned.Faults, planned.Problems = attribute(p.Errors, next.plan); len(found) == 0 {
		planned.Problems = slices.Concat(p.Errors, p.Warnings)
	}
	e.files.Plan(next.plan.Resources(), foreach.Options{Identity: e.identity(), ReadOnly: e.opts.Noop, Deleted: e.opts.Noop && e.opts.Overlay != nil && len(e.opts.Overlay.Unset) > 0})
	e.input.Cache.Keep(next.resources)
	hideRecords(e.feed, next.plan)
	e.keep(next.resources, next.plan)
	e.recover(next.resources, last.resources)
	if planned.Intact = e.intact(next.plan.Refused); !e.opts.Noop {
		planned.Rejections = e.recall
	}
	next.unserved = len(planned.Problems) > 0 && next.errors > 0 || slices.ContainsFunc(next.plan.Refused, func(s *spec.Resource) bool { return !planned.Intact[s.Name] })
	e.assign(&next, last.workers, planned)
	var uses []*certs.Uses
	for _, w := range next.workers {
		uses = append(uses, &w.Uses)
	}
	e.certificates.Follow(uses)
	e.loaded = next
	return planned
}

// identity tells this confd from others that may write to the same folders.
func (e *engine) identity() string {
	host, _ := os.Hostname()
	confdir, _ := filepath.Abs(e.opts.Confdir)
	return strings.Join([]string{host, confdir, e.opts.Prefix, e.opts.CacheID}, "\x00")
}

// assign gives each step the worker that its files have had, or a new one.
func (e *engine) assign(next *loaded, last []*worker, planned *schedule.Planned) {
	known := map[string]*worker{}
	for _, w := range last {
		known[w.step.Files()] = w
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.resources, e.groups, e.byName = next.resources, map[string]*plan.Group{}, map[string]*worker{}
	for _, st := range next.plan.Steps {
		w := known[st.Files()]
		if w == nil {
			w = &worker{Renderer: render.New(), environment: st.IsEnvironment()}
		}
		setup := render.Setup{Env: e.config.Load().env, Resources: st.Resources, Templates: next.templates}
		same := slices.Equal(st.Resources, w.setup.Resources)
		if !same {
			w.sourced, w.readings = make([]backends.Reading, len(st.Resources)), make([]backends.Reading, len(st.Resources))
		}
		planned.Renderers, planned.Edited = append(planned.Renderers, w), append(planned.Edited, !same || w.Edited(setup))
		w.step, w.setup, w.group, w.rank, e.groups[st.Group.Key] = st, setup, st.Group.Key, st.Rank, st.Group
		next.workers = append(next.workers, w)
		for _, s := range st.Resources {
			e.byName[s.Name] = w
		}
	}
}

// attribute gives each resource the first error that names it, and returns the others apart.
func attribute(errs []string, p plan.Plan) (faults map[string]string, problems []string) {
	faults = map[string]string{}
	claimed := map[string]bool{}
	for _, s := range p.Refused {
		faults[s.Name] = "another resource of its reload group cannot be loaded"
	}
	for _, s := range p.Resources() {
		delete(faults, s.Name) // its last good version runs
	}
	for _, s := range slices.Concat(p.Refused, p.Resources()) {
		if i := slices.IndexFunc(errs, func(err string) bool { return concerns(err, s) }); i >= 0 {
			faults[s.Name], claimed[errs[i]] = errs[i], true
		}
	}
	return faults, slices.DeleteFunc(slices.Clone(errs), func(err string) bool { return claimed[err] })
}

// concerns reports whether a load error names s among the files at its start.
func concerns(err string, s *spec.Resource) bool {
	files, _, _ := strings.Cut(err, ": ")
	return strings.Contains(files+":", s.File+":") || strings.Contains(files, s.File+",")
}

// recover settles what a killed run left beside the dests that are new since the last load.
func (e *engine) recover(resources, last []*spec.Resource) {
	if e.opts.Noop {
		return
	}
	known := map[string]bool{"": true}
	for _, s := range last {
		known[s.Path] = true
	}
	var dests []string
	for _, s := range resources {
		if !known[s.Path] {
			dests = append(dests, e.files.Recorded(s)...)
		}
	}
	apply.Recover(dests, e.commands())
}

// dests returns the files of all resources, as far as they are known without the store.
func (e *engine) dests() []string {
	e.mu.Lock()
	resources := e.resources
	e.mu.Unlock()
	return e.destsOf(resources)
}

func (e *engine) destsOf(resources []*spec.Resource) (dests []string) {
	for _, s := range resources {
		if s.Path != "" {
			dests = append(dests, e.files.Recorded(s)...)
		}
	}
	return dests
}

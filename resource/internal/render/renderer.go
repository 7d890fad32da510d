// Package render takes the targets of one resource or bundle through render, diff, stage and check.
package render

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/foreach"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
	"github.com/confd/confd/template"
)

// Env is what the renderers of one run share. It does not change.
type Env struct {
	Commands     command.Runner
	Input        *input.Input
	Files        *foreach.Registry
	Template     template.Options
	Certificates *certs.Pool
	// History is nil if none is kept. KeepSecrets lets it put private content on disk.
	History     *state.Folder
	KeepSecrets bool
	// Preview has Noop describe what it leaves undone.
	Noop, SyncOnly, KeepStageFile, Preview bool
}

// owed reports whether a reload is to be made for dest. Under a lock, its marker is that of a transaction which is still open.
func (e *Env) owed(dest string) bool {
	return !e.Noop && !e.SyncOnly && stage.Owed(dest) && !stage.Locked(dest)
}

// Setup is what a Renderer works from.
type Setup struct {
	*Env
	Resources []*spec.Resource
	Templates *spec.Templates
}

// Input is what a Renderer takes schedule.List.Input to be.
type Input struct {
	Setup
	Readings   []backends.Reading // by resource
	Generation certs.Generation
}

// Renderer has the templates of a step and its last renders. Call List, Settle and Conclude
// one at a time; Render may run beside them, and for several targets at once.
type Renderer struct {
	// compiled has the templates that the last List found.
	compiled atomic.Pointer[[]*edition]
	given    atomic.Pointer[given]
	// Uses has the certificates of its targets.
	Uses certs.Uses

	mu         sync.Mutex
	setup      Setup
	set        *foreach.Set
	readings   []backends.Reading
	generation certs.Generation
	// current has the templates that targets try first, and good those that were last applied. Both are by resource.
	current, good []*edition
	targets       map[string]*target
	// rendering has the targets whose reads are not known yet, and unapplied those whose keys are not to be cached.
	rendering, unapplied map[string]*target
	readers              foreach.Readers
	refused              map[string]error
	diffs                *diffs
	// restored says that files from the history have gone in, or a pause has kept it from its first List, since the last.
	restored bool
	// found has, by target, the changes whose files were there already but are news to the history.
	found map[string]*Change

	warned sync.Map
}

// target is one dest, or those of a bundle.
type target struct {
	files []schedule.File
	// key is the key of a child.
	key  string
	good []*edition
	past past
	// outputs has what each edition gives for the present keys, so that a template that tells the time causes no reload.
	outputs map[*edition]*output
	// outdated counts the times that outputs were dropped.
	outdated int
}

func (t *target) outdate() { t.outputs, t.outdated = nil, t.outdated+1 }

// New returns a renderer that has no targets yet.
func New() *Renderer {
	return &Renderer{targets: map[string]*target{}, rendering: map[string]*target{}, unapplied: map[string]*target{}, found: map[string]*Change{}}
}

// List takes the input for the Renders that follow, and returns the targets that it concerns.
func (r *Renderer) List(a schedule.List) schedule.Listed {
	r.mu.Lock()
	defer r.mu.Unlock()
	var listed schedule.Listed
	setup, readings := a.Input.(Input).Setup, a.Input.(Input).Readings
	editions, editErr := r.compile(setup)
	if editErr != nil && editions == nil {
		listed.Err = status.During(status.Render, editErr)
		return listed
	}
	for i, s := range setup.Resources {
		if err := cmp.Or(input.Held(readings[i]), s.CheckRequired(readings[i].Keys)); err != nil {
			listed.Err, listed.Awaited = status.During(status.Render, err), errors.As(err, new(spec.MissingKeys))
			return listed
		}
	}
	all := a.All || a.Force || !slices.Equal(editions, r.current)
	r.diffs = new(diffs)
	woken, err := r.wake(setup, readings, all)
	if err != nil {
		listed.Err = err
		return listed
	}
	r.generation = a.Input.(Input).Generation
	for _, id := range r.Uses.Outdated(r.generation) {
		if r.targets[id] != nil {
			r.target(id, woken).outdate()
		}
	}
	last := r.readings
	if last == nil {
		r.forgetGone(setup, woken)
	}
	r.setup, r.readings, r.current = setup, readings, editions
	listed.Refused, listed.EditErr = r.refused, status.During(status.Render, editErr)
	for _, id := range slices.Sorted(maps.Keys(woken)) {
		t := r.targets[id]
		if r.unapplied[id] = t; a.Force {
			t.outdate()
		}
		if t.past.restored = t.past.restored || r.restored; t.past.readings == nil {
			t.past.readings = last
		}
		files := slices.Clone(t.files)
		for i := range files {
			files[i].Owed = (a.Markers || woken[id]) && setup.owed(files[i].Path)
		}
		listed.Targets = append(listed.Targets, schedule.Target{ID: id, Files: files})
	}
	r.restored = false
	return listed
}

// forgetGone drops the last good files of children that have gone while confd did not run, and have left no file to remove.
func (r *Renderer) forgetGone(setup Setup, listed map[string]bool) {
	if s := setup.Resources[0]; s.ForEach != nil && setup.History != nil {
		for place := range setup.History.Good(s.Name) {
			if _, present := listed[place.Dest]; !present && stage.Absent(place.Dest) {
				setup.History.Worked(place, state.Version{}, nil)
			}
		}
	}
}

// wake returns the targets that need a render, each with whether it is new.
func (r *Renderer) wake(setup Setup, readings []backends.Reading, all bool) (map[string]bool, error) {
	woken, first := map[string]bool{}, setup.Resources[0]
	var changes []memkv.Change
	for i, last := range r.readings {
		if last.Keys != readings[i].Keys {
			changes = append(changes, r.diffs.between(last.Keys, readings[i].Keys)...)
		}
	}
	if r.set = setup.Files.Set(first); r.set != nil && len(setup.Resources) == 1 {
		if err := r.wakeChildren(first, readings[0], changes, all, woken); err != nil {
			return nil, err
		}
	}
	if first.ForEach != nil {
		return woken, nil
	}
	t := r.target("", woken)
	t.files = nil
	for _, s := range setup.Resources {
		t.files = append(t.files, schedule.File{Path: s.Path, Typed: s.Dest, Resource: s.Name})
	}
	if len(changes) > 0 {
		t.outdate()
	}
	return woken, nil
}

func (r *Renderer) target(id string, woken map[string]bool) *target {
	t, known := r.targets[id]
	if woken[id] = woken[id] || !known; !known {
		t = &target{good: r.good, past: past{known: r.readings != nil}}
		r.targets[id] = t
	}
	return t
}

func (r *Renderer) wakeChildren(s *spec.Resource, reading backends.Reading, changes []memkv.Change, all bool, woken map[string]bool) error {
	whole := !slices.ContainsFunc(reading.Layers, func(l backends.Layer) bool { return !l.Loaded })
	children, refused, err := r.set.Update(reading.Keys, whole, all)
	if err != nil {
		return err
	}
	r.refused = refused
	changed := map[string]bool{}
	for _, c := range changes {
		if s.ForEach != nil {
			changed[s.ForEach.NameOf(c.Key)] = true
		}
	}
	for _, c := range children {
		t := r.target(c.Path, woken)
		if changed[c.Name] || t.key != c.Key {
			t.outdate()
		}
		t.key, t.files = c.Key, []schedule.File{{Path: c.Path, Typed: c.Typed, Resource: s.Name}}
		for _, path := range c.Former {
			t.files = append(t.files, schedule.File{Path: path, Typed: path, Resource: s.Name})
		}
	}
	if len(changes) > 0 {
		for _, id := range slices.AppendSeq(r.readers.Of(changes), maps.Keys(r.rendering)) {
			r.target(id, woken).outdate()
		}
	}
	if all { // those that an edit has left without a child end with their next render
		for id := range r.targets {
			r.target(id, woken)
		}
	}
	return nil
}

// noteRead adds path to reads, unless any change there wakes the child anyway.
func noteRead(reads []string, path, own string) []string {
	if keypath.Within(path, own) || len(reads) > 0 && reads[len(reads)-1] == path {
		return reads
	}
	return append(reads, path)
}

// Settle takes the outcome of a change.
func (r *Renderer) Settle(c *Change, outcome schedule.Outcome) {
	if !c.handedOver.Load() {
		c.discard()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.differs { // the record must go on saying what is on disk
		outcome = schedule.NotApplied
	}
	if outcome != schedule.NotApplied && !c.kept {
		c.noteWritten()
		delete(r.found, c.id)
	}
	if c.child != nil {
		c.set.End(*c.child, outcome == schedule.Applied)
	}
	if outcome != schedule.Applied {
		return
	}
	if c.given == nil && c.noteFound() {
		r.found[c.id] = c
	} else {
		c.noteWorked()
	}
	if c.given != nil {
		r.restored = r.restored || c.kind == status.Rollback
		return
	}
	if c.gone() && c.set != nil && c.set.Has(c.id) {
		return // it has come back meanwhile
	}
	r.Uses.Applied(c.id, c.certificates())
	if delete(r.unapplied, c.id); c.gone() {
		delete(r.targets, c.id)
		r.readers.Set(c.id, nil)
		return
	}
	c.target.past = past{resources: c.Resources, sum: c.sum, known: true}
	if !slices.EqualFunc(c.readings, r.readings, func(a, b backends.Reading) bool { return a.Keys == b.Keys }) {
		c.target.past.readings = c.readings
	}
	// An edit since then may have left these templates without their keys.
	if sameInput(c.Resources, r.setup.Resources) {
		if c.target.good = c.editions; slices.Equal(c.editions, c.current) {
			r.good = c.editions
		}
	}
	for i, s := range c.Resources {
		if c.child == nil {
			c.Input.Cache.Put(s, c.readings[i])
		}
	}
}

// Conclude saves what the children's outcomes have left to save.
func (r *Renderer) Conclude() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logFound()
	if r.readings != nil && r.setup.History != nil {
		r.setup.History.Reloaded(r.setup.Resources[0].Name)
	}
	if r.set == nil || r.readings == nil {
		return
	}
	if err := r.set.Flush(); err != nil {
		r.logOnce(r.setup, slog.LevelWarn, err.Error())
	}
	s := r.setup.Resources[0]
	if s.ForEach == nil {
		return
	}
	var failed []string
	for _, t := range r.unapplied {
		failed = append(failed, t.key)
	}
	good := len(failed) < len(r.targets)
	for name := range r.refused {
		failed = append(failed, s.ForEach.Item(name).Key)
	}
	if len(failed) == 0 || good {
		r.setup.Input.Cache.Put(s, r.readings[0], failed...)
	}
}

func (r *Renderer) logOnce(setup Setup, level slog.Level, text string) {
	if _, known := r.warned.LoadOrStore(text, nil); !known {
		setup.Commands.With("resource", setup.Resources[0].Name).Report(level, nil, text)
	}
}

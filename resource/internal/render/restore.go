package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// Earlier is files from the history, as a rollback asks for them.
type Earlier struct {
	Files map[state.Place]state.Version
	// Before is the first change that they undo.
	Before uint64
}

// given is the files of one restore, by target.
type given struct {
	Earlier
	setup   Setup
	targets map[string][]givenFile
}

// givenFile has no output if it is to go.
type givenFile struct {
	state.Place
	typed  string
	output *output
}

// ListGiven is List for the files of a rollback or, without any, for those that last worked and are not in place.
func (r *Renderer) ListGiven(setup Setup, want schedule.Restore, earlier *Earlier) (listed schedule.Listed) {
	g := &given{setup: setup}
	if earlier != nil {
		g.Earlier = *earlier
		g.targets, listed.Err = rollback(setup, earlier.Files)
	} else {
		g.targets, listed.Err = lastWorked(setup, want)
		r.mu.Lock()
		unlisted := r.readings == nil
		r.restored = r.restored || want.Paused
		r.mu.Unlock()
		if unlisted {
			listed.Owing = owing(setup)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(g.targets)) {
		target := schedule.Target{ID: id}
		for _, f := range g.targets[id] {
			target.Files = append(target.Files, schedule.File{Path: f.Dest, Typed: f.typed, Resource: f.Resource})
		}
		listed.Targets = append(listed.Targets, target)
	}
	r.given.Store(g)
	return listed
}

// owing returns the targets that have a reload marker.
func owing(setup Setup) (targets []schedule.Target) {
	first, files := setup.Resources[0], map[string][]schedule.File{}
	if first.ForEach == nil {
		for _, s := range setup.Resources {
			files[""] = append(files[""], schedule.File{Path: s.Path, Typed: s.Dest, Resource: s.Name, Owed: setup.owed(s.Path)})
		}
	} else if set := setup.Files.Set(first); set != nil {
		children, _ := set.Files() // a List tells of the error
		for dest := range children {
			files[dest] = []schedule.File{{Path: dest, Typed: first.ForEach.Typed(dest), Resource: first.Name, Owed: setup.owed(dest)}}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(files)) {
		if slices.ContainsFunc(files[id], func(f schedule.File) bool { return f.Owed }) {
			targets = append(targets, schedule.Target{ID: id, Files: files[id]})
		}
	}
	return targets
}

// placesOf returns, by target, where the resources put those of files that are still theirs.
func placesOf(resources []*spec.Resource, files map[state.Place]state.Version) map[string][]givenFile {
	targets := map[string][]givenFile{}
	if f := resources[0].ForEach; f != nil {
		for place := range files {
			if typed, dest, err := f.DestOf(place.Child); err == nil && dest == place.Dest {
				targets[dest] = []givenFile{{Place: place, typed: typed}}
			}
		}
		return targets
	}
	for _, s := range resources {
		targets[""] = append(targets[""], givenFile{Place: state.Place{Resource: s.Name, Dest: s.Path}, typed: s.Dest})
	}
	return targets
}

// fetch gives files their contents, from the history or else from dest itself.
func fetch(history *state.Folder, files []givenFile, versions map[state.Place]state.Version) error {
	for i, f := range files {
		if f.output != nil {
			continue
		}
		v := versions[f.Place]
		if v.Sum == "" {
			return fmt.Errorf("the history has no version of %s from that far back", f.typed)
		}
		content, ok := history.Content(v.Sum)
		if !ok {
			if content.Bytes, _ = readOld(f.Dest); stage.Sum(content.Bytes) != v.Sum {
				return fmt.Errorf("the history lacks the content of %s; a file that may hold a secret is kept across a restart only with -cache-secrets", f.typed)
			}
		}
		files[i].output = &output{content: content.Bytes, sum: v.Sum, secret: v.Secret, private: content.Private || !ok}
	}
	return nil
}

// CanRollBack returns why the resources cannot have these files, or nil.
func CanRollBack(setup Setup, files map[state.Place]state.Version) error {
	_, err := rollback(setup, files)
	return err
}

// rollback returns the targets that give the resources exactly these files.
func rollback(setup Setup, files map[state.Place]state.Version) (map[string][]givenFile, error) {
	first, targets := setup.Resources[0], placesOf(setup.Resources, files)
	for _, id := range slices.Sorted(maps.Keys(targets)) {
		if err := fetch(setup.History, targets[id], files); err != nil {
			return nil, err
		}
	}
	set := setup.Files.Set(first)
	if first.ForEach == nil || set == nil {
		return targets, nil
	}
	if len(targets) < len(files) {
		return nil, fmt.Errorf("%s has been edited since that change, so those files no longer belong to this resource", first.At("dest"))
	}
	if len(targets) == 0 && !first.Scope.AllowEmpty {
		return nil, fmt.Errorf("%s had no files at that point; set allow_empty = true to let confd remove them all", first.Name)
	}
	present, err := set.Files()
	for dest, child := range present {
		if targets[dest] == nil {
			targets[dest] = []givenFile{{Place: state.Place{Resource: first.Name, Dest: dest, Child: child}, typed: first.ForEach.Typed(dest)}}
		}
	}
	return targets, err
}

// CanRestore reports whether the files that last worked are in place, or can be made again.
func CanRestore(setup Setup) bool {
	_, err := lastWorked(setup, schedule.Restore{})
	return err == nil
}

// lastWorked returns the targets whose files have to be made again from the history.
func lastWorked(setup Setup, want schedule.Restore) (map[string][]givenFile, error) {
	first, good := setup.Resources[0], map[state.Place]state.Version{}
	if setup.History == nil {
		return nil, schedule.ErrNoHistory
	}
	for _, s := range setup.Resources {
		maps.Copy(good, setup.History.Good(s.Name))
	}
	targets := placesOf(setup.Resources, good)
	maps.DeleteFunc(targets, func(id string, _ []givenFile) bool { return want.Only != nil && !slices.Contains(want.Only, id) })
	if len(targets) == 0 && !want.Paused {
		return nil, schedule.ErrNoHistory
	}
	if set := setup.Files.Set(first); set != nil {
		if _, err := set.Files(); err != nil {
			return nil, err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(targets)) {
		files := targets[id]
		lacking := slices.DeleteFunc(slices.Clone(files), func(f givenFile) bool { return InPlace(setup.History, f.Place, want.Paused) })
		switch {
		case len(lacking) == 0:
			delete(targets, id)
		case !want.Paused && slices.ContainsFunc(files, func(f givenFile) bool { return good[f.Place].Sum == "" }):
			return nil, schedule.ErrNoHistory
		case slices.ContainsFunc(lacking, func(f givenFile) bool { return good[f.Place].Sum == "" }):
			return nil, fmt.Errorf("%s was paused before confd had created its files; run confd resume %[1]s to create them", first.Name)
		default:
			for i, f := range files {
				if want.Paused && !slices.Contains(lacking, f) { // it may have been edited by hand
					files[i].output = &output{stays: true}
				}
			}
			if err := fetch(setup.History, files, good); err != nil {
				return nil, err
			}
		}
	}
	return targets, nil
}

// InPlace reports whether a dest has what last worked, or something later from confd or, while it is paused, from an operator.
func InPlace(history *state.Folder, place state.Place, paused bool) bool {
	good, since := history.GoodAt(place)
	origin, err := stage.OriginOf(place.Dest)
	switch later := err == nil && origin.NotBefore(since); {
	case errors.Is(err, fs.ErrNotExist):
		return false
	case good.Sum == "":
		return paused
	// In a new container, a later file is the image's.
	case later && (origin.Stamped || paused && !history.Moved()):
		return true
	}
	content, unread := readOld(place.Dest)
	return !unread && stage.Sum(content) == good.Sum
}

// restore takes one target of the last ListGiven through diff, stage and check.
func (r *Renderer) restore(ctx context.Context, j *job) *Change {
	g := r.given.Load()
	files := g.targets[j.id]
	j.Setup, j.given, j.readings = g.setup, &g.Earlier, make([]backends.Reading, len(files))
	c := &Change{job: j, kind: status.Rollback}
	if g.Files == nil {
		c.kind = status.Restore
	}
	var sums []string
	for _, f := range files {
		if j.files = append(j.files, schedule.File{Path: f.Dest, Typed: f.typed, Resource: f.Resource}); f.output != nil {
			c.outputs, sums = append(c.outputs, f.output), append(sums, f.output.sum)
		}
	}
	if c.sum = strings.Join(sums, " "); j.id != "" {
		set := j.Files.Set(j.Resources[0])
		if set == nil {
			c.err = context.Canceled // the resource has gone
			return c
		}
		work, err := set.Restore(files[0].Child, j.id, files[0].output == nil)
		if c.err = err; err != nil {
			return c
		}
		j.set, j.child = set, &work
	}
	if c.err = c.prepare(ctx); c.err != nil {
		c.discard()
	}
	return c
}

// EndGiven frees the files of the last ListGiven, and saves their record.
func (r *Renderer) EndGiven() {
	if g := r.given.Swap(nil); g != nil {
		if set := g.setup.Files.Set(g.setup.Resources[0]); set != nil {
			if err := set.Flush(); err != nil {
				r.logOnce(g.setup, slog.LevelWarn, err.Error())
			}
		}
	}
}

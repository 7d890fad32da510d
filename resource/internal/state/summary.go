package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/status"
)

const summaryFile = "state.json"

// summary is all but the history.
type summary struct {
	saved saved
	// urgent says that saved is to be written at once, and stale that only its revisions are behind.
	urgent, stale bool
	savedAt       time.Time
	// moved says that it was last kept under another host name.
	moved bool
}

// saved is the content of summaryFile.
type saved struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	// Secrets says that the history may have private content on disk.
	Secrets bool `json:"secrets,omitempty"`
	// All is a pause of every resource but those in Except, even of one that comes later.
	All       *status.Pause        `json:"pause,omitempty"`
	Except    []string             `json:"except,omitempty"`
	Resources map[string]*resource `json:"resources"`
	Rollouts  map[string]Record    `json:"rollouts,omitempty"`
}

// Resource is what the commands need to know of one while confd is stopped.
type Resource struct {
	Dest string `json:"dest,omitempty"`
	// Bundle is the first resource of its bundle, unless it is that itself.
	Bundle string `json:"bundle,omitempty"`
}

type resource struct {
	Resource
	Pause      *status.Pause     `json:"pause,omitempty"`
	Rejections []Rejection       `json:"rejections,omitempty"`
	Sources    map[string]Source `json:"sources,omitempty"` // by name
}

// Rejection is a content that a command has refused.
type Rejection struct {
	// Target is the dest of a child, or empty.
	Target string `json:"target,omitempty"`
	Sum    string `json:"sha256"`
	// Commands is a sum of those of its group. With others, the verdict does not hold.
	Commands string      `json:"commands"`
	Step     status.Step `json:"step"`
	Error    string      `json:"error"`
	// Batch is the same for all that were refused together, and Retries counts their tries since.
	Batch   uint64 `json:"batch,omitempty"`
	Retries int    `json:"retries,omitempty"`
	// Edited says that it is of an edited template, and Due that it is to be tried once more.
	Edited bool `json:"edited,omitempty"`
	Due    bool `json:"due,omitempty"`
}

// Source is where a store stood when it last gave a resource some keys.
type Source struct {
	// Store is a sum of its address.
	Store    string `json:"store"`
	ID       string `json:"id,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
	// Lost says that the store has since lost them, so that the files are held.
	Lost bool `json:"lost,omitempty"`
	// Filled has a sum of the name of each key that had content, if the store's keys can lose that.
	Filled string `json:"filled,omitempty"`
}

func newSummary() summary {
	return summary{saved: saved{Version: version, Resources: map[string]*resource{}}}
}

func (f *Folder) loadSummary() error {
	path := f.path(summaryFile)
	content, err := stage.ReadOwn(path)
	if errors.Is(err, fs.ErrNotExist) {
		f.urgent = true
		return nil
	} else if err != nil {
		return err
	}
	var read saved
	switch err := json.Unmarshal(content, &read); {
	case read.Version > version:
		return fmt.Errorf("%s has format %d: %w", path, read.Version, errNewer)
	case err == nil && read.Version == version && read.Resources != nil:
		maps.DeleteFunc(read.Resources, func(_ string, r *resource) bool { return r == nil })
		f.saved = read
		return nil
	case f.lock == nil:
		return fmt.Errorf("%s is damaged", path)
	}
	f.urgent = true
	f.log.Error(fmt.Sprintf("%s is damaged, so its pauses, rejections and holds are lost; it is kept as %[1]s.damaged", path))
	return os.Rename(path, path+".damaged")
}

// saveSummary writes it if that is due or, with all, if anything is new.
func (f *Folder) saveSummary(all bool) error {
	f.write.Lock()
	defer f.write.Unlock()
	f.mu.Lock()
	if f.lock == nil || !f.urgent && (!f.stale || !all && time.Since(f.savedAt) < writeRetry) {
		f.mu.Unlock()
		return nil
	}
	content, err := json.Marshal(f.saved)
	f.urgent, f.stale, f.savedAt = false, false, time.Now()
	f.mu.Unlock()
	err = cmp.Or(err, stage.WriteOwn(f.path(summaryFile), append(content, '\n')))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.urgent = f.urgent || err != nil
	return err
}

func (f *Folder) changed() {
	f.urgent = true
	f.writeSoon()
}

func (f *Folder) resource(name string) *resource {
	if f.saved.Resources[name] == nil {
		f.saved.Resources[name] = &resource{}
	}
	return f.saved.Resources[name]
}

// Keep notes the resources that there are. Of any other only a pause is
// kept, since a file that is gone for a moment must not come back without it.
func (f *Folder) Keep(resources map[string]Resource) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, r := range f.saved.Resources {
		if _, present := resources[name]; present || len(resources) == 0 {
			continue
		}
		if r.Pause == nil {
			delete(f.saved.Resources, name)
			f.changed()
		}
	}
	for name, next := range resources {
		if r := f.resource(name); next.Dest != "" && r.Resource != next {
			r.Resource = next
			f.changed()
		}
	}
	f.present = resources
	if host, _ := os.Hostname(); host != f.saved.Host {
		f.saved.Host, f.moved = host, f.saved.Host != ""
		f.changed()
	}
}

// Moved reports whether the last confd had another host name, as in an earlier container.
func (f *Folder) Moved() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.moved
}

// Names returns those of the resources that the folder knows anything of, sorted.
func (f *Folder) Names() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	names := slices.Collect(maps.Keys(f.saved.Resources))
	for _, entries := range f.entries {
		for _, e := range entries {
			names = append(names, e.Resources...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Bundles returns names with the other members of their bundles.
func (f *Folder) Bundles(names []string) (all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	first := func(name string) string { return cmp.Or(cmp.Or(f.saved.Resources[name], &resource{}).Bundle, name) }
	for other := range f.saved.Resources {
		if !slices.Contains(names, other) && slices.ContainsFunc(names, func(name string) bool { return first(name) == first(other) }) {
			all = append(all, other)
		}
	}
	return append(all, names...)
}

// Rejections returns those of a resource.
func (f *Folder) Rejections(name string) []Rejection {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.saved.Resources[name]; r != nil {
		return r.Rejections
	}
	return nil
}

// SetRejections replaces them.
func (f *Folder) SetRejections(name string, rejections []Rejection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.resource(name); len(r.Rejections)+len(rejections) > 0 && !reflect.DeepEqual(r.Rejections, rejections) {
		r.Rejections = rejections
		f.changed()
	}
}

// Source returns what is known of a resource's source, which is zero if it has had no keys.
func (f *Folder) Source(name, source string) Source {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.saved.Resources[name]; r != nil {
		return r.Sources[source]
	}
	return Source{}
}

// SetSource replaces that.
func (f *Folder) SetSource(name, source string, next Source) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.resource(name)
	last := r.Sources[source]
	if r.Sources == nil {
		r.Sources = map[string]Source{}
	}
	if r.Sources[source] = next; next == (Source{}) {
		delete(r.Sources, source)
	}
	f.stale = f.stale || last != next
	if last.Revision = next.Revision; last != next {
		f.changed()
	}
}

// Report is the status while no confd runs.
func (f *Folder) Report(now time.Time) status.Report {
	pauses := f.Pauses(now)
	f.mu.Lock()
	defer f.mu.Unlock()
	report := status.Report{Stopped: true}
	for _, name := range slices.Sorted(maps.Keys(f.saved.Resources)) {
		r := f.saved.Resources[name]
		res := status.Resource{Name: name, Dest: r.Dest, State: status.Waiting}
		if len(r.Rejections) > 0 {
			res.State, res.Step, res.Error = status.Failing, r.Rejections[0].Step, r.Rejections[0].Error
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(r.Sources)), func(s Source) bool { return s.Lost }) {
			res.State, res.Step, res.Error = status.Failing, status.Read, "its store has lost its keys, so its files are held"
		}
		if pause, paused := pauses[name]; paused {
			res.State, res.Pause = status.Paused, &pause
		}
		for _, e := range f.entries[name] {
			if e.landed() {
				res.LastChange = e.Time
			}
		}
		report.Resources = append(report.Resources, res)
	}
	return report
}

package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

func over(p *status.Pause, now time.Time) bool { return !p.Until.IsZero() && !p.Until.After(now) }

// Pauses returns those that hold at that time, by resource.
func (f *Folder) Pauses(now time.Time) map[string]status.Pause {
	f.mu.Lock()
	defer f.mu.Unlock()
	if all := f.saved.All; all != nil && over(all, now) {
		f.saved.All, f.saved.Except, f.stale = nil, nil, true
	}
	pauses := map[string]status.Pause{}
	for name, r := range f.saved.Resources {
		if r.Pause != nil && over(r.Pause, now) {
			r.Pause, f.stale = nil, true
		}
		// Of two pauses, the longer holds.
		if all := f.saved.All; all != nil && !slices.Contains(f.saved.Except, name) && (r.Pause == nil || !r.Pause.Until.IsZero() && !over(all, r.Pause.Until)) {
			pauses[name] = *all
		} else if r.Pause != nil {
			pauses[name] = *r.Pause
		}
	}
	return pauses
}

// Pause pauses these resources or, with none, all. With an error, the pause holds until confd stops.
func (f *Folder) Pause(names []string, p status.Pause) error {
	f.mu.Lock()
	if names == nil {
		f.saved.All, f.saved.Except = &p, nil
	}
	for _, name := range names {
		f.resource(name).Pause = &p
	}
	return f.commit()
}

// Resume ends the pauses of these resources or, with none, of all. With retry, their rejections end too.
func (f *Folder) Resume(names []string, retry bool) error {
	f.mu.Lock()
	if names == nil {
		f.saved.All, f.saved.Except, names = nil, nil, slices.Collect(maps.Keys(f.saved.Resources))
	}
	for _, name := range names {
		r := f.resource(name)
		if r.Pause = nil; retry {
			r.Rejections = nil
		}
		if f.saved.All != nil && !slices.Contains(f.saved.Except, name) {
			f.saved.Except = append(f.saved.Except, name)
		}
	}
	return f.commit()
}

// commit unlocks mu, and returns once the summary is on disk.
func (f *Folder) commit() error {
	f.urgent = true
	f.mu.Unlock()
	if err := f.saveSummary(true); err != nil {
		return fmt.Errorf("cannot write the state to %s, so this lasts only until confd stops: %w", f.dir, err)
	}
	return nil
}

package state

// Record is the newest record of a rollout that this host has seen.
type Record struct {
	Origin  string `json:"origin"`
	Counter uint64 `json:"counter"`
}

// Rollout returns what has been seen of the record with that id.
func (f *Folder) Rollout(id string) Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.saved.Rollouts[id]
}

// SetRollout replaces that.
func (f *Folder) SetRollout(id string, r Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.saved.Rollouts[id]
	if f.saved.Rollouts == nil {
		f.saved.Rollouts = map[string]Record{}
	}
	if f.saved.Rollouts[id], f.stale = r, f.stale || last != r; last.Origin != r.Origin {
		f.changed()
	}
}

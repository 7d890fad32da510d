package certs

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Uses has the certificates that the targets of one step have asked for. The zero value has none.
type Uses struct {
	pool atomic.Pointer[Pool]

	mu      sync.Mutex
	targets map[string][]file
}

// File is one dest of a target, with what a render has given it.
type File struct {
	Resource, Dest string
	Uses           []Use
}

// file has the answers of the last render, and those that dest holds.
type file struct {
	Resource, Dest string
	tried, applied []Use
	// reported is the generation of the newest answer that Update has told its step of.
	reported Generation
}

// Tried notes the answers that a target's last render has had.
func (u *Uses) Tried(target string, files []File) {
	u.set(target, files, func(f *file, uses []Use) { f.tried, f.reported = uses, 0 })
}

// Applied notes those that its dests hold. Without files, the target has gone.
func (u *Uses) Applied(target string, files []File) {
	u.set(target, files, func(f *file, uses []Use) { f.applied = uses })
}

func (u *Uses) set(target string, files []File, put func(*file, []Use)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	last := u.targets[target]
	if last == nil && !slices.ContainsFunc(files, func(f File) bool { return len(f.Uses) > 0 }) {
		return
	}
	next := make([]file, len(files))
	copy(next, last)
	for i, f := range files {
		next[i].Resource, next[i].Dest = f.Resource, f.Dest
		put(&next[i], f.Uses)
	}
	if u.targets == nil {
		u.targets = map[string][]file{}
	}
	if u.targets[target] = next; !slices.ContainsFunc(next, func(f file) bool { return len(f.tried)+len(f.applied) > 0 }) {
		delete(u.targets, target)
	}
	if p := u.pool.Load(); p != nil {
		p.signal()
	}
}

// Renewed reports whether files have another certificate than the target's dests for some request.
func (u *Uses) Renewed(target string, files []File) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, old := range u.targets[target] {
		for _, f := range files {
			for _, use := range f.Uses {
				if slices.ContainsFunc(old.applied, func(had Use) bool { return had.entry == use.entry && had.cert != use.cert }) {
					return true
				}
			}
		}
	}
	return false
}

// RetryAfter returns how long files may stay rejected if their certificates are to have a few
// more tries before the last ones expire. It is 0 if the target's dests have them all.
func (u *Uses) RetryAfter(target string, files []File) (wait time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, f := range files {
		for _, use := range f.Uses {
			if use.cert == nil || slices.ContainsFunc(u.targets[target], func(old file) bool {
				return slices.ContainsFunc(old.applied, func(had Use) bool { return had.cert == use.cert })
			}) {
				continue
			}
			if own := max(use.cert.expires.Sub(use.cert.renews)/4, firstRetry); wait == 0 || own < wait {
				wait = own
			}
		}
	}
	return wait
}

// Outdated returns the targets whose last render has had an answer that generation g replaces.
func (u *Uses) Outdated(g Generation) (targets []string) {
	p := u.pool.Load()
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	u.mu.Lock()
	defer u.mu.Unlock()
	for id, files := range u.targets {
		if slices.ContainsFunc(files, func(f file) bool {
			return slices.ContainsFunc(f.tried, func(use Use) bool { return use.outdated() && use.entry.since <= g })
		}) {
			targets = append(targets, id)
		}
	}
	return targets
}

func (use Use) outdated() bool { return !use.entry.answered || !use.same(use.entry.shown) }

// report reports whether a target has an outdated answer that it has not reported before.
// A step that is paused would otherwise be woken at every Update.
func (u *Uses) report() (news bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, files := range u.targets {
		for i, f := range files {
			for _, use := range f.tried {
				if use.outdated() && use.entry.since > files[i].reported {
					files[i].reported, news = use.entry.since, true
				}
			}
		}
	}
	return news
}

func (u *Uses) all() (all []file) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, files := range u.targets {
		all = append(all, files...)
	}
	return all
}

package certs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

const (
	// longestSleep bounds how late a renewal is after the clock has jumped or the machine has slept.
	longestSleep = time.Minute
	// grace keeps a request that no file has yet, for as long as its render may take.
	grace     = 10 * time.Minute
	sweepEach = time.Hour
)

// News receives when Update has something to do.
func (p *Pool) News() <-chan struct{} { return p.news }

func (p *Pool) signal() {
	select {
	case p.news <- struct{}{}:
	default:
	}
}

// Follow names all that use certificates.
func (p *Pool) Follow(users []*Uses) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users = users
	for _, u := range users {
		u.pool.Store(p)
	}
	p.signal()
}

// Update starts the renewals that are due, and shows what has arrived in a new generation. It returns
// the users that have had an older answer, and how soon to call it again, which is 0 for never.
func (p *Pool) Update() (outdated []*Uses, again time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, used := time.Now(), map[*entry]bool{}
	for _, u := range p.users {
		for _, f := range u.all() {
			for _, use := range slices.Concat(f.tried, f.applied) {
				used[use.entry] = true
			}
		}
	}
	maps.DeleteFunc(p.entries, func(_ string, e *entry) bool { return !used[e] && e.issuing == nil && now.Sub(e.askedAt) > grace })
	if len(p.entries) == 0 && len(p.vaults) == 0 {
		return nil, 0
	}
	p.sweep(now)
	p.generation++
	again, needed := longestSleep, map[string]bool{}
	for _, e := range p.entries {
		if latest := p.latest(e, now); e.answered && !latest.same(e.shown) {
			e.before, e.shown, e.since = e.shown, latest, p.generation
		}
		if needed[e.source.ID] = true; !used[e] || !p.mayIssue(e) {
			continue
		}
		p.stay(p.vaultOf(e.source), e.source)
		if wait := e.nextIssue().Sub(now); wait > 0 {
			again = min(again, wait)
		} else {
			p.start(e)
		}
	}
	for id, v := range p.vaults {
		if !needed[id] && v.stop != nil {
			v.stop()
			delete(p.vaults, id)
		}
	}
	for _, u := range p.users {
		if u.report() {
			outdated = append(outdated, u)
		}
	}
	return outdated, again
}

func (e *entry) nextIssue() time.Time {
	if e.cert == nil || e.retryAt.After(e.cert.renews) {
		return e.retryAt
	}
	return e.cert.renews
}

// sweep removes what has expired from the folder, now and then.
func (p *Pool) sweep(now time.Time) {
	if kept := folder(p.opts.Dir); !p.opts.Looking && now.Sub(p.swept) >= sweepEach {
		p.swept = now
		p.running.Go(func() { kept.sweep(now) })
	}
}

// Status describes the certificates that the dests have, and returns what is wrong with the folder.
func (p *Pool) Status() (all []status.Certificate, problem error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, u := range p.users {
		for _, f := range u.all() {
			for _, use := range f.applied {
				if problem = cmp.Or(problem, use.entry.unsaved); use.cert == nil {
					continue
				}
				c := status.Certificate{Resource: f.Resource, Dest: f.Dest, Serial: use.cert.serial, Renews: use.cert.renews, Expires: use.cert.expires}
				if use.entry.err != nil {
					c.Error = use.entry.err.Error()
				}
				all = append(all, c)
			}
		}
	}
	slices.SortFunc(all, func(a, b status.Certificate) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Dest, b.Dest), a.Expires.Compare(b.Expires), cmp.Compare(a.Serial, b.Serial))
	})
	return slices.Compact(all), problem
}

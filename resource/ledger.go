package resource

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/status"
)

// ledger is what Status reports. It outlives groups and runs.
type ledger struct {
	mu       sync.Mutex
	feed     *backends.Feed
	accounts map[string]*account // by resource name; nil before the first load
	problems []string
	cacheErr error
	// cached has the age of the oldest keys that the cache has supplied, by the ID of their source.
	cached         map[string]time.Time
	ready, started bool
	reloads        status.Histogram
}

// account is one resource's part of the ledger.
type account struct {
	status.Resource
	loadErr string
	// errs has its failures and owed its debts, with their last failure, by the part of the spec.
	errs, owed map[string]error
	// differing has the parts that Noop leaves out of sync.
	differing map[string]bool
	// triedAt is from when on it counts as having had its first pass.
	triedAt time.Time
}

// load opens an account for each resource that is running or at fault, and closes the others.
func (l *ledger) load(running, refused []*spec, errs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	runs := map[*spec]bool{}
	for _, s := range running {
		runs[s] = true
	}
	last, claimed := l.accounts, map[string]bool{}
	l.accounts = map[string]*account{}
	for _, s := range slices.Concat(running, refused) {
		if l.accounts[s.name] != nil {
			continue
		}
		i := slices.IndexFunc(errs, func(err string) bool { return concerns(err, s) })
		a := cmp.Or(last[s.name], &account{Resource: status.Resource{Name: s.name, Failures: map[status.Step]uint64{}},
			errs: map[string]error{}, owed: map[string]error{}, differing: map[string]bool{}})
		l.accounts[s.name], a.Dest = a, s.destPath
		fault := ""
		if i >= 0 {
			fault, claimed[errs[i]] = errs[i], true
		} else if !runs[s] {
			fault = "another resource of its reload group cannot be loaded"
		}
		if fault != "" && fault != a.loadErr {
			a.Failures[status.Load]++
		}
		if a.loadErr = fault; !runs[s] {
			a.triedAt = time.Now()
		}
	}
	l.problems = slices.DeleteFunc(slices.Clone(errs), func(err string) bool { return claimed[err] })
}

// concerns reports whether a load error names s among the files at its start.
func concerns(err string, s *spec) bool {
	files, _, _ := strings.Cut(err, ": ")
	return strings.Contains(files+":", s.file+":") || strings.Contains(files, s.file+",")
}

func (l *ledger) update(s *spec, change func(*account)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[s.name]; a != nil { // a retired group may outlive it
		change(a)
	}
}

// applied notes a success. That of one file of for_each does not speak for the resource.
func (l *ledger) applied(s *spec, changed bool) {
	l.update(s, func(a *account) {
		if delete(a.errs, s.part); s.part == "" {
			a.LastSuccess, a.triedAt = time.Now(), time.Now()
		}
		if changed {
			a.LastChange = time.Now()
		}
	})
}

func (l *ledger) differs(s *spec, differs bool) {
	l.update(s, func(a *account) {
		if a.differing[s.part] = true; !differs {
			delete(a.differing, s.part)
		}
	})
}

func (l *ledger) failed(s *spec, err error) {
	l.update(s, func(a *account) {
		if a.errs[s.part] = err; s.part == "" {
			a.triedAt = time.Now()
		}
		a.Failures[stepOf(err)]++
	})
}

// awaits is failed for a cause that is waited for until a time or, if that is zero, for ever.
func (l *ledger) awaits(s *spec, err error, until time.Time) {
	l.update(s, func(a *account) {
		if a.errs[s.part] = err; s.part == "" && !a.tried() {
			a.triedAt = until
		}
	})
}

func (l *ledger) tried(s *spec) {
	l.update(s, func(a *account) {
		delete(a.errs, "")
		a.triedAt = time.Now()
	})
}

// reopen forgets what an earlier group has noted of the files of s.
func (l *ledger) reopen(s *spec) {
	l.update(s, func(a *account) {
		maps.DeleteFunc(a.errs, func(part string, _ error) bool { return part != "" })
		clear(a.owed)
		clear(a.differing)
	})
}

func (l *ledger) owe(s *spec, owed bool) {
	l.update(s, func(a *account) {
		if _, known := a.owed[s.part]; !owed {
			delete(a.owed, s.part)
		} else if !known {
			a.owed[s.part] = nil
		}
	})
}

func (l *ledger) reloadFailed(s *spec, err error) {
	l.update(s, func(a *account) {
		a.owed[s.part] = err
		a.Failures[stepOf(err)]++
	})
}

func (l *ledger) reloaded(after time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reloads.Observe(after)
}

// usedCache reports whether this is the first time for src.
func (l *ledger) usedCache(src backends.Source, asOf time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest, known := l.cached[src.ID]
	if !known || asOf.Before(oldest) {
		l.cached[src.ID] = asOf
	}
	return !known
}

func (l *ledger) failingSince(src backends.Source) time.Time {
	for _, h := range l.feed.Health() {
		if h.Source.ID == src.ID {
			return h.Since
		}
	}
	return time.Time{}
}

func (l *ledger) cacheFault(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cacheErr = err
}

func (a *account) tried() bool { return !a.triedAt.IsZero() && !a.triedAt.After(time.Now()) }

// advance notes whether the start is over. A resource that is added later does not undo that.
func (l *ledger) advance() {
	ready, started := l.accounts != nil && len(l.problems) == 0, l.accounts != nil
	for _, a := range l.accounts {
		ready, started = ready && !a.LastSuccess.IsZero(), started && a.tried()
	}
	l.ready, l.started = l.ready || ready, l.started || started
}

package resource

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/confd/confd/backends"
)

// lookahead compiles, renders and stages on all processors, ahead of a pass. It takes only the
// first units, as far as no earlier one's file or command could change what they give.
type lookahead struct {
	units []*unit
	// By rank, ready is closed when a unit is staged, and taken when the pass is done with it.
	ready, taken []chan struct{}
	running      sync.WaitGroup
}

// inParallel calls do for 0 to n-1 on all processors, starting them in order.
func inParallel(n int, do func(int)) { onProcessors(runtime.GOMAXPROCS(0), n, do) }

func onProcessors(most, n int, do func(int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, max(most, 1)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	workers.Wait()
}

// compile runs while the store is read, and leaves a processor to that.
func (a *lookahead) compile(p *pass, units []*unit) {
	end := slices.IndexFunc(units, func(u *unit) bool {
		s := u.specs[0]
		return len(u.specs) > 1 || len(u.after) > 0 || s.check != nil || s.each != nil || s.access.owner != "" || s.access.group != ""
	})
	if end >= 0 {
		units = units[:end]
	}
	targets := make([]string, len(units))
	onProcessors(runtime.GOMAXPROCS(0)-1, len(units), func(i int) {
		m := units[i].members[0]
		if m.compile(nil) == nil && !m.latest.tmpl.ReadsFiles() && !isLink(m.destPath) {
			targets[i] = m.templateFile()
		}
	})
	written := map[string]bool{}
	for i, u := range units {
		if targets[i] == "" || written[targets[i]] || written[filepath.Base(u.specs[0].src)] {
			break
		}
		a.units, written[filepath.Base(u.specs[0].destPath)] = append(a.units, u), true
		if p.reloadsAfter(u) {
			break
		}
	}
}

// prepare starts once the units have their keys. A failed render is left for the pass to meet again.
func (a *lookahead) prepare(ctx context.Context, feed *backends.Feed) {
	if i := slices.IndexFunc(a.units, func(u *unit) bool { return feed.Reads(u.specs[0].destPath) }); i >= 0 {
		a.units = a.units[:i+1]
	}
	for range a.units {
		a.ready, a.taken = append(a.ready, make(chan struct{})), append(a.taken, make(chan struct{}))
	}
	a.running.Go(func() {
		inParallel(len(a.units), func(i int) {
			defer close(a.ready[i])
			if i >= longestQueue {
				select {
				case <-a.taken[i-longestQueue]:
				case <-ctx.Done():
				}
			}
			u := a.units[i]
			if m := u.members[0]; u.loaded() && m.render(ctx, m.latest, job{readings: u.readings}, 0, true) == nil && m.format == "" {
				m.early = m.write()
			}
		})
	})
}

// has reports whether u is one of its units, and then waits until it is done with it.
func (a *lookahead) has(u *unit) bool {
	if u.rank >= len(a.units) {
		return false
	}
	<-a.ready[u.rank]
	return true
}

// pass is called for each unit in turn, once the pass is done with it.
func (a *lookahead) pass(u *unit) {
	if !a.has(u) {
		return
	}
	close(a.taken[u.rank])
	if m := u.members[0]; m.early != nil && m.early.file != nil {
		m.early.file.Discard() // the pass was stopped
	}
	u.members[0].early = nil
}

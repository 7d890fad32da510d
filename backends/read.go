package backends

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/confd/confd/memkv"
)

// fetch is one read of one store.
type fetch struct {
	store    *store
	prefixes []string
	shares   []share

	backend Backend
	state   State
	keys    memkv.Snapshot
	secrets memkv.Snapshot
	blanks  Blanks
	err     error
	before  Health
	views   map[string]memkv.Snapshot // by the ID of their share
}

// Read reads the scopes once, apart from any subscription, and returns a reading for each.
// It also returns an error if stores that are down leave none of them loaded.
func (f *Feed) Read(ctx context.Context, scopes []Scope) ([]Reading, error) {
	type request struct {
		sources []Source
		shares  []share
		id      string
	}
	requests := make([]request, len(scopes))
	fetches := map[string]*fetch{}
	for n, scope := range scopes {
		sources, shares, id := f.shares(scope)
		requests[n] = request{sources, shares, id}
		for i, src := range sources {
			if fetches[src.ID] == nil {
				st, release := f.borrow(src)
				defer release()
				fetches[src.ID] = &fetch{store: st, views: map[string]memkv.Snapshot{}}
			}
			fetches[src.ID].prefixes = append(fetches[src.ID].prefixes, shares[i].prefixes...)
			fetches[src.ID].shares = append(fetches[src.ID].shares, shares[i])
		}
	}
	var fetching sync.WaitGroup
	for _, one := range fetches {
		fetching.Go(func() { f.fetch(ctx, one) })
	}
	fetching.Wait()

	readings := make([]Reading, len(scopes))
	shared := map[string]Reading{}
	for i, q := range requests {
		if _, known := shared[q.id]; !known {
			layers := make([]Layer, len(q.sources))
			for j, src := range q.sources {
				layers[j] = f.layerOf(fetches[src.ID], src, q.shares[j])
			}
			failUnheld(layers)
			r := compose(layers)
			if r.Loaded {
				r.Keys = Merge(layers)
			}
			shared[q.id] = r
		}
		readings[i] = shared[q.id]
	}
	if len(readings) > 0 && !slices.ContainsFunc(readings, func(r Reading) bool { return r.Loaded || r.Partial }) {
		return readings, readings[0].Err
	}
	return readings, ctx.Err()
}

func (f *Feed) fetch(ctx context.Context, one *fetch) {
	if len(one.prefixes) == 0 {
		return
	}
	slices.Sort(one.prefixes)
	if one.backend, one.err = one.store.open(ctx); one.err == nil {
		one.state, one.err = readWithout(ctx, one.backend, slices.Compact(one.prefixes), f.omitted(one.shares))
	}
	one.keys, one.secrets, one.blanks = memkv.New(one.state.Pairs), one.state.secrets(), one.state.blanks()
	failed := map[string]error{}
	for _, sh := range one.shares {
		_, _ = sh.failure(one.state, failed, always) // each layer gets its own error later
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// During Run, the store's loop knows better.
	if one.before = one.store.health; ctx.Err() == nil && f.launch == nil {
		one.store.health.note(State{Failed: failed}, one.err)
	}
}

func (f *Feed) layerOf(one *fetch, src Source, sh share) Layer {
	l := Layer{Source: src}
	switch {
	case len(sh.prefixes) == 0:
		l.Loaded = true
		return l
	case one.err != nil:
		l.Err = one.err
	default:
		l.outside, l.Err = sh.failure(one.state, map[string]error{}, always)
		l.outside, l.partial = sh.mounted(l.outside), l.Err != nil
	}
	if l.Err == nil {
		id := sh.id()
		if _, known := one.views[id]; !known {
			one.views[id] = memkv.NewView(one.keys, sh.window(one.backend)).Snapshot()
		}
		l.Keys, l.Loaded, l.History = one.views[id], true, one.state.History
		l.Secrets = src.Secrecy.among(l.Keys, secretsIn(one.secrets, sh.window(one.backend)))
		l.Blanks = one.blanks.in(sh.window(one.backend))
	}
	f.mu.Lock()
	l.Spared = f.spares(l, one.store)
	f.mu.Unlock()
	if l.Spared && one.before.Err == nil {
		one.before.Err = l.Err
		f.log.Warn(fmt.Sprintf("Continuing without the optional source %s: %v", src.Name, l.Err))
	}
	return l
}

func always(string) bool { return true }

package backends

import (
	"errors"
	"strconv"
	"time"
)

// entry is one distinct scope and who follows it. The feed's lock guards it.
type entry struct {
	id      string
	sources []Source
	views   []*view // by source
	readers map[reader]struct{}

	merger
	layers  []Layer
	version uint64 // 0 until loaded
}

type reader struct {
	sub   *Subscription
	scope int
}

// Subscription follows several scopes together, so that one change in a store
// is seen in all of them or in none.
type Subscription struct {
	feed    *Feed
	entries []*entry
	changed chan struct{}
	unread  map[int]time.Time // guarded by feed.mu
}

// Subscribe follows the scopes until the subscription is closed.
func (f *Feed) Subscribe(scopes []Scope) *Subscription {
	s := &Subscription{feed: f, changed: make(chan struct{}, 1), unread: map[int]time.Time{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, scope := range scopes {
		e := f.entryOf(scope)
		e.readers[reader{s, i}] = struct{}{}
		s.entries = append(s.entries, e)
		if r := e.reading(); r.Loaded || r.Err != nil {
			s.mark(i)
		}
	}
	return s
}

// shares returns the sources that scope needs, with what it asks of each, and an ID for all that.
// A scope that needs none gets the last, whose interval then paces it.
func (f *Feed) shares(scope Scope) (sources []Source, shares []share, id string) {
	all := scope.Sources
	if len(all) == 0 {
		all = []Source{f.own}
	}
	for i, src := range all {
		src = src.usable()
		if sh := scope.share(src, *f.hidden.Load()); len(sh.prefixes) > 0 || i == len(all)-1 && sources == nil {
			sources, shares = append(sources, src), append(shares, sh)
			id += joinID(src.Name, src.ID, src.CacheID, strconv.FormatBool(src.UncachedSecrets), strconv.FormatBool(src.Optional), strconv.Itoa(int(src.Secrecy)), sh.id())
		}
	}
	return sources, shares, id
}

func (f *Feed) entryOf(scope Scope) *entry {
	sources, shares, id := f.shares(scope)
	for _, src := range sources {
		f.storeOf(src).poll = src.Poll
	}
	if e := f.entries[id]; e != nil {
		return e
	}
	e := &entry{id: id, sources: sources, readers: map[reader]struct{}{}}
	for i, src := range sources {
		st := f.storeOf(src)
		known := len(st.views)
		if e.views = append(e.views, st.viewOf(shares[i], e)); len(st.views) > known {
			st.read()
		}
		f.start(st)
	}
	f.entries[id] = e
	f.refresh(e)
	return e
}

// refresh brings e up to its views, and wakes its readers if that is news to them.
func (f *Feed) refresh(e *entry) {
	last := e.layers
	e.layers = make([]Layer, len(e.views))
	// A change that a higher layer hides, a new history or other blanks are news only to a cache or a hold, and get no new version.
	news, hidden := false, false
	for i, v := range e.views {
		e.layers[i] = v.layer(e.sources[i])
	}
	if e.version == 0 {
		failUnheld(e.layers)
	}
	for i, l := range e.layers {
		l.Spared = f.spares(l, e.views[i].store) || !l.Loaded && e.version > 0
		e.layers[i], news = l, news || last == nil || l.Loaded != last[i].Loaded
		hidden = hidden || last != nil && (l.Keys != last[i].Keys || l.Blanks != last[i].Blanks || !l.History.Follows(last[i].History))
	}
	r := compose(e.layers)
	if r.Loaded && (e.update(e.layers) || news || e.version == 0) {
		e.version = max(f.version, 1)
	} else if r.Loaded && !hidden || !r.Loaded && r.Err == nil {
		return
	}
	for r := range e.readers {
		r.sub.mark(r.scope)
	}
}

// spares reports whether a reading does without l. A source that has ever answered, if only under
// other settings or with a refusal, is waited for: to do without it would uncover a lower layer.
func (f *Feed) spares(l Layer, st *store) bool {
	if st.health.Read || errors.Is(l.Err, ErrRefused) {
		f.answered[l.Source.Name] = true
	}
	return l.Source.Optional && l.Unreachable() && !f.answered[l.Source.Name]
}

func (e *entry) reading() Reading {
	r := compose(e.layers)
	r.Keys, r.Version = e.keys, e.version
	return r
}

// Changed receives when Take has something new.
func (s *Subscription) Changed() <-chan struct{} { return s.changed }

// Take returns the readings in which a layer has changed since it was last called, and
// those that have failed to load, by the index of their scope. They all show the same moment.
func (s *Subscription) Take() map[int]Reading {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	select {
	case <-s.changed:
	default:
	}
	readings := make(map[int]Reading, len(s.unread))
	for i, since := range s.unread {
		r := s.entries[i].reading()
		r.Since = since
		readings[i] = r
	}
	clear(s.unread)
	return readings
}

// Close ends the subscription, and closes the backends that only it has used.
func (s *Subscription) Close() {
	f := s.feed
	left := map[*store]bool{}
	f.mu.Lock()
	for i, e := range s.entries {
		if delete(e.readers, reader{s, i}); len(e.readers) > 0 {
			continue
		}
		delete(f.entries, e.id)
		for _, v := range e.views {
			v.release(e)
			left[v.store] = true
		}
	}
	s.entries = nil
	clear(s.unread)
	for st := range left {
		st.rename()
	}
	f.mu.Unlock()
	if len(left) > 0 {
		f.prune(func(st *store) bool { return left[st] })
	}
}

func (s *Subscription) mark(scope int) {
	if _, marked := s.unread[scope]; !marked {
		s.unread[scope] = time.Now()
	}
	signal(s.changed)
}

package backends

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/confd/confd/memkv"
)

// cycleSink is the Sink of one read or watch. It serves the views that existed when it began.
type cycleSink struct {
	*Feed
	store    *store
	served   []*view
	prefixes []string
	folders  []string // that it does without
	// routes finds the views that a name concerns without visiting the others.
	routes  map[string][]*view
	lengths []int // of the keys of routes, ascending
	// first receives the outcome of the first read: an empty state if it failed.
	first    chan State
	reported bool
	loaded   bool
	exact    bool // as the last state was
}

func (f *Feed) begin(st *store) *cycleSink {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &cycleSink{Feed: f, store: st, routes: map[string][]*view{}, first: make(chan State, 1)}
	var shares []share
	for _, v := range st.views {
		if len(v.prefixes) > 0 {
			s.served, s.prefixes, shares = append(s.served, v), append(s.prefixes, v.prefixes...), append(shares, v.share)
		}
	}
	slices.Sort(s.prefixes)
	s.prefixes, s.folders = slices.Compact(s.prefixes), f.omitted(shares)
	return s
}

// lay works out the routes, once the backend and so its layout is known.
func (s *cycleSink) lay(b Backend) {
	for _, v := range s.served {
		v.window = v.share.window(b)
		for _, span := range v.window.Spans {
			s.routes[span.Text] = append(s.routes[span.Text], v)
			s.lengths = append(s.lengths, len(span.Text))
		}
	}
	slices.Sort(s.lengths)
	s.lengths = slices.Compact(s.lengths)
}

// cycle reads or watches the store until it fails or the next whole read is due.
func (s *cycleSink) cycle(ctx context.Context, backend Backend, watcher Watcher, interval time.Duration, partial backoff.BackOff) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- s.fill(ctx, backend, watcher) }()

	// Nothing cuts the first read short: a store slower than the interval would never load.
	var due <-chan time.Time
	var resync <-chan struct{}
	for {
		select {
		case err := <-ended:
			return err
		case state := <-s.first:
			// A fleet started together drifts apart instead of reading together.
			wait := interval - rand.N(interval/10+1)
			if state.ValidFor > 0 {
				wait = min(wait, state.ValidFor)
			}
			if len(state.Failed) == 0 {
				partial.Reset()
			} else {
				wait = min(wait, partial.NextBackOff())
			}
			due, resync = time.After(wait), s.store.resync
			continue
		case <-due:
		case <-resync:
		}
		cancel()
		<-ended
		return nil
	}
}

// fill feeds s until the store fails or ctx ends. With no backend there is nothing to read.
func (s *cycleSink) fill(ctx context.Context, backend Backend, watcher Watcher) (err error) {
	var state State
	switch {
	case watcher != nil:
		if err := watchWithout(ctx, watcher, s.prefixes, s.folders, s); err != nil {
			return err
		}
		return errors.New("the store ended the watch")
	case backend != nil:
		if slow, ok := backend.(Slow); ok {
			state, err = slow.ReadReady(ctx, s.prefixes)
		} else {
			state, err = readWithout(ctx, backend, s.prefixes, s.folders)
		}
		if err != nil {
			return err
		}
	}
	s.Replace(state)
	<-ctx.Done()
	return ctx.Err()
}

func (s *cycleSink) Replace(state State) {
	keys, secrets, blanks, st := memkv.New(state.Pairs), state.secrets(), state.blanks(), s.store
	failed := map[string]error{}
	s.mu.Lock()
	for _, v := range s.served {
		if v.current {
			v.history = st.history
		}
		// To do without a prefix that the store has held would uncover a lower layer.
		outside, err := v.failure(state, failed, func(prefix string) bool { return !v.loaded || v.outside[prefix] != nil })
		if v.err, v.partial, v.current = err, err != nil, v.current && err == nil; err == nil {
			v.outside = outside
		}
	}
	if state.Failed = failed; len(s.prefixes) > 0 {
		st.health.note(state, nil)
	}
	if slices.ContainsFunc(s.served, func(v *view) bool { return v.current }) {
		for _, v := range s.route(keys, st.keys.Diff(keys)) {
			v.show(v.shown.Snapshot(), v.emptiedAt(state.History))
		}
	}
	st.keys, st.secrets, st.isSecret, st.history = keys, secrets, state.Secret, cmp.Or(state.History, st.history)
	for _, v := range s.served {
		if !v.current && v.err == nil {
			old := v.shown.Snapshot()
			v.shown, v.current = memkv.NewView(keys, v.window), true
			if !v.loaded || len(old.Diff(v.shown.Snapshot())) > 0 {
				v.show(v.shown.Snapshot(), v.emptiedAt(state.History))
				v.loaded = true
			}
		}
		if v.findSecrets(); v.current {
			v.blanks = blanks.in(v.window)
		}
	}
	s.publish(s.served)
	if s.exact = state.History.Exact; !s.loaded {
		s.loaded = true
		s.heardFrom(st, true)
	}
	s.mu.Unlock()
	st.outage.end(state.Failed)
	s.report(state)
}

func (s *cycleSink) Apply(changes []memkv.Change) { s.ApplyAt(0, changes) }

func (s *cycleSink) ApplyAt(revision uint64, changes []memkv.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.store
	// Without changes, or behind such a call, some that led to this revision may be yet to come.
	st.history.Exact = s.exact && len(changes) > 0 && revision >= st.history.Revision
	if st.history.Revision = max(st.history.Revision, revision); len(changes) == 0 {
		return
	}
	st.keys, st.secrets = st.keys.Apply(changes...), st.secrets.Apply(secretChanges(changes, st.isSecret)...)
	changed := s.route(st.keys, changes)
	for _, v := range changed {
		v.show(v.shown.Snapshot(), ByDelete)
		v.findSecrets()
	}
	s.publish(changed)
}

func (s *cycleSink) Fail(err error) {
	s.mu.Lock()
	s.store.health.note(State{}, err)
	for _, v := range s.served {
		v.err, v.partial = err, false
	}
	s.publish(s.served)
	s.heardFrom(s.store, false)
	s.mu.Unlock()
	s.store.outage.begin(err)
	s.report(State{})
}

func (s *cycleSink) report(state State) {
	if !s.reported {
		s.reported = true
		s.first <- state
	}
}

// route brings the views that the changes concern up to keys, and returns those that have changed.
func (s *cycleSink) route(keys memkv.Snapshot, changes []memkv.Change) (changed []*view) {
	touched := map[*view][]string{}
	for _, c := range changes {
		for _, n := range s.lengths {
			if n > len(c.Key) {
				break
			}
			for _, v := range s.routes[c.Key[:n]] {
				if v.current {
					touched[v] = append(touched[v], c.Key)
				}
			}
		}
	}
	for v, names := range touched {
		var differs bool
		if v.shown, differs = v.shown.Update(keys, names); differs {
			changed = append(changed, v)
		}
	}
	return changed
}

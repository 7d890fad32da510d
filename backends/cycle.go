package backends

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/confd/confd/memkv"
)

// cycleSink is the Sink of one read or watch. It serves the views that existed when it began.
type cycleSink struct {
	*Feed
	store    *store
	served   []*view
	prefixes []string
	// routes finds the views that a name concerns without visiting the others.
	routes  map[string][]*view
	lengths []int // of the keys of routes, ascending
	// first receives the outcome of the first read: an empty state if it failed.
	first    chan State
	reported bool
	loaded   bool
}

func (f *Feed) begin(st *store) *cycleSink {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &cycleSink{Feed: f, store: st, routes: map[string][]*view{}, first: make(chan State, 1)}
	for _, v := range st.views {
		if len(v.prefixes) > 0 {
			s.served, s.prefixes = append(s.served, v), append(s.prefixes, v.prefixes...)
		}
	}
	slices.Sort(s.prefixes)
	s.prefixes = slices.Compact(s.prefixes)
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
		if err := watcher.Watch(ctx, s.prefixes, s); err != nil {
			return err
		}
		return errors.New("the store ended the watch")
	case backend != nil:
		if state, err = backend.Read(ctx, s.prefixes); err != nil {
			return err
		}
	}
	s.Replace(state)
	<-ctx.Done()
	return ctx.Err()
}

func (s *cycleSink) Replace(state State) {
	keys := memkv.New(state.Pairs)
	s.mu.Lock()
	if len(s.prefixes) > 0 {
		s.store.health.note(state, nil)
	}
	for _, v := range s.served {
		v.err = v.failure(state)
		v.partial, v.current = v.err != nil, v.current && v.err == nil
	}
	if slices.ContainsFunc(s.served, func(v *view) bool { return v.current }) {
		s.route(keys, s.store.keys.Diff(keys))
	}
	s.store.keys = keys
	for _, v := range s.served {
		if !v.current && v.err == nil {
			old := v.shown.Snapshot()
			v.shown, v.current = memkv.NewView(keys, v.window), true
			if !v.loaded || len(old.Diff(v.shown.Snapshot())) > 0 {
				v.keys, v.loaded = v.shown.Snapshot(), true
			}
		}
	}
	s.publish(s.served)
	if !s.loaded {
		s.loaded = true
		s.heardFrom(s.store, true)
	}
	s.mu.Unlock()
	s.store.outage.end(state.Failed)
	s.report(state)
}

func (s *cycleSink) Apply(changes []memkv.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.keys = s.store.keys.Apply(changes...)
	s.publish(s.route(s.store.keys, changes))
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
	signal(s.failed)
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
			v.keys, changed = v.shown.Snapshot(), append(changed, v)
		}
	}
	return changed
}

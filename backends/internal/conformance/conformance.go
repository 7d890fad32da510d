// Package conformance is the test suite that every backend passes. It drives the
// backend through a real feed, as the daemon does.
package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
)

// Store is an empty store, a backend that reads it, and ways to act on it.
type Store struct {
	// Backend is closed by the suite.
	Backend backends.Backend
	// Put sets keys, and Delete removes them. No key is the parent of another.
	Put    func(values map[string]string)
	Delete func(keys ...string)
	// Break makes the store unreadable until mend is called. Its data survives.
	// It is nil for a store that cannot fail.
	Break func() (mend func())
	// Backup saves the store. Calling restore, once, takes it back to then. It is nil for a store with no history.
	Backup func() (restore func())
	// Wipe makes the store start anew with no data. It is set if Backup is.
	Wipe func()
	// Restart, if set, restarts the store with its data, which keeps its history.
	Restart func()
	// Atomic says that readers see all of one Put or none of it.
	Atomic bool
	// NoEmptyValues says that the store cannot hold "".
	NoEmptyValues bool
	// Many is how many keys it takes to fill several pages. Zero means 2,500.
	Many int
}

// Run runs the suite. It calls open once for each test, and one test at a time.
func Run(t *testing.T, open func(t *testing.T) Store) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Store)
	}{
		{"scopes", testScopes},
		{"values", testValues},
		{"many keys", testManyKeys},
		{"cancelled read", testCancelledRead},
		{"changes", testChanges},
		{"burst", testBurst},
		{"atomic changes", testAtomicChanges},
		{"outage", testOutage},
		{"history", testHistory},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := open(t)
			t.Cleanup(func() {
				if err := s.Backend.Close(); err != nil {
					t.Errorf("Close: %v", err)
				}
			})
			test.run(t, s)
		})
	}
}

// patience bounds every wait. It is far above any promise, so that load cannot fail a test.
const patience = 60 * time.Second

func scope(keys ...string) backends.Scope { return backends.Scope{Keys: keys} }

func newFeed(t *testing.T, b backends.Backend) *backends.Feed {
	return backends.NewFeed(b, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

// showRecords has feed hide nothing if a scope asks for a rollout's key, as a daemon does for its record.
func showRecords(feed *backends.Feed, scopes []backends.Scope) {
	for _, s := range scopes {
		if slices.ContainsFunc(s.Keys, func(key string) bool { return keypath.Within(key, Rollouts) }) {
			feed.Hide()
		}
	}
}

func contents(r backends.Reading) map[string]string { return maps.Collect(r.Keys.Prefixed("")) }

// wantRead reads the scopes together and checks what each shows.
func wantRead(t *testing.T, s Store, scopes []backends.Scope, want ...map[string]string) {
	t.Helper()
	readings, err := newFeed(t, s.Backend).Read(t.Context(), scopes)
	if err != nil {
		t.Fatalf("Read: %v", err)
	}
	for i, r := range readings {
		if got := contents(r); !r.Loaded || !maps.Equal(got, want[i]) {
			t.Errorf("%+v shows %s (error %v), want %s", scopes[i], brief(got), r.Err, brief(want[i]))
		}
	}
}

func brief(values map[string]string) string {
	return fmt.Sprintf("%d keys %.500s", len(values), strings.TrimPrefix(fmt.Sprintf("%q", values), "map"))
}

// Follower is a running feed with one subscription.
type Follower struct {
	t    *testing.T
	sub  *backends.Subscription
	last []backends.Reading
}

// Follow follows the scopes until the test ends. A [backends.Watcher] gets no
// timed resync, so that it cannot hide a lost change behind one.
func Follow(t *testing.T, b backends.Backend, scopes ...backends.Scope) *Follower {
	interval := 200 * time.Millisecond
	if _, ok := b.(backends.Watcher); ok {
		interval = time.Hour
	}
	feed := newFeed(t, b)
	showRecords(feed, scopes)
	f := &Follower{t: t, sub: feed.Subscribe(scopes), last: make([]backends.Reading, len(scopes))}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { feed.Run(ctx, true, interval) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return f
}

// Await waits until the scopes, in order, show want.
func (f *Follower) Await(want ...map[string]string) {
	f.t.Helper()
	f.await(func([]backends.Reading) {}, want)
}

func (f *Follower) await(each func([]backends.Reading), want []map[string]string) {
	f.t.Helper()
	deadline := time.After(patience)
	for {
		wrong := ""
		for i, values := range want {
			if got := contents(f.last[i]); !f.last[i].Loaded || !maps.Equal(got, values) {
				wrong = fmt.Sprintf("scope %d (loaded: %t) shows %s, want %s", i, f.last[i].Loaded, brief(got), brief(values))
			}
		}
		if wrong == "" {
			return
		}
		select {
		case <-f.sub.Changed():
			for i, r := range f.sub.Take() {
				f.last[i] = r
			}
			each(f.last)
		case <-deadline:
			f.t.Fatalf("after %s, %s", patience, wrong)
		}
	}
}

// Unchanged fails the test if a scope's keys have changed since the last Await.
func (f *Follower) Unchanged() {
	f.t.Helper()
	for i, r := range f.sub.Take() {
		if r.Loaded { // the others only tell why they are not
			f.t.Fatalf("scope %d changed to %s", i, brief(contents(r)))
		}
	}
}

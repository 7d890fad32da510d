package conformance

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

func testHistory(t *testing.T, s Store) {
	if s.Backup == nil {
		t.Skip("this store has no history")
	}
	h := TrackHistory(t, s.Backend)
	// Some stores count their own work too, and would soon catch up with a short past.
	fill := func() {
		for i := range 40 {
			s.Put(values{"/other/n": strconv.Itoa(i)})
		}
		s.Put(values{"/app/a": "1"})
		h.AwaitKeys()
	}
	fill()
	s.Delete("/app/a")
	h.AwaitNone("the delete of the last key", true)

	s.Put(values{"/app/a": "1"})
	h.AwaitKeys()
	if s.Restart != nil {
		s.Restart()
	}
	if other := h.read("/other"); !other.History.Follows(h.lastRead) {
		t.Errorf("after a restart, another prefix has %+v, which does not follow %+v", other.History, h.lastRead)
	}
	s.Delete("/app/a")
	h.AwaitNone("a restart and a delete", true)

	restore := s.Backup()
	fill()
	restore()
	h.AwaitNone("a restore", false)

	fill()
	s.Wipe()
	h.AwaitNone("a wipe", false)

	s.Put(values{"/app/a": "1"})
	h.AwaitKeys()
	s.Delete("/app/a")
	h.AwaitNone("a delete after a wipe", true)
}

// HistoryTracker checks the history with which the keys of /app vanish, both for reads and for a watch.
type HistoryTracker struct {
	t *testing.T
	b backends.Backend
	// lastRead is the history of the last read that had keys.
	lastRead backends.History

	mu   sync.Mutex
	keys memkv.Snapshot
	// now is the watch's history, and lastWatched what it was when there last were keys.
	now, lastWatched backends.History
}

// TrackHistory watches /app until the test ends. b must be a [backends.Watcher].
func TrackHistory(t *testing.T, b backends.Backend) *HistoryTracker {
	h := &HistoryTracker{t: t, b: b}
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() {
		for ctx.Err() == nil {
			_ = b.(backends.Watcher).Watch(ctx, []string{"/app"}, historySink{h}) // The tests stop the store.
			time.Sleep(100 * time.Millisecond)
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
	return h
}

// AwaitKeys waits until /app has keys.
func (h *HistoryTracker) AwaitKeys() {
	h.t.Helper()
	h.awaitWatch(true)
	state := h.read("/app")
	if h.lastRead = state.History; len(state.Pairs) == 0 || state.History == (backends.History{}) {
		h.t.Fatalf("a read has %d pairs and the history %+v", len(state.Pairs), state.History)
	}
}

// AwaitNone waits until /app has no keys, and checks whether the history follows that of when it had some.
func (h *HistoryTracker) AwaitNone(cause string, follows bool) {
	h.t.Helper()
	if now, past := h.awaitWatch(false); !fits(now, past, follows) {
		h.t.Errorf("after %s, a watch went from %+v to %+v; want Follows to be %t", cause, past, now, follows)
	}
	if state := h.read("/app"); len(state.Pairs) > 0 || !fits(state.History, h.lastRead, follows) {
		h.t.Errorf("after %s, reads went from %+v to %+v with %d pairs; want Follows to be %t", cause, h.lastRead, state.History, len(state.Pairs), follows)
	}
}

func fits(now, past backends.History, follows bool) bool {
	return now.Follows(past) == follows && now.Deleted(past) == follows
}

func (h *HistoryTracker) read(prefix string) (state backends.State) {
	h.t.Helper()
	h.eventually(func() (err error) {
		state, err = h.b.Read(h.t.Context(), []string{prefix})
		return err
	})
	return state
}

func (h *HistoryTracker) awaitWatch(keys bool) (now, past backends.History) {
	h.t.Helper()
	h.eventually(func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if now, past = h.now, h.lastWatched; h.keys.Len() > 0 != keys {
			return fmt.Errorf("the watch shows %d keys", h.keys.Len())
		}
		return nil
	})
	return now, past
}

func (h *HistoryTracker) eventually(try func() error) {
	h.t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			h.t.Fatalf("after %s: %v", patience, err)
		}
	}
}

type historySink struct{ *HistoryTracker }

func (s historySink) Replace(state backends.State) {
	s.update(func() { s.keys, s.now = memkv.New(state.Pairs), state.History })
}

func (s historySink) Apply(changes []memkv.Change) {
	s.update(func() { s.keys = s.keys.Apply(changes...) })
}

func (s historySink) ApplyAt(revision uint64, changes []memkv.Change) {
	s.update(func() {
		s.now.Exact = s.now.Exact && len(changes) > 0
		s.keys, s.now.Revision = s.keys.Apply(changes...), max(s.now.Revision, revision)
	})
}

func (historySink) Fail(error) {}

func (s historySink) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); s.keys.Len() > 0 {
		s.lastWatched = s.now
	}
}

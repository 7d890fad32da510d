package conformance

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

// OmitStore is an empty store whose backend is a [backends.Omitter].
type OmitStore struct {
	Backend backends.Backend
	// Proxy is what the backend connects through.
	Proxy *testserver.Proxy
	// Put sets keys in one transaction, and Delete removes them.
	Put    func(values map[string]string)
	Delete func(keys ...string)
}

const (
	reports    = 40
	reportSize = 16 << 10
	// spared is the most traffic that does not count as a download of the reports.
	spared = reports * reportSize / 10
)

// report writes as the hosts of a rollout do.
func (s OmitStore) report(from, to int) {
	for i := from; i < to; i++ {
		s.Put(values{fmt.Sprintf("%s/edge/hosts/%d", Rollouts, i): noise(i, reportSize)})
	}
}

func (s OmitStore) wantSpared(t *testing.T, what string, act func()) {
	t.Helper()
	before := s.Proxy.Bytes()
	act()
	cost := s.Proxy.Bytes() - before
	if t.Logf("%s: %d bytes", what, cost); cost > spared {
		t.Errorf("%s cost %d bytes, want at most %d", what, cost, spared)
	}
}

// WantOmitted checks that a rollout's keys do not reach a feed of the prefixes, which
// must fetch /app and /db, and that changes on both sides of them still do.
func WantOmitted(t *testing.T, s OmitStore, prefixes ...string) {
	want := values{"/app/n": "0", "/db/n": "0", "/db/old": "0"}
	put := func(n string) {
		want["/app/n"], want["/db/n"] = n, n
		s.Put(values{"/app/n": n, "/db/n": n})
	}
	s.Put(want)
	f := Follow(t, s.Backend, scope(prefixes...))
	f.Await(want)
	// A backend may learn from the first write that the folder is in use.
	s.report(0, 1)
	for _, n := range []string{"1", "2"} {
		put(n)
		f.Await(want)
	}
	s.wantSpared(t, "a watch", func() {
		s.report(0, reports)
		put("3")
		f.Await(want)
	})
	s.Delete("/db/old")
	delete(want, "/db/old")
	f.Await(want)
	s.wantSpared(t, "a read", func() { wantRead(t, Store{Backend: s.Backend}, []backends.Scope{scope(prefixes...)}, want) })

	// Without hiding, as for the watch on a record, the keys are there.
	feed := newFeed(t, s.Backend)
	feed.Hide()
	all, err := feed.Read(t.Context(), []backends.Scope{scope("/app", "/confd", "/db")})
	if err != nil || all[0].Keys.Len() != len(want)+reports {
		t.Errorf("with nothing hidden: %d keys and error %v, want %d", all[0].Keys.Len(), err, len(want)+reports)
	}
}

// WantWholeAroundOmitted checks that transactions over both sides of a rollout's keys are seen whole, however fast they come.
func WantWholeAroundOmitted(t *testing.T, s OmitStore) {
	const last = 300
	state := func(i int) values { return values{"/app/n": strconv.Itoa(i), "/db/n": strconv.Itoa(i)} }
	s.Put(state(0))
	f := Follow(t, s.Backend, scope("/app", "/db", "/none"))
	f.Await(state(0))
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for i := range last + 1 {
			if s.Put(state(i)); i%50 == 10 {
				s.report(0, 1)
			}
		}
	})
	f.await(func(r []backends.Reading) {
		if got := contents(r[0]); got["/app/n"] != got["/db/n"] {
			t.Errorf("half of a change was seen: %s", brief(got))
		}
	}, []values{state(last)})

	want := state(last)
	want["/none/first"] = "1"
	s.Put(want)
	f.Await(want)
}

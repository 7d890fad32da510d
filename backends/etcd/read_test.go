package etcd

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestConformance(t *testing.T) {
	onEachVersion(t, cases{"suite": func(t *testing.T, o options) {
		conformance.Run(t, func(t *testing.T) conformance.Store {
			e := testserver.StartEtcd(t, o)
			return conformance.Store{
				Backend: open(t, at(e.Addr)), Put: e.PutAll, Delete: e.Delete, Atomic: true,
				Backup: e.Backup, Wipe: e.Wipe, Restart: e.Restart,
				Break: func() func() {
					e.Kill()
					return e.Start
				},
			}
		})
	}})
}

func TestRead(t *testing.T) {
	onEachVersion(t, cases{
		"bounds":           testBounds,
		"one revision":     testOneRevision,
		"round trips":      testRoundTrips,
		"small txn limit":  testSmallTxnLimit,
		"connection reuse": testConnectionReuse,
		"slow large read":  testSlowLargeRead,
		"late server":      testLateServer,
		"bad nodes first":  testBadNodesFirst,
	})
}

func testBounds(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	app := values{"/app": "1", "/app/": "2", "/app/db/x": "3", "/app/\xff": "\x00\xfe"}
	all := values{"/apple": "4", "/app-x/y": "5", "/app0": "6", "/ap": "7", "/": "8", "no-slash": "9"}
	maps.Copy(all, app)
	e.PutAll(all)
	b := open(t, at(e.Addr))
	wantState(t, read(t, b, "/app", "/app/db", "/app/db/x"), app)
	wantState(t, read(t, b, "/", "/app", "/app-x"), all)
}

func testOneRevision(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	before := numbered("/app", 2*firstPage)
	e.PutAll(before)
	b := open(t, at(e.Addr))
	finishAfter := func(meanwhile func(), want values) {
		r, err := b.reach(t.Context(), []string{"/app"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer r.close()
		meanwhile()
		state, err := r.finish(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		wantState(t, state, want)
	}
	ends := func(value string) values { return values{"/app/0": value, "/app/z": value} }
	finishAfter(func() { e.PutAll(ends("1")) }, before)

	after := maps.Clone(before)
	maps.Copy(after, ends("2"))
	finishAfter(func() { e.PutAll(ends("2")); e.Compact() }, after)
}

// requests returns the server's own count of the reads that it has had.
func requests(t *testing.T, e *testserver.Etcd) (total int) {
	t.Helper()
	reply, err := http.Get(e.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	counter := regexp.MustCompile(`grpc_server_started_total\{grpc_method="(?:Txn|Range)".* (\d+)`)
	for _, match := range counter.FindAllSubmatch(text, -1) {
		n, _ := strconv.Atoi(string(match[1]))
		total += n
	}
	return total
}

func manyPrefixes(n int) (prefixes []string, content values) {
	content = values{}
	for i := range n {
		prefixes = append(prefixes, fmt.Sprintf("/p%03d", i))
		maps.Copy(content, numbered(prefixes[i], 2))
	}
	return prefixes, content
}

func testRoundTrips(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	prefixes, content := manyPrefixes(200)
	large := numbered("/large", 10_000)
	e.PutAll(content)
	e.PutAll(large)
	for _, c := range []struct {
		prefixes []string
		want     values
		trips    int
	}{
		{prefixes[:1], numbered(prefixes[0], 2), 1},
		{prefixes, content, 8}, // one for the revision, then four at a time
		{[]string{"/large", "/large/000007"}, large, 2},
	} {
		before := requests(t, e)
		wantState(t, read(t, open(t, at(e.Addr)), c.prefixes...), c.want)
		if got := requests(t, e) - before; got != c.trips {
			t.Errorf("%d keys under %d prefixes took %d requests, want %d", len(c.want), len(c.prefixes), got, c.trips)
		}
	}
}

func testSmallTxnLimit(t *testing.T, o options) {
	o.Flags = []string{"--max-txn-ops=10"}
	e := testserver.StartEtcd(t, o)
	prefixes, content := manyPrefixes(12)
	for key, value := range content {
		e.Put(key, value)
	}
	wantState(t, read(t, open(t, at(e.Addr)), prefixes...), content)
}

func testConnectionReuse(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	p := testserver.NewProxy(t, e.Addr)
	b := open(t, at(p.Addr))
	b.window, b.reuse = testserver.Patience, testserver.Patience
	for range 3 {
		wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
	}
	if p.Connections() != 1 {
		t.Errorf("three reads made %d connections", p.Connections())
	}

	b.reuse = 10 * time.Millisecond
	for _, spoil := range []func(){p.Cut, p.BlackHole} {
		spoil()
		p.Mend()
		wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
	}

	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if state, err := b.Read(t.Context(), []string{"/app"}); err != nil || len(state.Pairs) != 1 {
				t.Errorf("a read beside others gave %v, %v", state, err)
			}
		})
	}
	readers.Wait()
}

func testSlowLargeRead(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	want := values{}
	for i := range 5 {
		key := fmt.Sprintf("/app/%d", i)
		want[key] = strings.Repeat("x", 1<<20)
		e.Put(key, want[key])
	}
	p := testserver.NewProxy(t, e.Addr)
	b := open(t, at(p.Addr))
	b.silence = 4 * time.Second
	p.Slow(b.silence / 128) // The one reply is at least 160 pieces.
	wantState(t, read(t, b, "/app"), want)
}

func testLateServer(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	e.Kill()
	b := open(t, at(e.Addr))
	b.window = testserver.Patience
	e.Launch()
	wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
}

func testBadNodesFirst(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	hung := testserver.NewProxy(t, e.Addr)
	hung.BlackHole()
	b := open(t, at(testserver.Addr(t), hung.Addr, e.URL))
	b.silence = time.Hour // The hung node must not be waited for.
	wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
}

func BenchmarkRead(b *testing.B) {
	for _, version := range testserver.EtcdVersions() {
		e := testserver.StartEtcd(b, options{Version: version})
		prefixes, content := manyPrefixes(200)
		e.PutAll(content)
		run := func(name string, keys int, prefixes ...string) {
			b.Run(version+"/"+name, func(b *testing.B) {
				for b.Loop() {
					backend, err := New(at(e.Addr))
					if err != nil {
						b.Fatal(err)
					}
					if state, err := backend.Read(b.Context(), prefixes); err != nil || len(state.Pairs) != keys {
						b.Fatalf("%d keys, %v", len(state.Pairs), err)
					}
					backend.Close()
				}
			})
		}
		run("200 prefixes", len(content), prefixes...)
		for _, n := range []int{10, 10_000, 100_000} {
			prefix := fmt.Sprintf("/n%d", n)
			e.PutAll(numbered(prefix, n))
			run(fmt.Sprintf("%d keys", n), n, prefix)
		}
	}
}

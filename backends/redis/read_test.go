package redis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestConformance(t *testing.T) {
	suite := func(atomic bool, rules string, flags ...string) func(*testing.T) {
		return func(t *testing.T) {
			conformance.Run(t, func(t *testing.T) conformance.Store {
				r, c := startAs(t, rules, flags...)
				proxy := testserver.NewProxy(t, r.Addr)
				c.Nodes = []string{proxy.Addr}
				return conformance.Store{
					Backend: open(t, c), Put: r.PutAll, Delete: r.Delete, Atomic: atomic, Backup: r.Backup, Wipe: r.Wipe,
					Break: func() func() { proxy.Cut(); return proxy.Mend },
				}
			})
		}
	}
	together(t, cases{
		"tracking":      suite(true, "~* &* +@all"),
		"notifications": suite(true, noTracking, "--notify-keyspace-events", "KA"),
		"polling":       suite(false, noTracking),
	})
}

const noTracking = "~* &* +@all -client"

func TestLayout(t *testing.T) {
	r := start(t)
	r.PutAll(values{
		"/s": "v", "/s/x": "1", "/h/x": "9", "/d/a": "1", "/dd": "1", "/l/a": "1", "plain": "1",
		"a:b": "1", "a:c/d": "2", `/g*[x]?\/a`: "1", "/gxx/a": "2",
	})
	r.Do("HSET", "/h", "f", "1", "a/b", "2")
	r.Do("HSET", "/d/h", "f", "1")
	r.Do("HSET", "hh:x", "f", "1", "c:d", "2")
	r.Do("RPUSH", "/l", "1")
	slashed := values{"/s": "v", "/s/x": "1", "/h/x": "9", "/d/a": "1", "/dd": "1", "/l/a": "1", `/g*[x]?\/a`: "1", "/gxx/a": "2"}
	with := func(more values) values { maps.Copy(more, slashed); return more }

	for separator, want := range map[string]map[string]values{
		"": {
			"/s": {"/s": "v"}, "/s/x": {"/s/x": "1"}, "/h": {"/h/f": "1", "/h/a/b": "2"}, "/h/f": {}, "/h/x": {"/h/x": "9"},
			"/d": {"/d/a": "1"}, "/d/*": {"/d/a": "1"}, "/d/h": {"/d/h/f": "1"}, "/l": {"/l/a": "1"},
			"/d*": {}, `/g*[x]?\`: {`/g*[x]?\/a`: "1"}, "/*": slashed, "/": with(values{"/plain": "1", "/a:b": "1", "/a:c/d": "2"}),
		},
		":": {
			"/a": {"/a/b": "1", "/a/c/d": "2"}, "/a/b": {"/a/b": "1"}, "/hh": {}, "/hh/x": {"/hh/x/f": "1", "/hh/x/c/d": "2"},
			"/plain": {"/plain": "1"}, "/d": {}, "/*": {}, "/": with(values{"/plain": "1", "/a/b": "1", "/a/c/d": "2"}),
		},
	} {
		b := open(t, Config{Nodes: []string{r.Addr}, Separator: separator})
		keys := slices.Sorted(maps.Keys(want))
		readings, err := read(t, b, keys...)
		if err != nil {
			t.Fatal(err)
		}
		for i, key := range keys {
			wantShown(t, key+" beside the others", readings[i], want[key])
			wantRead(t, b, key, want[key])
		}
	}
}

func calls(r *testserver.Redis, name string) (n int) {
	_, rest, _ := strings.Cut(r.Do("INFO", "commandstats").(string), "cmdstat_"+name+":")
	_, _ = fmt.Sscanf(rest, "calls=%d", &n) // A command that never ran has no line.
	return n
}

func TestFewKeysAmongMany(t *testing.T) {
	r := start(t, "--enable-debug-command", "yes")
	r.Do("DEBUG", "POPULATE", 20000)
	r.PutAll(values{"/a/x": "1", "/b/x": "2"})
	b := open(t, at(r.Addr))

	wantRead(t, b, "/a/x", values{"/a/x": "1"})
	if n := calls(r, "scan"); n != 0 {
		t.Errorf("reading one string took %d scans", n)
	}
	readings, err := read(t, b, "/a", "/b", "/c")
	if err != nil {
		t.Fatal(err)
	}
	wantShown(t, "/a", readings[0], values{"/a/x": "1"})
	wantShown(t, "/b", readings[1], values{"/b/x": "2"})
	if scans, gets := calls(r, "scan"), calls(r, "mget"); scans < 15 || scans > 25 || gets != 1 {
		t.Errorf("%d SCANs and %d MGETs, want one pass of about 20 pages, and 1", scans, gets)
	}
}

func TestAccessRules(t *testing.T) {
	r := start(t)
	r.PutAll(values{"/app/a": "1", "/mixed/open": "2", "/mixed/shut": secret, "/shut/a": secret, "/root": secret, "/root/a": "3"})
	b := open(t, as(r, "+@read +@connection ~/app/* ~/mixed ~/mixed/open ~/root/* ~/empty/*"))
	keys := []string{"/app", "/mixed/open", "/empty", "/mixed", "/shut", "/root", "/nothing"}
	readings, err := read(t, b, keys...)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []values{{"/app/a": "1"}, {"/mixed/open": "2"}, {}} {
		wantShown(t, keys[i], readings[i], want)
	}
	for i := 3; i < len(keys); i++ {
		wantError(t, readings[i].Err, r.Addr, "permission denied", "~"+keys[i]+"*", "-username")
	}
	wantFailure(t, open(t, as(r, "~* +@read -scan")), "permission denied for SCAN", "-username")
}

func BenchmarkRead(b *testing.B) {
	for _, n := range []int{10, 10000, 100000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := testserver.StartRedis(b, options{Flags: []string{"--enable-debug-command", "yes"}})
			r.Do("DEBUG", "POPULATE", n, "/app/key")
			store, err := New(at(r.Addr))
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if state, err := store.Read(b.Context(), []string{"/app"}); err != nil || len(state.Pairs) != n {
					b.Fatalf("read %d pairs: %v", len(state.Pairs), err)
				}
			}
		})
	}
}

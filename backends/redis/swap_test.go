package redis

import (
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

// rolloutRules are the manual's.
const rolloutRules = "+@read +@connection +subscribe +info %R~/app* &__redis__:invalidate ~/confd/rollouts/* +watch +multi +exec +set +del"

func runSwaps(t *testing.T, c Config, proxy *testserver.Proxy, put func(values)) {
	conformance.RunSwaps(t, conformance.SwapStore{
		Open: func() conformance.Swapper {
			b := open(t, c)
			b.probe, b.poll = time.Second, time.Hour
			return b
		},
		Proxy: proxy, Put: put, WriteRight: "~/app/*",
	})
}

func TestSwaps(t *testing.T) {
	together(t, cases{
		"one server": func(t *testing.T) {
			r := start(t)
			c, proxy := as(r, rolloutRules), testserver.NewProxy(t, r.Addr)
			c.Nodes = []string{proxy.Addr}
			runSwaps(t, c, proxy, r.PutAll)
		},
		"sentinel": func(t *testing.T) {
			r := start(t)
			c := as(r, rolloutRules)
			c.Nodes, c.SentinelMaster = []string{testserver.StartRedisSentinel(t, "main", r, options{}).Addr}, "main"
			runSwaps(t, c, nil, r.PutAll)
		},
		"cluster": func(t *testing.T) {
			masters := testserver.StartRedisCluster(t, 3, options{})
			var c Config
			for _, r := range masters {
				c = as(r, rolloutRules+" +cluster|nodes")
			}
			runSwaps(t, c, nil, masters[0].PutAcross)
		},
		"replica": func(t *testing.T) {
			master, replica := start(t), start(t, "--replica-read-only", "no")
			replicate(replica, master)
			_, err := open(t, at(replica.Addr)).Get(t.Context(), "/a")
			wantError(t, err, replica.Addr, "needs the master")
			if _, err := open(t, at(replica.Addr, master.Addr)).Swap(t.Context(), "/a", "", []byte("1")); err != nil {
				t.Fatal(err)
			}
			wantRead(t, open(t, at(master.Addr)), "/a", values{"/a": "1"})
		},
		"a fresh read passes over a replica": func(t *testing.T) {
			master, replica := start(t), start(t, "--replica-read-only", "no")
			replicate(replica, master)
			master.Do("SET", "/a", "new")
			replica.AwaitReply("new", "GET", "/a")
			replica.Do("SET", "/a", "old")
			b := open(t, at(replica.Addr, master.Addr))
			wantRead(t, b, "/a", values{"/a": "old"})
			state, err := b.Read(backends.Fresh(t.Context()), []string{"/a"})
			if err != nil || len(state.Pairs) != 1 || state.Pairs[0].Value != "new" {
				t.Errorf("it gave %v and error %v", state.Pairs, err)
			}
			if last := b.lineage.last[0].addr; last != replica.Addr {
				t.Errorf("the history has moved to %s", last)
			}
		},
		"each missing command": func(t *testing.T) {
			r := start(t)
			for _, verb := range []string{"WATCH", "GET", "MULTI", "SET", "EXEC"} {
				_, err := open(t, as(r, rolloutRules+" -"+strings.ToLower(verb))).Swap(t.Context(), "/confd/rollouts/a", "", []byte(secret))
				conformance.WantRefusal(t, err, "permission denied for "+verb)
			}
			wantRead(t, open(t, at(r.Addr)), "/", values{})
		},
		"another type": func(t *testing.T) {
			r := start(t)
			r.Do("HSET", "/a", "f", "1")
			_, err := open(t, at(r.Addr)).Get(t.Context(), "/a")
			wantError(t, err, "WRONGTYPE")
			_, err = open(t, at(r.Addr)).Swap(t.Context(), "/a", "", []byte("1"))
			wantError(t, err, "WRONGTYPE")
		},
		"separator": func(t *testing.T) {
			b := open(t, Config{Nodes: []string{start(t).Addr + "/2"}, Separator: ":"})
			if _, err := b.Swap(t.Context(), "/a/b/c", "", []byte("1")); err != nil {
				t.Fatal(err)
			}
			wantRead(t, b, "/a/b/c", values{"/a/b/c": "1"})
			if items, err := b.List(t.Context(), "/a", false); err != nil || len(items) != 1 || items[0].Key != "/a/b/c" {
				t.Errorf("List gave %q and error %v", items, err)
			}
			_, err := b.Swap(t.Context(), "/a/b:d", "", []byte("1"))
			wantError(t, err, "-separator")
		},
	})
}

package redis

import (
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestFlushIsAWipe(t *testing.T) {
	onEachWay(t, func(t *testing.T, r *testserver.Redis, b *backend) {
		h := conformance.TrackHistory(t, b)
		for _, flush := range []command{{"FLUSHDB"}, {"FLUSHALL"}, {"SWAPDB", 0, 1}} {
			r.Do("SET", "/app/a", "1")
			h.AwaitKeys()
			r.Do(flush...)
			h.AwaitNone(flush[0].(string), false)
		}
	})
}

func TestHistory(t *testing.T) {
	together(t, cases{
		"a user without INFO": func(t *testing.T) {
			r, c := startAs(t, "~* &* +@all -info")
			h := conformance.TrackHistory(t, open(t, c))
			r.Do("SET", "/app/a", "1")
			h.AwaitKeys()
			r.Do("DEL", "/app/a")
			h.AwaitNone("a delete", true)
			r.Do("SET", "/app/a", "1")
			h.AwaitKeys()
			r.Wipe()
			h.AwaitNone("a restart", false)
		},
		"a user without INFO, and another run of confd": func(t *testing.T) {
			r, c := startAs(t, "~* +@read")
			for range 100 {
				r.Do("PING")
			}
			before, _ := open(t, c).Read(t.Context(), []string{"/app"})
			r.Wipe()
			if after, err := open(t, c).Read(t.Context(), []string{"/app"}); err != nil || after.History.Follows(before.History) {
				t.Errorf("got %+v after %+v, and error %v; want a break", after.History, before.History, err)
			}
		},
		"a replica whose master is wiped": func(t *testing.T) {
			master, replica := start(t), start(t)
			master.Do("SET", "/app/a", "1")
			replicate(replica, master)
			h := conformance.TrackHistory(t, open(t, at(replica.Addr)))
			h.AwaitKeys()
			master.Wipe()
			h.AwaitNone("the master's wipe", false)
		},
		"a cluster's master restarts": func(t *testing.T) {
			masters := testserver.StartRedisCluster(t, 2, options{})
			h := conformance.TrackHistory(t, open(t, at(masters[0].Addr, masters[1].Addr)))
			owner := masters[onOwner(t, masters, "SET", "/app/a", "1")]
			h.AwaitKeys()
			owner.Do("DEL", "/app/a")
			h.AwaitNone("a delete", true)
			owner.Do("SET", "/app/a", "1")
			h.AwaitKeys()
			owner.Wipe()
			h.AwaitNone("a restart", false)
		},
		"Sentinel failover": func(t *testing.T) {
			old, next := start(t), start(t)
			old.Do("SET", "/app/a", "1")
			replicate(next, old)
			sentinel := testserver.StartRedisSentinel(t, "main", old, options{})
			h := conformance.TrackHistory(t, open(t, Config{Nodes: []string{sentinel.Addr}, SentinelMaster: "main"}))
			h.AwaitKeys()
			sentinel.AwaitReply("OK", "SENTINEL", "FAILOVER", "main")
			sentinel.AwaitReply(next.Port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
			next.Do("DEL", "/app/a")
			h.AwaitNone("a failover and a delete", true)
		},
		"a failover that loses the keys": func(t *testing.T) {
			old, next := start(t), start(t)
			replicate(next, old)
			next.Do("REPLICAOF", "NO", "ONE")
			old.Do("SET", "/app/a", "1")
			h := conformance.TrackHistory(t, open(t, at(old.Addr, next.Addr)))
			h.AwaitKeys()
			old.Kill()
			h.AwaitNone("a failover to a replica that was behind", false)
		},
	})
}

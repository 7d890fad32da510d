package redis

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

func replicate(replica, master *testserver.Redis) {
	replica.Do("REPLICAOF", "127.0.0.1", master.Port)
	replica.AwaitReply("master_link_status:up", "INFO", "replication")
}

func TestTopologies(t *testing.T) {
	together(t, cases{
		"a replica that never synced": func(t *testing.T) {
			r := start(t, "--replicaof", "127.0.0.1", fmt.Sprint(testserver.Port(t)))
			wantFailure(t, open(t, at(r.Addr)), r.Addr, "not in sync", "-node")
			wantFailure(t, open(t, as(r, "~* +@read")), "replica", "+info")
		},
		"a replica's full resync": func(t *testing.T) {
			first, second, replica := start(t), start(t), start(t, "--notify-keyspace-events", "KA")
			first.Do("SET", "/app/a", "1")
			second.Do("SET", "/app/b", "2")
			replicate(replica, first)
			tracked, other := follow(t, open(t, at(replica.Addr)), "/app"), follow(t, open(t, as(replica, noTracking)), "/app")
			tracked.Await(values{"/app/a": "1"})
			other.Await(values{"/app/a": "1"})
			replicate(replica, second)
			tracked.Await(values{"/app/b": "2"})
			other.Await(values{"/app/b": "2"})
		},
		"loading": func(t *testing.T) {
			r := start(t, "--enable-debug-command", "yes")
			r.Do("DEBUG", "POPULATE", 20000, "/app/key")
			r.Do("SAVE")
			r.Kill()
			r.Launch("--key-load-delay", "5000", "--loading-process-events-interval-bytes", "1024")
			b := open(t, at(r.Addr))
			wantFailure(t, b, "still loading")
			wantError(t, b.Watch(t.Context(), []string{"/app"}, nil), "still loading")
		},
		"a cluster node with no slots": func(t *testing.T) {
			r, _ := testserver.StartRedisClusterNode(t, options{})
			wantFailure(t, open(t, at(r.Addr)), r.Addr, "serve 0 slots")
			wantFailure(t, open(t, at(r.Addr+"/1")), "no such database", "-node")
		},
		"cluster":           testCluster,
		"cluster failover":  testClusterFailover,
		"sentinel failover": testFailover,
		"TLS names":         testTLSNames,
		"sentinel logins":   testSentinelLogins,
	})
}

// onOwner runs a command on the master that holds its key, and returns that master's index.
func onOwner(t *testing.T, masters []*testserver.Redis, args ...any) int {
	t.Helper()
	for i, r := range masters {
		if _, err := r.Try(args); err == nil {
			return i
		}
	}
	t.Fatalf("no master took %v", args)
	return 0
}

func testCluster(t *testing.T) {
	masters := testserver.StartRedisCluster(t, 3, options{})
	want := values{}
	putAll := func(value string) {
		want = maps.Clone(want)
		for i := range 30 {
			key := fmt.Sprintf("/app/k%d", i)
			onOwner(t, masters, "SET", key, value)
			want[key] = value
		}
	}
	putAll("1")
	onOwner(t, masters, "HSET", "/h", "f", "1")
	for _, r := range masters {
		b := open(t, at(r.Addr))
		wantRead(t, b, "/app", want)
		wantRead(t, b, "/h", values{"/h/f": "1"})
	}
	b := open(t, at(masters[0].Addr))
	b.poll = time.Hour
	f := follow(t, b, "/app", "/h")
	f.Await(want, values{"/h/f": "1"})
	putAll("2")
	onOwner(t, masters, "HSET", "/h", "f", "2")
	f.Await(want, values{"/h/f": "2"})

	// A key that moves is never seen as deleted.
	const key = "/app/k0"
	i := onOwner(t, masters, "GET", key)
	from, to := masters[i], masters[(i+1)%3]
	slot, id := from.Do("CLUSTER", "KEYSLOT", key), to.Do("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", id)
	from.Do("MIGRATE", "127.0.0.1", to.Port, key, 0, 30000)
	wantFailure(t, b, "slots are moving")
	to.Do("CLUSTER", "SETSLOT", slot, "NODE", id)
	from.Do("CLUSTER", "SETSLOT", slot, "NODE", id)
	f.Unchanged()
	to.Do("SET", key, "3")
	want[key] = "3"
	f.Await(want)

	// HELLO shows the cluster to a user who may not run INFO.
	wantRefusal(t, open(t, as(masters[0], "~* +@read")), "+cluster|nodes")
	masters[2].Kill()
	wantFailure(t, b, masters[2].Addr, "refused")
	f.Unchanged()
}

func testClusterFailover(t *testing.T) {
	old := testserver.StartRedisCluster(t, 1, options{})[0]
	old.Do("SET", "/app/a", "1")
	next, bus := testserver.StartRedisClusterNode(t, options{})
	old.Do("CLUSTER", "MEET", "127.0.0.1", next.Port, bus)
	next.AwaitReply("OK", "CLUSTER", "REPLICATE", old.Do("CLUSTER", "MYID"))
	next.AwaitReply("master_link_status:up", "INFO", "replication")
	f := follow(t, open(t, at(next.Addr)), "/app")
	f.Await(values{"/app/a": "1"})
	next.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	next.AwaitReply("OK", "SET", "/app/a", "2")
	f.Await(values{"/app/a": "2"})
}

func testFailover(t *testing.T) {
	old, next := start(t), start(t)
	old.Do("SET", "/app/a", "1")
	replicate(next, old)
	sentinel := testserver.StartRedisSentinel(t, "main", old, options{})
	b := open(t, Config{Nodes: []string{testserver.Addr(t), sentinel.Addr}, SentinelMaster: "main"})
	f := follow(t, b, "/app")
	f.Await(values{"/app/a": "1"})
	// The old master cannot be told to step down, so only the Sentinel knows of the move.
	old.Do("ACL", "SETUSER", "default", "-slaveof", "-replicaof")
	sentinel.AwaitReply("OK", "SENTINEL", "FAILOVER", "main")
	sentinel.AwaitReply(next.Port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
	next.Do("SET", "/app/a", "2")
	f.Await(values{"/app/a": "2"})

	wantFailure(t, open(t, at(sentinel.Addr)), "is a Sentinel", "-sentinel-master")
	wantFailure(t, open(t, Config{Nodes: []string{sentinel.Addr}, SentinelMaster: "other"}), `no master named "other"`, "-sentinel-master")
	wantFailure(t, open(t, Config{Nodes: []string{next.Addr}, SentinelMaster: "main"}), "not a Sentinel", "-node")
}

func testSentinelLogins(t *testing.T) {
	master := testserver.StartRedis(t, options{Password: secret})
	master.Do("SET", "/app/a", "1")
	sentinel := func(password string) string {
		return testserver.StartRedisSentinel(t, "main", master, options{Password: password}).Addr
	}
	user := as(master, "~* +@read")
	for _, c := range []Config{
		{Nodes: []string{sentinel("")}, Username: user.Username, Password: secret},
		{Nodes: []string{sentinel(secret)}, Password: secret},
		{Nodes: []string{"redis://:own@" + sentinel("own")}, Password: secret},
	} {
		c.SentinelMaster = "main"
		wantRead(t, open(t, c), "/app", values{"/app/a": "1"})
	}
}

// Sentinel and Cluster give out 127.0.0.1, which the certificates lack.
func testTLSNames(t *testing.T) {
	ca := testserver.NewCA(t)
	o, cert := options{CA: ca, Host: "localhost"}, ca.Issue("confd")
	through := func(r *testserver.Redis, master string) *backend {
		return open(t, Config{Nodes: []string{"localhost:" + r.Port}, SentinelMaster: master, CAFile: ca.File, CertFile: cert.CertFile, KeyFile: cert.KeyFile})
	}
	behindSentinel := func(master *testserver.Redis) *backend {
		return through(testserver.StartRedisSentinel(t, "main", master, o), "main")
	}
	master := testserver.StartRedis(t, o)
	f := follow(t, behindSentinel(master), "/app")
	f.Await(values{})
	master.Do("SET", "/app/a", "1")
	f.Await(values{"/app/a": "1"})
	wantRead(t, behindSentinel(testserver.StartRedis(t, options{CA: ca})), "/app", values{})
	wantFailure(t, behindSentinel(testserver.StartRedis(t, options{CA: ca, Host: "other.test"})), "TLS verification failed", "-node")
	wantFailure(t, behindSentinel(testserver.StartRedis(t, options{CA: testserver.NewCA(t), Host: "localhost"})), "unknown authority")

	masters := testserver.StartRedisCluster(t, 2, o)
	other := masters[1-onOwner(t, masters, "SET", "/app/a", "1")]
	wantRead(t, through(other, ""), "/app", values{"/app/a": "1"})
}

func TestParseMembers(t *testing.T) {
	got := fmt.Sprint(parseMembers(strings.Join([]string{
		"a :6379@16379 myself,master - 0 0 1 connected 0-10 12",
		"b fd00::2:6380@16380,two.example,shard-id=x master - 0 0 2 connected 11",
		"c 10.0.0.3:6379@16379 slave a 0 0 1 connected",
	}, "\n")))
	if want := "[{a   6379 true [0-10 12]} {b fd00::2 two.example 6380 false [11]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package etcd

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

func TestFaults(t *testing.T) {
	onEachVersion(t, cases{
		"down at start":          testDownAtStart,
		"restart":                testRestart,
		"compaction":             func(t *testing.T, o options) { testCompaction(t, o, 3) },
		"compaction at a delete": func(t *testing.T, o options) { testCompaction(t, o, 0) },
		"silent connection":      testSilentConnection,
		"hung server":            testHungServer,
		"lost leader":            testLostLeader,
		"wipe":                   testWipe,
		"restore":                func(t *testing.T, o options) { testRestore(t, o, 0) },
		"restore that caught up": func(t *testing.T, o options) { testRestore(t, o, 10) },
		"wipe behind a proxy":    testWipeBehindProxy,
	})
}

func testDownAtStart(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	e.Kill()
	b := open(t, at(e.Addr))
	f := followKeys(t, b, "/app")
	wantError(t, record(t, b, "/app").ended(), e.Addr, "connection refused")
	f.Unchanged()
	e.Start()
	f.Await(values{"/app/a": "1"})
}

func testRestart(t *testing.T, o options) {
	e := startGranted(t, o, "/app/")
	e.Put("/app/a", "1")
	f := followKeys(t, open(t, withLogin(at(e.Addr))), "/app")
	f.Await(values{"/app/a": "1"})
	e.Restart()
	e.Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})
}

// gated holds a watch between its first read and its first event.
type gated struct {
	*backend
	backends.Sink
	proceed chan struct{}
}

func (g *gated) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	g.Sink = sink
	return g.backend.Watch(ctx, prefixes, g)
}

func (g *gated) Replace(state backends.State) {
	g.Sink.Replace(state)
	<-g.proceed
}

func testCompaction(t *testing.T, o options, laterRevisions int) {
	e := testserver.StartEtcd(t, o)
	e.PutAll(values{"/app/a": "1", "/app/gone": "1"})
	g := &gated{backend: open(t, at(e.Addr)), proceed: make(chan struct{})}
	f := followKeys(t, g, "/app")
	func() {
		defer close(g.proceed)
		f.Await(values{"/app/a": "1", "/app/gone": "1"})
		e.Delete("/app/gone")
		for range laterRevisions {
			e.Put("/other", "x")
		}
		e.Compact()
	}()
	e.Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})
}

func testSilentConnection(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	p := testserver.NewProxy(t, e.Addr)
	b := open(t, at(p.Addr))
	b.silence = 2 * time.Second
	f := followKeys(t, b, "/app")
	f.Await(values{"/app/a": "1"})
	e.Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})
	p.BlackHole()
	e.Put("/app/a", "3")
	p.Mend()
	f.Await(values{"/app/a": "3"})
}

func testHungServer(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	b := open(t, at(e.Addr))
	b.silence = 2 * time.Second
	f := followKeys(t, b, "/app")
	f.Await(values{"/app/a": "1"})
	e.Pause()
	wantReadError(t, b, "no answer")
	f.Unchanged()
	e.Resume()
	e.Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})
}

func testLostLeader(t *testing.T, o options) {
	o.Flags = []string{"--heartbeat-interval=50", "--election-timeout=500"}
	m := testserver.StartEtcdCluster(t, 3, o)
	m[0].Put("/app/a", "1")
	b, last := open(t, at(m[0].Addr, m[1].Addr, m[2].Addr)), open(t, at(m[2].Addr))
	b.silence, last.silence = 3*time.Second, 3*time.Second
	f := followKeys(t, b, "/app")
	f.Await(values{"/app/a": "1"})

	m[0].Kill()
	m[2].Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})

	m[1].Kill()
	testserver.Eventually(t, func() error {
		_, err := last.Read(t.Context(), []string{"/app"})
		if err == nil {
			t.Fatal("a member without a quorum was believed")
		}
		if !strings.Contains(err.Error(), m[2].Addr+": it has no leader") {
			return err
		}
		return nil
	})
	f.Unchanged()
	m[0].Start()
	m[2].Put("/app/a", "3")
	f.Await(values{"/app/a": "3"})
}

func putSeveral(e *testserver.Etcd, key string, times int) {
	for i := range times {
		e.Put(key, strconv.Itoa(i+1))
	}
}

func testWipe(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	putSeveral(e, "/app/old", 5)
	f := followKeys(t, open(t, at(e.Addr)), "/app")
	f.Await(values{"/app/old": "5"})
	e.Wipe()
	f.Await(values{})
	e.Put("/app/new", "1")
	f.Await(values{"/app/new": "1"})
}

func testRestore(t *testing.T, o options, laterRevisions int) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "saved")
	restore := e.Backup()
	putSeveral(e, "/app/a", 5)
	p := testserver.NewProxy(t, e.Addr)
	f := followKeys(t, open(t, at(p.Addr)), "/app")
	f.Await(values{"/app/a": "5"})
	p.Cut()
	restore()
	putSeveral(e, "/other", laterRevisions)
	p.Mend()
	f.Await(values{"/app/a": "saved"})
}

// etcd's gRPC proxy keeps the connection and the watch open through the wipe, so only the probe can tell.
func testWipeBehindProxy(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	putSeveral(e, "/app/old", 5)
	addr := testserver.Addr(t)
	proxy := testserver.Start(t, testserver.Program(t, "etcd-"+o.Version), "grpc-proxy", "start",
		"--endpoints="+e.Addr, "--listen-addr="+addr, "--advertise-client-url="+addr, "--data-dir="+t.TempDir())
	b := open(t, at(addr))
	proxy.Await(func() error {
		_, err := b.Read(t.Context(), []string{"/app"})
		return err
	})
	f := followKeys(t, b, "/app")
	f.Await(values{"/app/old": "5"})
	e.Put("/app/old", "6")
	f.Await(values{"/app/old": "6"})
	e.Wipe()
	e.Put("/app/new", "1")
	f.Await(values{"/app/new": "1"})
}

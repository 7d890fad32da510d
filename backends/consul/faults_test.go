package consul

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestParentDeleteThatWakesNoQuery(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/app/db/a": "1", "/app/db/b": "2"})
	c.Delete("/app/db/b")
	f := conformance.Follow(t, open(t, at(c.Addr)), scope("/app/db"))
	f.Await(values{"/app/db/a": "1"})
	_, err := c.Client.KV().DeleteTree("app", nil)
	must(t, err)
	f.Await(values{})
}

func TestTreeDeleteKeepsTheHistory(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/app/b": "2", "/app/a": "1"})
	c.Delete("/app/b")
	h := conformance.TrackHistory(t, open(t, at(c.Addr)))
	c.PutAll(values{"/app/a": "2"})
	h.AwaitKeys()
	// The prefix's own index falls to that of the tombstone of /app/b.
	_, err := c.Client.KV().DeleteTree("a", nil)
	must(t, err)
	h.AwaitNone("the delete of a tree", true)
}

func TestRestartKeepsTheHistory(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{OnDisk: true})
	c.PutAll(values{"/app/a": "1"})
	h := conformance.TrackHistory(t, open(t, at(c.Addr)))
	h.AwaitKeys()
	c.Restart()
	c.Delete("/app/a")
	h.AwaitNone("a restart and a delete", true)
}

func TestIndexReset(t *testing.T) {
	t.Parallel()
	c := start(t)
	restore := c.Backup()
	for i := range 20 {
		c.PutAll(values{"/app/a": fmt.Sprint(i)})
	}
	f := conformance.Follow(t, open(t, at(c.Addr)), scope("/app"))
	f.Await(values{"/app/a": "19"})

	restore()
	f.Await(values{"/app/a": "1"})
	c.PutAll(values{"/app/a": "restored"})
	f.Await(values{"/app/a": "restored"})
	c.Wipe()
	c.PutAll(values{"/app/b": "wiped"})
	f.Await(values{"/app/b": "wiped"})
}

func TestFailover(t *testing.T) {
	t.Parallel()
	c := start(t)
	silent, first := testserver.NewProxy(t, c.Addr), testserver.NewProxy(t, c.Addr)
	silent.BlackHole()
	f := conformance.Follow(t, open(t, at(testserver.Addr(t), silent.Addr, first.Addr, c.Addr)), scope("/app"))
	f.Await(values{"/app/a": "1"})
	first.Cut()
	c.PutAll(values{"/app/a": "2"})
	f.Await(values{"/app/a": "2"})
}

func TestSilentConnection(t *testing.T) {
	t.Parallel()
	proxy := testserver.NewProxy(t, start(t).Addr)
	b := open(t, at(proxy.Addr))
	b.silence = 3 * time.Second
	conformance.WantWatchToEnd(t, b, proxy.BlackHole, proxy.Addr, "no answer", "-node")
	b.silence = 100 * time.Millisecond
	conformance.WantError(t, conformance.ReadError(t, b), proxy.Addr, "no answer", "-node")
}

func TestWrongPlace(t *testing.T) {
	t.Parallel()
	c, dead := start(t), testserver.Addr(t)
	web := func(code int, body string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "http://"+c.Addr+"/v1/kv/app?recurse")
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	for node, cause := range map[string]string{
		dead:                        "refused",
		"https://" + c.Addr:         "does not speak TLS",
		web(404, "s3cret"):          "not from Consul",
		web(200, "<html>s3cret"):    "not from Consul",
		web(200, `{"s3cret":1}`):    "not from Consul",
		web(200, "[]"):              "not from Consul",
		web(502, "s3cret"):          "502 Bad Gateway",
		web(http.StatusFound, "[]"): "another path or query",
	} {
		conformance.WantError(t, conformance.ReadError(t, open(t, at(node))), "consul at ", node, cause, "-node")
	}
	conformance.WantError(t, conformance.ReadError(t, open(t, Config{Nodes: []string{c.Addr}, Datacenter: "dc2"})), c.Addr, `"dc2"`, "-datacenter")
	conformance.WantKeys(t, conformance.Read(t, open(t, Config{Nodes: []string{c.Addr}, Datacenter: "dc1"}), "/app")[0], values{"/app/a": "1"})
}

func TestNoLeader(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{Leaderless: true})
	conformance.WantError(t, conformance.ReadError(t, open(t, at(c.Addr))), c.Addr, "no leader")
}

// The write lifts the prefix's index above the last one seen, and nothing leads from it to the restored keys.
func TestRestoreThatAWriteHides(t *testing.T) {
	t.Parallel()
	c, large := start(t), strings.Repeat("x", 100_000)
	old := values{"/svc/a/large": large, "/svc/b/k": "old", "/svc/c/deep/gone": "old", "/svc/c/deep/k": "old"}
	c.PutAll(old)
	restore := c.Backup()
	var gate sync.RWMutex
	server := front(t, c, func(http.ResponseWriter, *http.Request) bool {
		gate.RLock()
		defer gate.RUnlock()
		return true
	})
	server.Start()
	f, now := conformance.Follow(t, open(t, at(server.URL)), scope("/svc")), maps.Clone(old)
	f.Await(now)
	now["/svc/b/k"] = "new"
	c.PutAll(values{"/svc/b/k": "new"})
	f.Await(now)
	delete(now, "/svc/c/deep/gone")
	c.Delete("/svc/c/deep/gone")
	f.Await(now)

	func() {
		gate.Lock()
		defer gate.Unlock()
		restore()
		c.PutAll(values{"/svc/d/k": "later"})
	}()
	old["/svc/d/k"] = "later"
	f.Await(old)
}

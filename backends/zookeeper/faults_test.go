package zookeeper

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestRestartAndWipe(t *testing.T) {
	t.Parallel()
	z := start(t)
	f := conformance.Follow(t, open(t, at(z.Addr)), scope("/app"))
	f.Await(values{"/app/a": "1"})
	z.Client.Close()
	z.Kill()
	z.Start()
	f.Unchanged()
	z.PutAll(values{"/app/a": "restarted"})
	f.Await(values{"/app/a": "restarted"})
	whole := open(t, at(z.Addr))
	must(t, conformance.Read(t, whole, "/")[0].Err)
	z.Wipe()
	conformance.WantError(t, conformance.Read(t, whole, "/")[0].Err, "lost all nodes", "allow_empty")
	z.PutAll(values{"/app/b": "wiped"})
	f.Await(values{"/app/b": "wiped"})
	must(t, conformance.Read(t, whole, "/")[0].Err)
	z.Clear()
	must(t, conformance.Read(t, whole, "/")[0].Err)
}

// Writes stand in for the new epoch with which an ensemble overtakes its old zxid.
func TestRestoreThatOvertakesTheZxid(t *testing.T) {
	t.Parallel()
	z := testserver.StartZooKeeper(t)
	z.PutAll(values{"/other": ""})
	restore := z.Backup()
	b := open(t, at(z.Addr))
	read := func() backends.History {
		state, err := b.Read(t.Context(), []string{"/app/db"})
		must(t, err)
		return state.History
	}
	z.PutAll(values{"/app/db/a": "1"})
	before := read()
	restore()
	for range before.Revision {
		z.PutAll(values{"/other": ""})
	}
	if after := read(); after.Revision < before.Revision || after.Follows(before) || !read().Follows(after) {
		t.Errorf("got %+v after %+v, want one break despite a higher zxid", after, before)
	}
}

func TestSessionExpiry(t *testing.T) {
	t.Parallel()
	z := start(t)
	proxy := testserver.NewProxy(t, z.Addr)
	b := open(t, at(proxy.Addr))
	b.silence = 2 * time.Second
	f := conformance.Follow(t, b, scope("/app"))
	f.Await(values{"/app/a": "1"})

	conformance.WantWatchToEnd(t, b, proxy.BlackHole, proxy.Addr, "no answer", "-node")
	// No close gets through, so only expiry ends a session. The test's own stays.
	z.Await(func() error {
		if strings.Count(z.Ask("cons"), "sid=") != 1 {
			return errors.New("the sessions have not expired")
		}
		return nil
	})
	z.PutAll(values{"/app/a": "2"})
	proxy.Mend()
	f.Await(values{"/app/a": "2"})
	z.PutAll(values{"/app/a": "3"})
	f.Await(values{"/app/a": "3"})
}

func TestFailover(t *testing.T) {
	t.Parallel()
	z := start(t)
	silent, one, two := testserver.NewProxy(t, z.Addr), testserver.NewProxy(t, z.Addr), testserver.NewProxy(t, z.Addr)
	silent.BlackHole()
	two.Cut()
	f := conformance.Follow(t, open(t, at(testserver.Addr(t), silent.Addr, one.Addr, two.Addr)), scope("/app"))
	f.Await(values{"/app/a": "1"})
	one.Cut()
	z.PutAll(values{"/app/a": "2"})
	two.Mend()
	f.Await(values{"/app/a": "2"})
}

// stranger returns the address of a server that greets its one client with text.
func stranger(t *testing.T, text string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = conn.Read(make([]byte, 256))
			_, _ = io.WriteString(conn, text)
		}
	})
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	return listener.Addr().String()
}

func TestWrongPlace(t *testing.T) {
	t.Parallel()
	dead := testserver.Addr(t)
	for node, cause := range map[string]string{
		dead:            "refused",
		stranger(t, ""): "quorum",
		stranger(t, "HTTP/1.1 400 Bad Request\n"): "does not speak",
	} {
		conformance.WantError(t, conformance.ReadError(t, open(t, at(node))), "zookeeper at "+node, cause, "-node")
	}
	silent := testserver.NewProxy(t, dead)
	silent.BlackHole()
	b := open(t, at(dead, silent.Addr))
	b.silence = time.Second
	conformance.WantError(t, conformance.ReadError(t, b), dead+": connection refused", silent.Addr+": no answer")
}

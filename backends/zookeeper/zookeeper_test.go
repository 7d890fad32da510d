package zookeeper

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	z := testserver.StartZooKeeper(t) // One for all: a Java server is slow to start.
	conformance.Run(t, func(t *testing.T) conformance.Store {
		z.Clear()
		proxy := testserver.NewProxy(t, z.Addr)
		b := open(t, at(proxy.Addr))
		b.settleFor = testserver.Patience
		return conformance.Store{
			Backend: b, Put: z.PutAll, Delete: z.Delete, Atomic: true, Many: 500,
			Backup: z.Backup, Wipe: z.Wipe, Restart: z.Restart,
			Break: func() func() { proxy.Cut(); return proxy.Mend },
		}
	})
}

func TestNodes(t *testing.T) {
	t.Parallel()
	z := start(t)
	z.PutAll(values{"/app": "inner", "/apple": "2"})
	b := open(t, at(z.Addr))
	r := conformance.Read(t, b, "/app", "/app/*", "/app/", "/*", "/bad\x01")
	for i := range 3 {
		conformance.WantKeys(t, r[i], values{"/app": "inner", "/app/a": "1"})
	}
	if got, _ := r[3].Keys.Get("/apple"); got != "2" {
		t.Errorf("/* shows /apple as %q, with error %v", got, r[3].Err)
	}
	conformance.WantError(t, r[4].Err, "not a valid path")

	large := values{"/large": strings.Repeat("x", 1000<<10)}
	z.PutAll(large)
	conformance.WantKeys(t, conformance.Read(t, b, "/large")[0], large)

	f := conformance.Follow(t, b, scope("/app"), scope("/not/yet/here"))
	f.Await(values{"/app": "inner", "/app/a": "1"}, values{})
	z.PutAll(values{"/app": "", "/app/a/b/c": "3", "/not/yet/here": "4"})
	f.Await(values{"/app/a": "1", "/app/a/b/c": "3"}, values{"/not/yet/here": "4"})
	z.PutAll(values{"/app/a": ""})
	f.Await(values{"/app/a/b/c": "3"})
	z.PutAll(values{"/app/a": "changed while inner"})
	f.Await(values{"/app/a": "changed while inner", "/app/a/b/c": "3"})
	must(t, z.Client.Delete("/app/a/b/c", -1))
	f.Await(values{"/app/a": "changed while inner", "/app/a/b": ""})
	must(t, z.Client.Delete("/app/a/b", -1))
	f.Await(values{"/app/a": "changed while inner"})

	for i := range 10 {
		n := fmt.Sprint(i)
		_, err := z.Client.Multi(&zk.DeleteRequest{Path: "/app/a", Version: -1}, &zk.DeleteRequest{Path: "/app", Version: -1},
			&zk.CreateRequest{Path: "/app", Acl: zk.WorldACL(zk.PermAll)},
			&zk.CreateRequest{Path: "/app/a", Data: []byte(n), Acl: zk.WorldACL(zk.PermAll)})
		must(t, err)
		f.Await(values{"/app/a": n})
	}
	z.PutAll(values{"/app/a": "still watched"})
	f.Await(values{"/app/a": "still watched"})
}

func TestDigest(t *testing.T) {
	t.Parallel()
	z := start(t)
	must(t, z.Client.AddAuth("digest", []byte("confd:s3cret")))
	setACL := func(path string, acl []zk.ACL) {
		_, err := z.Client.SetACL(path, acl, -1)
		must(t, err)
	}
	private, secret := zk.DigestACL(zk.PermAll, "confd", "s3cret"), values{"/vault/deep/key": "s3cret-value"}
	z.PutAll(secret)
	setACL("/vault/deep", private)
	anyone := open(t, at(z.Addr))

	r := conformance.Read(t, anyone, "/app", "/vault", "/vault/deep/key")
	conformance.WantKeys(t, r[0], values{"/app/a": "1"})
	conformance.WantRefusal(t, r[1].Err, z.Addr, "permission denied for /vault/deep", "-username")
	conformance.WantKeys(t, r[2], secret)

	file := write(t, filepath.Join(t.TempDir(), "password"), "s3cret-no\n")
	b := open(t, Config{Nodes: []string{z.Addr}, Username: "confd", PasswordFile: file})
	conformance.WantRefusal(t, conformance.Read(t, b, "/vault")[0].Err, z.Addr, "permission denied", "-password")
	write(t, file, "s3cret\r\n")
	conformance.WantKeys(t, conformance.Read(t, b, "/vault")[0], secret)

	anyone.probeEvery = 50 * time.Millisecond
	conformance.WantWatchToEnd(t, anyone, func() { setACL("/app/a", private) }, "permission denied for /app/a")
	setACL("/app/a", zk.WorldACL(zk.PermAll))
	conformance.WantWatchToEnd(t, anyone, func() {
		_, err := z.Client.Create("/app/new", []byte("2"), 0, private)
		must(t, err)
	}, "permission denied for /app/new")

	f := conformance.Follow(t, anyone, scope("/vault/deep/key"), scope("/vault"))
	f.Await(secret)
	setACL("/vault/deep", zk.WorldACL(zk.PermAll))
	f.Await(secret, secret)
}

func TestHalfALogin(t *testing.T) {
	for _, c := range []Config{{Username: "me"}, {Password: "s3cret"}} {
		var log strings.Builder
		c.Log = slog.New(slog.NewTextHandler(&log, nil))
		if b := open(t, c); b.username != "" || !strings.Contains(log.String(), "Not logging in") {
			t.Errorf("got the user %q and the log %q, want none and a warning", b.username, &log)
		}
	}
}

func TestSettings(t *testing.T) {
	for want, c := range map[string]Config{"[127.0.0.1:2181]": {}, "[a:2181 [::1]:1]": at("a, [::1]:1", "a:2181/")} {
		if got := fmt.Sprint(open(t, c).nodes); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for want, c := range map[string]Config{
		`-node "a:b"`:      at("a:b"),
		`-node "a:0"`:      at("a:0"),
		`-node "http://a"`: at("http://a"),
		"-prefix":          at("a:2181/chroot"),
		"-node holds":      at("me:s3cret,x@a"),
		"-password-file":   {Username: "me", PasswordFile: filepath.Join(t.TempDir(), "missing")},
	} {
		_, err := New(c)
		conformance.WantError(t, err, want)
	}
}

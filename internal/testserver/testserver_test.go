package testserver

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestPortsAreNotHandedOutTwice(t *testing.T) {
	seen := map[int]bool{}
	for range 400 {
		port := Port(t)
		if seen[port] || port+portCount >= 32768 {
			t.Fatalf("port %d is taken, or too near the kernel's range", port)
		}
		seen[port] = true
	}
}

func TestProxyFaults(t *testing.T) {
	server, err := net.Listen("tcp", loopback(0))
	check(t, err)
	defer server.Close()
	p := NewProxy(t, server.Addr().String())
	connect := func() (near, far net.Conn) {
		near, err := net.Dial("tcp", p.Addr)
		check(t, err)
		far, err = server.Accept()
		check(t, err)
		t.Cleanup(func() { near.Close(); far.Close() })
		return near, far
	}
	read := func(c net.Conn, wait time.Duration) error {
		check(t, c.SetReadDeadline(time.Now().Add(wait)))
		return errorOf(io.ReadFull(c, make([]byte, 5)))
	}

	near, far := connect()
	p.BlackHole()
	p.Mend()
	check(t, errorOf(io.WriteString(far, "hello")))
	far.Close()
	if err := read(near, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a black-holed connection gave %v, want silence", err)
	}

	near, far = connect()
	check(t, errorOf(io.WriteString(far, "hello")))
	check(t, read(near, Patience))
	if p.Bytes() != 5 || p.Connections() != 2 {
		t.Errorf("counted %d bytes and %d connections, want 5 and 2", p.Bytes(), p.Connections())
	}
	p.Cut()
	if err := read(near, Patience); !errors.Is(err, io.EOF) {
		t.Errorf("a cut connection gave %v, want its end", err)
	}
}

func TestEtcdLifeCycle(t *testing.T) {
	for _, version := range EtcdVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			e := StartEtcd(t, EtcdOptions{Version: version})
			want := func(step string, keys, revision int64) {
				e.Do(func(ctx context.Context, c *clientv3.Client) error {
					r, err := c.Get(ctx, "/", clientv3.WithPrefix())
					if err == nil && (r.Count != keys || r.Header.Revision != revision) {
						t.Errorf("%s: %d keys at revision %d, want %d at %d", step, r.Count, r.Header.Revision, keys, revision)
					}
					return err
				})
			}
			e.PutAll(map[string]string{"/a": "1", "/b": "2"})
			restore := e.Backup()
			e.Delete("/a")
			e.Pause()
			e.Resume()
			want("deleted", 1, 3)
			restore()
			want("restored", 2, 2)
			e.Wipe()
			want("wiped", 0, 1)
		})
	}
}

package testserver

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Nginx is an nginx that keeps everything in Dir, which stands in for /etc/nginx.
type Nginx struct {
	*Process
	Dir string
	// Addr and TLSAddr stand in for ports 80 and 443.
	Addr, TLSAddr string
	// Bin holds a program "nginx" that acts on this one, for the front of PATH.
	Bin string

	t testing.TB
}

// NewNginx prepares an nginx. Start runs it, once Dir holds an nginx.conf.
func NewNginx(t testing.TB) *Nginx {
	t.Helper()
	n := &Nginx{t: t, Dir: t.TempDir(), Bin: t.TempDir(), Addr: Addr(t), TLSAddr: Addr(t)}
	// Of two -c options the later wins, so a check can name its own file.
	wrapper := fmt.Sprintf("#!/bin/sh\nexec '%s' -p '%s' -e stderr -c '%[2]s/nginx.conf' -g \"pid '%[2]s/nginx.pid'; daemon off;\" \"$@\"\n",
		Program(t, "nginx"), n.Dir)
	WriteProgram(t, filepath.Join(n.Bin, "nginx"), wrapper)
	return n
}

// Localize moves the paths and ports in a config, a template or a resource to this nginx.
func (n *Nginx) Localize(text string) string {
	private := "http {\n    access_log off;"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		private += fmt.Sprintf("\n    %s_temp_path %s/%[1]s;", kind, n.Dir)
	}
	return strings.NewReplacer(
		"/etc/nginx", n.Dir, "listen 80", "listen "+n.Addr, "listen 443", "listen "+n.TLSAddr, "http {", private,
	).Replace(text)
}

// Start runs nginx and waits until it listens and can be told to reload.
func (n *Nginx) Start() {
	n.t.Helper()
	n.Process = Start(n.t, filepath.Join(n.Bin, "nginx"))
	n.Await(func() error {
		if pid, err := os.ReadFile(filepath.Join(n.Dir, "nginx.pid")); len(pid) == 0 {
			return fmt.Errorf("no pid yet: %w", err)
		}
		conn, err := net.Dial("tcp", n.Addr)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

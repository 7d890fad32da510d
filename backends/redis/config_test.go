package redis

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

func TestNodeForms(t *testing.T) {
	for text, want := range map[string]string{
		"db":                     "tcp db:6379 0 false :",
		" db:7000/3 ":            "tcp db:7000 3 false :",
		"[::1]:7000":             "tcp [::1]:7000 0 false :",
		":7000":                  "tcp 127.0.0.1:7000 0 false :",
		"redis://db/":            "tcp db:6379 0 false :",
		"rediss://u:p%40@db:1/2": "tcp db:1 2 true u:p@",
		"redis://:p@db?db=4":     "tcp db:6379 4 false :p",
		"/no/such/redis.sock":    "unix /no/such/redis.sock 0 false :",
		"./redis.sock/5":         "unix ./redis.sock 5 false :",
		"unix:///no/r.sock?db=6": "unix /no/r.sock 6 false :",
	} {
		n := open(t, at(text)).nodes[0]
		if got := fmt.Sprintf("%s %s %d %t %s:%s", n.Network, n.Addr, n.db, n.TLS, n.login.username, n.login.password.Text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	for master, want := range map[string]string{"": "127.0.0.1:6379", "main": "127.0.0.1:26379"} {
		if got := open(t, Config{SentinelMaster: master}).nodes[0].Addr; got != want {
			t.Errorf("the default node is %s, want %s", got, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for _, text := range []string{
		"", "http://db", "db:port", "db:99999", "db:1/x", "db:1/-1", "a:1,b:2", "unix://",
		"redis://:" + secret + "/x@db", "redis://:" + secret + "#@db", "redis://db?password=" + secret, "redis://:" + secret,
	} {
		_, err := New(at(text))
		wantError(t, err, "-node", "Redis")
	}
	missing := filepath.Join(t.TempDir(), "missing")
	for want, c := range map[string]Config{
		"-password-file":  {PasswordFile: missing},
		"has no password": {Username: "confd"},
		"-client-ca-keys": {CAFile: missing},
		"rediss://":       {Nodes: []string{"redis://db"}, CAFile: testserver.NewCA(t).File},
	} {
		_, err := New(c)
		wantError(t, err, want)
	}
}

func TestConnecting(t *testing.T) {
	one := values{"/app/a": "1"}
	together(t, cases{
		"passwords": func(t *testing.T) {
			r := testserver.StartRedis(t, options{Password: secret})
			r.PutAll(one)
			wantRead(t, open(t, at("redis://:"+secret+"@"+r.Addr)), "/app", one)
			wantRefusal(t, open(t, at(testserver.Addr(t), r.Addr)), r.Addr, "requires a login", "-password")
			wantRefusal(t, open(t, at("redis://nobody:"+secret+"@"+r.Addr)), "wrong user name or password", "-username")
			wantFailure(t, open(t, Config{Nodes: []string{r.Addr + "/99"}, Password: secret}), "no such database", "-node")

			file := filepath.Join(t.TempDir(), "password")
			write := func(text string) {
				if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			write("old-" + secret)
			b := open(t, Config{Nodes: []string{r.Addr}, PasswordFile: file})
			wantRefusal(t, b, "wrong user name or password", "-password")
			write(secret + "\r\n")
			wantRead(t, b, "/app", one)
		},
		"a database that the user may not select": func(t *testing.T) {
			r := start(t)
			r.PutAll(one)
			c := as(r, "~* +@read")
			c.Nodes[0] += "/1"
			wantRefusal(t, open(t, c), "+select")
		},
		"a server without HELLO and INFO": func(t *testing.T) {
			r := start(t, "--rename-command", "HELLO", "", "--rename-command", "INFO", "")
			r.PutAll(one)
			wantRead(t, open(t, as(r, "~* +@all")), "/app", one)
		},
		"socket": func(t *testing.T) {
			dir, err := os.MkdirTemp("", "") //nolint:usetesting // a socket's path must be short
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { os.RemoveAll(dir) })
			path := filepath.Join(dir, "s")
			start(t, "--unixsocket", path).PutAll(one)
			wantRead(t, open(t, at(path)), "/app", one)
			wantRead(t, open(t, at("unix://"+path)), "/app", one)
			wantRead(t, open(t, at(path+"/1")), "/app", values{})
		},
		"TLS": func(t *testing.T) {
			ca := testserver.NewCA(t)
			r, cert := testserver.StartRedis(t, options{CA: ca}), ca.Issue("confd")
			with := func(node, ca string, insecure bool) *backend {
				return open(t, Config{Nodes: []string{node}, CAFile: ca, CertFile: cert.CertFile, KeyFile: cert.KeyFile, Insecure: insecure})
			}
			f := follow(t, with(r.Addr, ca.File, false), "/app")
			f.Await(values{})
			r.PutAll(one)
			f.Await(one)
			wantRead(t, with("rediss://"+r.Addr, "", true), "/app", one)
			wantFailure(t, with(r.Addr, testserver.NewCA(t).File, false), "TLS verification failed", "-client-ca-keys")
			wantRefusal(t, open(t, Config{Nodes: []string{r.Addr}, CAFile: ca.File}), "-client-cert")
			wantFailure(t, open(t, at(r.Addr)), "rediss://")
		},
		"TLS to a server without it": func(t *testing.T) {
			b := open(t, at("rediss://"+start(t).Addr))
			b.silence = time.Second
			wantFailure(t, b, "TLS", "-node")
		},
		"not Redis": func(t *testing.T) {
			web := httptest.NewServer(http.NotFoundHandler())
			defer web.Close()
			wantFailure(t, open(t, at(web.Listener.Addr().String())), "does not speak Redis", "-backend")
		},
		"nodes are tried in order": func(t *testing.T) {
			dead, other, r := testserver.Addr(t), testserver.Addr(t), start(t)
			r.PutAll(one)
			wantRead(t, open(t, at(dead, r.Addr, start(t).Addr)), "/app", one)
			wantFailure(t, open(t, at(dead, other)), dead, other, "refused", "-node")
		},
		"a hung node holds up no other": func(t *testing.T) {
			hung, r := start(t), start(t)
			r.PutAll(one)
			hung.Pause()
			b := open(t, at(hung.Addr, r.Addr))
			b.silence = time.Hour
			wantRead(t, b, "/app", one)
			b = open(t, at(hung.Addr))
			b.silence = 300 * time.Millisecond
			wantFailure(t, b, hung.Addr, "no answer", "-node")
		},
		"a deadline interrupts a read": func(t *testing.T) {
			r := start(t)
			r.Pause()
			b := open(t, at(r.Addr))
			b.silence = time.Hour
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			if _, err := b.Read(ctx, []string{"/app"}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the context's error", err)
			}
		},
	})
}

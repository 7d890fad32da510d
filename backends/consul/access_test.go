package consul

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func grant(policy string, prefixes ...string) string {
	var rules strings.Builder
	for _, prefix := range prefixes {
		fmt.Fprintf(&rules, "key_prefix %q { policy = %q }\n", prefix, policy)
	}
	return rules.String()
}

func TestACL(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true})
	app, other := values{"/app/a": "1"}, values{"/other/x": "s3cret"}
	c.PutAll(values{"/app/a": "1", "/other/x": "s3cret", "/one": "1", "/part/yes/a": "1", "/part/no/a": "1"})
	with := func(token string) *backend { return open(t, Config{Nodes: []string{c.Addr}, Token: token}) }

	t.Run("no token", func(t *testing.T) {
		for _, r := range conformance.Read(t, with(""), "/app", "/") {
			conformance.WantRefusal(t, r.Err, c.Addr, "permission denied", "-auth-token")
		}
	})
	t.Run("unknown token", func(t *testing.T) {
		conformance.WantRefusal(t, conformance.ReadError(t, open(t, Config{Nodes: []string{testserver.Addr(t), c.Addr}, Token: "s3cret"})), c.Addr, "does not recognize the token", "-auth-token")
	})
	t.Run("weak policy", func(t *testing.T) {
		token, _ := c.NewToken(grant("read", "app/", "empty/", "part/yes/") + `key "one" { policy = "read" }`)
		r := conformance.Read(t, with(token), "/app", "/one", "/empty", "/part/yes", "/other", "/part")
		for i, want := range []values{app, {"/one": "1"}, {}, {"/part/yes/a": "1"}} {
			conformance.WantKeys(t, r[i], want)
		}
		conformance.WantRefusal(t, r[4].Err, "permission denied", `key_prefix "other/"`)
		conformance.WantRefusal(t, r[5].Err, "permission denied", `key_prefix "part/"`)
	})
	t.Run("revoked", func(t *testing.T) {
		token, setRules := c.NewToken(grant("read", "app/"))
		conformance.WantWatchToEnd(t, with(token), func() { setRules(grant("read", "other/")) }, "permission denied")
	})
	t.Run("granted later", func(t *testing.T) {
		token, setRules := c.NewToken(grant("read", "app/"))
		f := conformance.Follow(t, with(token), scope("/app"), scope("/other"))
		f.Await(app)
		setRules(grant("read", "app/", "other/"))
		f.Await(app, other)
	})
	t.Run("replaced file", func(t *testing.T) {
		old, setRules := c.NewToken(grant("read", "new/"))
		file := write(t, filepath.Join(t.TempDir(), "token"), old+"\r\n")
		f := conformance.Follow(t, open(t, Config{Nodes: []string{c.Addr}, TokenFile: file}), scope("/new"))
		f.Await(values{})
		next, _ := c.NewToken(grant("read", "new/"))
		write(t, file, next)
		setRules("")
		c.PutAll(values{"/new/a": "1"})
		f.Await(values{"/new/a": "1"})
	})
}

func TestListPolicyForbidsTheAncestor(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true, ListPolicy: true})
	scopes, all, each := manyScopes(maxBlocking + 2)
	c.PutAll(all)
	rules := grant("read", "app/")
	for _, s := range scopes {
		rules += grant("list", s.Keys[0][1:])
	}
	token, _ := c.NewToken(rules)
	b := open(t, Config{Nodes: []string{c.Addr}, Token: token})
	conformance.WantRefusal(t, conformance.Read(t, b, "/app")[0].Err, "permission denied", `"list" for key_prefix "app"`)

	f := conformance.Follow(t, b, scopes...)
	f.Await(each...)
	for _, one := range each {
		for key := range one {
			one[key], all[key] = "2", "2"
		}
	}
	c.PutAll(all)
	f.Await(each...)
}

// The proxy adds the header that servers newer than the tests' own send.
func TestFilteredHeader(t *testing.T) {
	t.Parallel()
	server := front(t, start(t), func(w http.ResponseWriter, r *http.Request) bool {
		if q := r.URL.Query(); (q.Has("recurse") || q.Has("keys")) && strings.HasPrefix("/v1/kv/part/hidden", r.URL.Path) {
			w.Header().Set("X-Consul-Results-Filtered-By-ACLs", "true")
		}
		return true
	})
	server.Start()
	r := conformance.Read(t, open(t, at(server.URL)), "/app", "/part")
	conformance.WantKeys(t, r[0], values{"/app/a": "1"})
	conformance.WantRefusal(t, r[1].Err, "permission denied for /part")
}

func TestBasicAuthOverSocket(t *testing.T) {
	t.Parallel()
	server := front(t, start(t), func(w http.ResponseWriter, r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		if user != "confd" || password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return false
		}
		return true
	})
	dir := t.TempDir()
	socket, err := net.Listen("unix", filepath.Join(dir, "s"))
	must(t, err)
	server.Listener.Close()
	server.Listener = socket
	server.Start()

	file := write(t, filepath.Join(dir, "password"), "s3cret-no\n")
	b := open(t, Config{Nodes: []string{"unix://" + socket.Addr().String()}, Username: "confd", PasswordFile: file})
	conformance.WantRefusal(t, conformance.ReadError(t, b), "unix://", "login was refused", "-password")
	write(t, file, "s3cret\n")
	conformance.WantKeys(t, conformance.Read(t, b, "/app")[0], values{"/app/a": "1"})
}

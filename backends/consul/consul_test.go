package consul

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func start(t *testing.T) *testserver.Consul {
	t.Helper()
	c := testserver.StartConsul(t, testserver.ConsulOptions{})
	c.PutAll(values{"/app/a": "1"})
	return c
}

// front is an HTTP proxy to c. It passes on the requests that allow agrees to.
func front(t *testing.T, c *testserver.Consul, allow func(http.ResponseWriter, *http.Request) bool) *httptest.Server {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Addr})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allow(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T) conformance.Store {
		c := testserver.StartConsul(t, testserver.ConsulOptions{})
		proxy := testserver.NewProxy(t, c.Addr)
		b := open(t, at(proxy.Addr))
		b.wait = time.Hour // so that no change hides behind a timeout
		return conformance.Store{
			Backend: b, Put: c.PutAll, Delete: c.Delete, Atomic: true, Backup: c.Backup, Wipe: c.Wipe,
			Break: func() func() { proxy.Cut(); return proxy.Mend },
		}
	})
}

func TestNames(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/apple": "2", "/app/dir/": "", "/odd ?#%/é": "\x00\xff"})
	b := open(t, at(c.Addr))
	conformance.WantKeys(t, conformance.Read(t, b, "/app")[0], values{"/app/a": "1", "/apple": "2", "/app/dir": ""})
	conformance.WantKeys(t, conformance.Read(t, b, "/odd ?#%")[0], values{"/odd ?#%/é": "\x00\xff"})
	conformance.WantKeys(t, conformance.Read(t, b, "/")[0], values{"/app/a": "1", "/apple": "2", "/app/dir": "", "/odd ?#%/é": "\x00\xff"})

	largest := values{"/big": strings.Repeat("x", 512<<10)}
	_, err := c.Client.KV().Put(&api.KVPair{Key: "big", Value: []byte(largest["/big"])}, nil)
	must(t, err)
	conformance.WantKeys(t, conformance.Read(t, b, "/big")[0], largest)
}

func TestFolderMarkers(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/app/pool/": "", "/app/pool/old/": "", "/app/pool/new/": "", "/app/pool/a": "1", "/app/pool/old/c": "3"})
	keys := conformance.Read(t, open(t, at(c.Addr)), "/app")[0].Keys
	pairs, err := keys.Glob("/app/pool/*")
	_, exists := keys.Get("/app/pool/old")
	if got, want := fmt.Sprint(keys.List("/app/pool"), pairs, exists, err), "[a new old] [{/app/pool/a 1} {/app/pool/new }] true <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func manyScopes(n int) (scopes []backends.Scope, all values, each []values) {
	all = values{}
	for i := range n {
		prefix := fmt.Sprintf("/s/%03d", i)
		scopes, each, all[prefix+"/k"] = append(scopes, scope(prefix)), append(each, values{prefix + "/k": "1"}), "1"
	}
	return scopes, all, each
}

func TestManyResourcesShareConnections(t *testing.T) {
	t.Parallel()
	c := start(t)
	scopes, all, each := manyScopes(200)
	c.PutAll(all)
	proxy := testserver.NewProxy(t, c.Addr)
	f := conformance.Follow(t, open(t, at(proxy.Addr)), scopes...)
	f.Await(each...)
	each[199]["/s/199/k"] = "2"
	c.PutAll(each[199])
	f.Await(each...)
	if n := proxy.Connections(); n > maxBlocking+parallel {
		t.Errorf("200 resources made %d connections", n)
	}
}

package vault

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("KV v", version), func(t *testing.T) {
			t.Parallel()
			v := testserver.StartVault(t, testserver.VaultOptions{KV1: version == 1})
			v.Mount("absent", version)
			conformance.Run(t, func(t *testing.T) conformance.Store {
				v.Mount("app", version)
				if strings.HasSuffix(t.Name(), "/changes") {
					v.Mount("late", version)
				}
				return conformance.Store{Backend: open(t, asRoot(v)), Put: v.PutAll, Delete: v.Delete, Break: v.Seal, Many: 200}
			})
		})
	}
}

func TestKeys(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{})
	b := open(t, asRoot(v))
	for _, version := range []int{1, 2} {
		v.Mount("kv", version)
		id := map[int]uint64{1: 12345678901234567890, 2: 1 << 53}[version] // KV v2 itself rounds larger numbers
		v.Put("/kv/app/db", object{"user": "field", "host": "<h>", "id": id, "l": []any{"a"}, "m": object{"value": "v"}})
		v.Put("/kv/app/num", object{"value": 5})
		v.PutAll(values{"/kv/app/db/user": "nested", "/kv/app/a b#?%": "odd", "/kv/apple": "no", "/kv/app/gone": "x"})
		v.Delete("/kv/app/gone")
		wantKeys(t, b, "/kv/app", values{
			"/kv/app/db":      `{"host":"\u003ch\u003e","id":` + fmt.Sprint(id) + `,"l":["a"],"m":{"value":"v"},"user":"field"}`,
			"/kv/app/db/host": "<h>", "/kv/app/db/id": fmt.Sprint(id), "/kv/app/db/m/value": "v", "/kv/app/db/user": "nested",
			"/kv/app/num": `{"value":5}`, "/kv/app/num/value": "5", "/kv/app/a b#?%": "odd",
		})
		wantKeys(t, b, "/kv/app/gone", values{})
		wantSameTogether(t, b, "/kv", "/kv/app/db", "/kv/app/db/host", "/kv/app/db/user")
		v.Delete("/kv/app/db/user")
		if got := keys(t, b, "/kv/app")["/kv/app/db/user"]; got != "field" {
			t.Errorf("v%d: without the nested secret the key is %q", version, got)
		}
		wantValidFor(t, b, "/kv/app", 0)
	}

	t.Run("paths that spell data", func(t *testing.T) {
		v.Put("/secret/app/db", object{"user": "u"})
		v.PutAll(values{"/secret/data/app/db/data/user": "in a directory named data"})
		for _, prefix := range []string{"/secret/data/app/db", "/secret/data/app"} {
			got := keys(t, b, prefix)
			if got["/secret/data/app/db/data/user"] != "u" || got["/secret/data/app/db/metadata/created_time"] == "" ||
				!strings.HasPrefix(got["/secret/data/app/db"], `{"data":{"user":"u"},"metadata":{`) {
				t.Errorf("%s shows %q", prefix, got)
			}
		}
		if got := keys(t, b, "/secret/metadata/app"); got["/secret/metadata/app/db/updated_time"] == "" {
			t.Errorf("the metadata shows %q", got)
		}
		wantSameTogether(t, b, "/", "/secret", "/secret/data/app", "/secret/metadata/app/db")
	})

	t.Run("above the mounts", func(t *testing.T) {
		v.Mount("team/a", 1)
		v.Do("PUT", "team/a/x", object{"value": "1"})
		wantKeys(t, b, "/team", values{"/team/a/x": "1"})
		if got := keys(t, b, "/"); got["/team/a/x"] != "1" || got["/kv/apple"] != "no" {
			t.Errorf("/ shows %q", got)
		}
		wantFailed(t, b, "/nomount/x", "no such mount", "keys")
	})

	t.Run("another engine", func(t *testing.T) {
		v.Do("POST", "sys/mounts/transit", object{"type": "transit"})
		v.Do("POST", "transit/keys/k", nil)
		for _, prefix := range []string{"/transit/keys/k", "/transit/keys"} {
			if got := keys(t, b, prefix); got["/transit/keys/k/name"] != "k" {
				t.Errorf("%s shows %q", prefix, got)
			}
		}
		wantFailed(t, b, "/transit/typo", "unsupported path")
	})

	t.Run("a mount changes during a read", func(t *testing.T) {
		v.Mount("swap", 1)
		var next atomic.Int32
		r := newRelay(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/v1/swap/x" && r.URL.RawQuery == "" {
				if next.Add(1) == 1 {
					v.Mount("swap", 2)
				} else {
					v.Do("DELETE", "sys/mounts/swap", nil)
				}
			}
			return false
		})
		b := open(t, Config{Nodes: r.nodes, Token: v.Token})
		wantFailed(t, b, "/swap/x", "Invalid path for a versioned")
		v.Mount("swap", 1)
		wantFailed(t, b, "/swap/x", "no handler for route")
	})

	t.Run("in parallel, and once", func(t *testing.T) {
		for i := range parallel {
			v.PutAll(values{fmt.Sprint("/kv/wide/leaf", i): "1"})
		}
		var waiting atomic.Int32
		all := make(chan struct{})
		r := newRelay(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, "leaf") && r.URL.RawQuery == "" {
				if waiting.Add(1) == parallel {
					close(all)
				}
				select {
				case <-all:
				case <-r.Context().Done():
				}
			}
			return false
		})
		b := open(t, Config{Nodes: r.nodes, Token: v.Token})
		b.timeout = 30 * time.Second
		if got, err := show(t, b, "/kv", "/kv/wide"); err != nil || len(got[1]) != parallel {
			t.Errorf("got %q, %v", got, err)
		}
		r.wantCount(t, "/data/wide/leaf0", 1)
		r.wantCount(t, "/metadata/wide", 1)
	})
}

func wantSameTogether(t *testing.T, b *backend, prefixes ...string) {
	t.Helper()
	together, err := show(t, b, prefixes...)
	if err != nil {
		t.Fatal(err)
	}
	for i, prefix := range prefixes {
		if alone := keys(t, b, prefix); !maps.Equal(alone, together[i]) {
			t.Errorf("%s shows %q alone, but %q beside others", prefix, alone, together[i])
		}
	}
}

func TestPolicies(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{KV1: true})
	a, b := values{"/app/dir/a": "s3cret"}, values{"/app/dir/sub/b": "2"}
	both := values{"/app/dir/a": "s3cret", "/app/dir/sub/b": "2"}
	v.PutAll(both)
	v.PutAll(values{"/secret/dir/a": "1"})
	with := func(rules ...string) *backend { return limited(t, v, rules...) }
	wantKeys(t, with("app/dir/a read"), "/app/dir/a", a)
	wantKeys(t, with("app/dir/* read list"), "/app/dir", both)
	wantKeys(t, with("secret/data/dir/a read"), "/secret/dir/a", values{"/secret/dir/a": "1"})
	wantKeys(t, with("secret/data/dir/* read", "secret/metadata/dir/* list"), "/secret/dir", values{"/secret/dir/a": "1"})
	wantFailed(t, with("app/* read"), "/app", "cannot list app/", `grant "list"`)
	wantFailed(t, with("secret/metadata/* list"), "/secret/dir/a", "cannot read secret/data/dir/a", `grant "read"`)
	wantFailed(t, with("secret/* read"), "/app/dir", "no permission for it")

	partly := with("app/* read list", "app/dir/a deny")
	wantFailed(t, partly, "/app/dir", "cannot read app/dir/a", "permission denied")
	state, err := partly.Read(t.Context(), []string{"/app/dir", "/app/dir/sub"})
	if err != nil || len(state.Failed) != 1 || len(state.Pairs) != len(b) {
		t.Errorf("one denied prefix gave %+v, %v", state, err)
	}

	// Losing the right to list must not look like losing the secrets below.
	v.PutAll(values{"/app/dir": "top"})
	narrowed := with("app/* read list")
	if got := keys(t, narrowed, "/app/dir"); len(got) != 3 {
		t.Fatalf("got %q", got)
	}
	policy(v, "p", "app/* read")
	wantFailed(t, narrowed, "/app/dir", "cannot list")
	wantFailed(t, narrowed, "/app/dir", "cannot list")

	everything := with("app/* read list", "secret/* read list")
	keys(t, everything, "/")
	policy(v, "p", "app/* read list")
	wantFailed(t, everything, "/", "the mount /secret is gone")
	wantFailed(t, everything, "/", "the mount /secret is gone")

	emptied := with("app/dir/sub/* read list")
	wantKeys(t, emptied, "/app/dir/sub", b)
	v.Delete("/app/dir/sub/b")
	wantKeys(t, emptied, "/app/dir/sub", values{})
	wantKeys(t, emptied, "/app/dir/sub", values{})

	bare := newToken(v, object{"policies": []string{policy(v, "p", "app/dir/a read")}, "no_default_policy": true})
	wantKeys(t, open(t, Config{Nodes: []string{v.URL}, Token: bare}), "/app/dir/a", a)
}

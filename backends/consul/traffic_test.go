package consul

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestUnrelatedKeys(t *testing.T) {
	for _, n := range []int{1, 3, 20} {
		t.Run(fmt.Sprint(2*n, " prefixes"), func(t *testing.T) { conformance.WantUnrelatedSpared(t, omitStore(t), n) })
	}
}

// A listing does not show keys that the token may not read, but their writes wake its query.
func TestHiddenKeysStopWakingTheWatch(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true})
	want := values{"/a/k": "1", "/app/k": "1", "/db/k": "1", "/web/k": "1"}
	c.PutAll(want)
	token, _ := c.NewToken(grant("read", "a/", "app/", "db/", "web/"))
	var apart atomic.Bool
	server := front(t, c, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v1/kv/web" && r.URL.Query().Has("index") {
			apart.Store(true)
		}
		return true
	})
	server.Start()
	f := conformance.Follow(t, open(t, Config{Nodes: []string{server.URL}, Token: token}), scope("/a/k", "/app", "/db", "/web"))
	f.Await(want)
	testserver.Eventually(t, func() error {
		if c.PutAll(values{"/big/k": time.Now().String()}); !apart.Load() {
			return errors.New("/web has no query of its own")
		}
		return nil
	})
	want["/app/k"], want["/web/k"] = "2", "2"
	c.PutAll(want)
	f.Await(want)
}

// services200 returns 200 folders of 50 keys, and the marker of the folder above them.
func services200() (all values, prefixes []string) {
	all = values{"/svc/": ""}
	for i := range 200 {
		prefixes = append(prefixes, fmt.Sprintf("/svc/s%04d", i))
		for j := range 50 {
			all[fmt.Sprintf("%s/e%02d", prefixes[i], j)] = fmt.Sprintf("10.0.%d.%d:8080", i, j)
		}
	}
	return all, prefixes
}

func TestAChangeIsReadAlone(t *testing.T) {
	all, folders := services200()
	for name, prefixes := range map[string][]string{"one prefix": {"/svc"}, "200 prefixes": folders} {
		t.Run(name, func(t *testing.T) {
			s := omitStore(t)
			s.Put(all)
			want := maps.Clone(all)
			if delete(want, "/svc/"); len(prefixes) == 1 {
				want["/svc"] = ""
			}
			f := conformance.Follow(t, s.Backend, scope(prefixes...))
			f.Await(want)
			before := s.Proxy.Bytes()
			want["/svc/s0123/e00"] = "new"
			s.Put(values{"/svc/s0123/e00": "new"})
			f.Await(want)
			// The whole folder takes about 60 KB when compressed.
			if cost := s.Proxy.Bytes() - before; cost > 30_000 {
				t.Errorf("one change cost %d bytes", cost)
			}
		})
	}
}

func TestAnIdleWatchReadsNoKeys(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/app/db/a": "1", "/web/a": "1"})
	var listings, others atomic.Int64
	server := front(t, c, func(_ http.ResponseWriter, r *http.Request) bool {
		q := r.URL.Query()
		if q.Has("recurse") || r.Method != http.MethodGet {
			listings.Add(1)
		} else if q.Has("wait") && !strings.HasSuffix(r.URL.Path, unusedName) { // so that blocking queries end many times
			others.Add(1)
			q.Set("wait", "50ms")
			r.URL.RawQuery = q.Encode()
		}
		return true
	})
	server.Start()
	conformance.Follow(t, open(t, at(server.URL)), scope("/app", "/none", "/web")).Await(values{"/app/a": "1", "/app/db/a": "1", "/web/a": "1"})
	before := listings.Load()
	testserver.Eventually(t, func() error {
		if others.Load() < 30 {
			return errors.New("too few queries have ended")
		}
		return nil
	})
	if n := listings.Load() - before; n > 0 {
		t.Errorf("%d listings were made", n)
	}
}

// The names are the awkward ones for a search by text, and the values large enough to make one worth it.
func TestOddNamesAreFollowed(t *testing.T) {
	for name, prefixes := range map[string][]string{"all": {"/"}, "one": {"/t"}, "some": {"/t/a/a", "/t/a/b", "/t/ab", "/t/b/é", "/t/è", "/t/.a"}} {
		t.Run(name, func(t *testing.T) {
			s, random := omitStore(t), rand.New(rand.NewPCG(1, 2))
			pieces := []string{"a", "ab", "b", "é", "è", ".a", ".b", "a b"}
			f, now := conformance.Follow(t, s.Backend, scope(prefixes...)), values{}
			for round := range 60 {
				written := values{}
				for range 1 + random.IntN(3) + 40*max(0, 1-round) {
					key := "/t"
					for range 1 + random.IntN(3) {
						key += "/" + pieces[random.IntN(len(pieces))]
					}
					written[key] = strings.Repeat(strconv.Itoa(round), 4000)
				}
				if names := slices.Sorted(maps.Keys(now)); round%3 == 2 {
					gone := names[random.IntN(len(names))]
					s.Delete(gone)
					delete(now, gone)
				} else {
					s.Put(written)
					maps.Copy(now, written)
				}
				want := maps.Clone(now)
				maps.DeleteFunc(want, func(key, _ string) bool {
					return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
				})
				f.Await(want)
			}
		})
	}
}

// A transaction comes before each request, so no two of them see the same state.
func TestKeysThatNeverRestAreSeenWhole(t *testing.T) {
	for _, allowPut := range []bool{true, false} {
		t.Run(fmt.Sprint("PUT allowed: ", allowPut), func(t *testing.T) {
			t.Parallel()
			c := start(t)
			var mu sync.Mutex
			var writes, parents int
			server := front(t, c, func(w http.ResponseWriter, r *http.Request) bool {
				mu.Lock()
				defer mu.Unlock()
				writes++
				c.PutAll(values{"/app/a": strconv.Itoa(writes), "/web/a": strconv.Itoa(writes)})
				if r.URL.Path == "/v1/kv/" {
					parents++
				}
				if r.Method != http.MethodGet && !allowPut {
					w.WriteHeader(http.StatusMethodNotAllowed)
					return false
				}
				return true
			})
			server.Start()
			r := conformance.Read(t, open(t, at(server.URL)), "/app", "/web")
			app, _ := r[0].Keys.Get("/app/a")
			if web, _ := r[1].Keys.Get("/web/a"); app != web || app == "" {
				t.Errorf("got %q beside %q", app, web)
			}
			mu.Lock()
			defer mu.Unlock()
			if (parents == 0) != allowPut {
				t.Errorf("the folder above was read %d times", parents)
			}
		})
	}
}

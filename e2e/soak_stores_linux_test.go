package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

type soakStore struct {
	name, addr string
	// proxy carries only the connections of the confd under test.
	proxy  *testserver.Proxy
	put    func(map[string]string)
	delete func(...string)
	// restart kills the server and starts it with its data; it is nil if none is kept. wipe starts it with none.
	restart, wipe func()
	keys          map[string]string
}

func soakEtcd(t *testing.T) *soakStore {
	e := testserver.StartEtcd(t, testserver.EtcdOptions{})
	return &soakStore{"etcd", e.Addr, testserver.NewProxy(t, e.Addr), e.PutAll, e.Delete, e.Restart, e.Wipe, map[string]string{}}
}

func soakConsul(t *testing.T) *soakStore {
	c := testserver.StartConsul(t, testserver.ConsulOptions{})
	return &soakStore{"consul", c.Addr, testserver.NewProxy(t, c.Addr), c.PutAll, c.Delete, nil, c.Wipe, map[string]string{}}
}

func soakRedis(t *testing.T) *soakStore {
	r := testserver.StartRedis(t, testserver.RedisOptions{})
	restart := func() {
		r.Do("SAVE")
		r.Kill()
		r.Start()
	}
	return &soakStore{"redis", r.Addr, testserver.NewProxy(t, r.Addr), r.PutAll, r.Delete, restart, r.Wipe, map[string]string{}}
}

// soakFolders are the folders under /soak. Each holds up to soakKeys keys, so the data stays the same size.
var soakFolders = []string{"plain", "front", "web1", "web2", "web3", "cert", "key", "rollback", "layers", "sites"}

const (
	soakKeys  = 40
	soakSites = 10
)

func (s *soak) key(folder string, i int) string {
	if folder == "sites" {
		// The sites' names move on, to show whether confd keeps anything of those that have gone.
		return fmt.Sprintf("/soak/sites/s%d/k%d", s.changes/500+i%soakSites, i/soakSites)
	}
	return fmt.Sprintf("/soak/%s/k%d", folder, i)
}

// value returns one that no key has had, so that a lost write cannot pass for a later one.
func (s *soak) value() string {
	s.serial++
	return fmt.Sprint("v", s.serial)
}

func (s *soak) fill(store *soakStore) {
	values := map[string]string{}
	for _, folder := range soakFolders {
		for i := range soakKeys {
			values[s.key(folder, i)] = s.value()
		}
	}
	s.put(store, values)
}

// stamp changes a key of every file.
func (s *soak) stamp(store *soakStore) {
	values := map[string]string{"/soak/stamp/sites": s.value()}
	for _, folder := range soakFolders {
		if folder != "sites" {
			values["/soak/"+folder+"/stamp"] = s.value()
		}
	}
	s.put(store, values)
}

// change writes or deletes up to size keys of one store, in one transaction.
func (s *soak) change(size int) {
	store, values := s.stores[s.rand.IntN(len(s.stores))], map[string]string{}
	for range size {
		values[s.key(soakFolders[s.rand.IntN(len(soakFolders))], s.rand.IntN(soakKeys))] = s.value()
	}
	switch n := s.rand.IntN(20); {
	case n == 0:
		s.dropSites(store)
	case n < 5:
		s.delete(store, slices.Sorted(maps.Keys(values)))
	default:
		s.put(store, values)
	}
}

// dropSites removes the oldest site, and more until soakSites are left.
func (s *soak) dropSites(store *soakStore) {
	sites := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(store.keys)) {
		if site := path.Dir(key); path.Dir(site) == "/soak/sites" {
			sites[site] = append(sites[site], key)
		}
	}
	names := slices.SortedFunc(maps.Keys(sites), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for i, name := range names {
		if i == 0 || i < len(names)-soakSites {
			s.delete(store, sites[name])
		}
	}
}

func (s *soak) put(store *soakStore, values map[string]string) {
	store.put(values)
	maps.Copy(store.keys, values)
	s.changes += len(values)
}

// delete counts only the keys that were there.
func (s *soak) delete(store *soakStore, keys []string) {
	store.delete(keys...)
	s.changes += len(store.keys)
	for _, key := range keys {
		delete(store.keys, key)
	}
	s.changes -= len(store.keys)
}

package resource

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keycache"
	"github.com/confd/confd/memkv"
)

const (
	// cacheGap spaces the writes of the cache, and cacheRetry those that fail.
	cacheGap   = time.Second
	cacheRetry = 30 * time.Second
)

// cache keeps on disk the keys that each resource last applied. Keys that a resource
// failed on never get there, so a start from it gives the last good files. Nil keeps nothing.
type cache struct {
	env    *env
	file   keycache.File
	dirty  chan struct{}
	closed chan struct{}
	writer sync.WaitGroup

	mu      sync.Mutex
	entries map[string]keycache.Entry // by resource and source
	// unsaved says that entries differ from the file, if only in their times.
	unsaved bool
	// files has the sums of each resource's dests, until put saves them with their keys.
	files map[string]memkv.Snapshot

	saving sync.Mutex
}

func openCache(e *env) *cache {
	e.ledger.cacheFault(nil)
	if e.CacheDir == "" {
		return nil
	}
	confdir, _ := filepath.Abs(e.Confdir)
	c := &cache{env: e, file: keycache.In(e.CacheDir, e.CacheID, confdir), dirty: make(chan struct{}, 1), closed: make(chan struct{})}
	c.files = map[string]memkv.Snapshot{}
	var err error
	if c.entries, err = c.file.Load(); err != nil {
		e.Log.Warn(fmt.Sprintf("Ignoring the cache: %v", err))
	}
	for name, entry := range c.entries {
		resource, _, _ := strings.Cut(name, "\x00")
		c.files[resource] = entry.Files
	}
	if !e.Noop {
		c.writer.Go(c.write)
	}
	return c
}

// place returns the name and the scope of the entry for one layer of s.
func (c *cache) place(s *spec, src backends.Source) (name, scope string) {
	keys := make([]string, len(s.scope.Keys))
	for i, key := range s.scope.Keys {
		keys[i] = path.Join("/", key)
	}
	slices.Sort(keys)
	store := sha256.Sum256([]byte(src.CacheID))
	return s.name + "\x00" + src.Name, fmt.Sprintf("%x %q %q %q", store[:12], src.Mount, cmp.Or(c.env.Prefix, s.scope.Prefix), slices.Compact(keys))
}

func (c *cache) find(s *spec, src backends.Source) (keycache.Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, scope := c.place(s, src)
	if entry := c.entries[name]; entry.Scope == scope && src.CacheID != "" {
		return entry, true
	}
	return keycache.Entry{}, false
}

// standIn puts cached keys in place of the layers whose store cannot be reached, if that completes
// the reading, which then has no version. The other layers stay live.
func (c *cache) standIn(s *spec, r backends.Reading) (_ backends.Reading, used bool) {
	if c == nil {
		return r, false
	}
	layers, ages := slices.Clone(r.Layers), map[int]time.Time{}
	for i, l := range layers {
		if l.Loaded {
			continue
		}
		if entry, ok := c.find(s, l.Source); ok && l.Unreachable() {
			layers[i].Keys, layers[i].Secrets, ages[i] = entry.Keys, secretsOf(entry, l.Source), entry.AsOf
		} else if !l.Spared {
			return r, false
		}
	}
	if len(ages) == 0 {
		return r, false
	}
	for i, asOf := range ages {
		if l := layers[i]; c.env.ledger.usedCache(l.Source, asOf) {
			c.env.Log.Warn(fmt.Sprintf("Using stale keys from the cache, as of %s: %v", asOf.Local().Format(time.RFC3339), l.Err))
		}
	}
	r.Keys, r.Layers, r.Loaded, r.Version = backends.Merge(layers), layers, true, 0
	return r, true
}

func secretsOf(entry keycache.Entry, src backends.Source) memkv.Snapshot {
	switch {
	case src.Secrecy == backends.AllSecret, src.Secrecy == backends.SomeSecret && entry.Unmarked:
		return entry.Keys
	case src.Secrecy == backends.NoneSecret:
		return memkv.Snapshot{}
	}
	return entry.Secrets
}

// history returns where src stood when it last gave s some keys, or zero if it gave none.
func (c *cache) history(s *spec, src backends.Source) backends.History {
	if c == nil {
		return backends.History{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	name, scope := c.place(s, src)
	entry := c.entries[name]
	switch entry.History.Exact = entry.History.Exact && entry.Scope == scope; {
	case entry.Keys.Len() == 0:
		return backends.History{}
	case entry.Unmarked:
		return lostHistory
	}
	return entry.History
}

// lose notes that src has lost the keys of s, so that they are missed after a restart too.
func (c *cache) lose(s *spec, src backends.Source) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	name, _ := c.place(s, src)
	if entry, ok := c.entries[name]; ok && entry.History != lostHistory {
		entry.History = lostHistory
		c.entries[name], c.unsaved = entry, true
		c.saveSoon()
	}
}

func (c *cache) saveSoon() {
	select {
	case c.dirty <- struct{}{}:
	default:
	}
}

// put notes that s has applied r. The subtrees, which are of children that have failed, stay as they were.
func (c *cache) put(s *spec, r backends.Reading, subtrees ...string) {
	for _, l := range r.Layers {
		if c == nil || l.Source.CacheID == "" {
			continue
		}
		last, known := c.find(s, l.Source)
		name, scope := c.place(s, l.Source)
		next := last
		if l.Loaded {
			// A repair during an outage says nothing new about the keys.
			next = keycache.Entry{
				Scope: scope, AsOf: cmp.Or(c.env.ledger.failingSince(l.Source), time.Now()), History: l.History,
				Keys: keepSubtrees(l.Keys, last.Keys, subtrees), Secrets: keepSubtrees(l.Secrets, last.Secrets, subtrees),
			}
		} else if !known {
			continue
		}
		c.mu.Lock()
		next.Files = c.files[s.name]
		c.entries[name], c.unsaved = next, true
		c.mu.Unlock()
		if !known || next.Keys != last.Keys || next.Files != last.Files || !next.History.Follows(last.History) {
			c.saveSoon()
		}
	}
}

// keepSubtrees returns keys, with those subtrees as they are in old.
func keepSubtrees(keys, old memkv.Snapshot, subtrees []string) memkv.Snapshot {
	var changes []memkv.Change
	for _, key := range subtrees {
		for name := range subtree(keys, key) {
			changes = append(changes, memkv.Change{Key: name, Deleted: true})
		}
		for name := range subtree(old, key) {
			changes = append(changes, old.At(name))
		}
	}
	return keys.Apply(changes...)
}

// keep forgets all but these resources.
func (c *cache) keep(specs []*spec) {
	if c == nil || len(specs) == 0 {
		return
	}
	names := map[string]bool{}
	for _, s := range specs {
		names[s.name] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.files, func(resource string, _ memkv.Snapshot) bool { return !names[resource] })
	maps.DeleteFunc(c.entries, func(name string, _ keycache.Entry) bool {
		resource, _, _ := strings.Cut(name, "\x00")
		return !names[resource]
	})
}

// write saves a change at once, and those that follow it at a pace.
func (c *cache) write() {
	var retry <-chan time.Time
	var failure error
	for open := true; open; {
		select {
		case <-c.dirty:
		case <-retry:
		case <-c.closed:
			open = false
		}
		began := time.Now()
		err := c.save()
		if retry = nil; err != nil {
			retry = time.After(cacheRetry)
			if failure == nil {
				c.env.Log.Error(fmt.Sprintf("Going on without a current cache: %v", err))
			}
		}
		failure = err
		c.env.ledger.cacheFault(err)
		select {
		case <-time.After(max(cacheGap, 10*time.Since(began))):
		case <-c.closed:
		}
	}
}

func (c *cache) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.mu.Lock()
	entries, unsaved := maps.Clone(c.entries), c.unsaved
	c.unsaved = false
	c.mu.Unlock()
	if !unsaved {
		return nil
	}
	err := c.file.Save(entries)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = c.unsaved || err != nil
	return err
}

// close saves what is left.
func (c *cache) close() {
	if c != nil {
		close(c.closed)
		c.writer.Wait()
	}
}

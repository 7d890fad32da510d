package input

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/keycache"
	"github.com/confd/confd/resource/internal/spec"
)

const (
	// cacheGap spaces the writes of the cache, and cacheRetry those that fail.
	cacheGap   = time.Second
	cacheRetry = 30 * time.Second
)

// Cache keeps on disk the keys that each resource last applied. Keys that a resource
// failed on never get there, so a start from it gives the last good files.
type Cache struct {
	feed  *backends.Feed
	dirty chan struct{}
	// stop ends the writer, which saves what is left.
	stop   func()
	saving sync.Mutex

	mu   sync.Mutex
	opts CacheOptions
	// entries are by resource and source. They are nil while there is no cache.
	entries map[string]keycache.Entry
	// unsaved says that entries differ from the file, if only in their times.
	unsaved bool
	// files has the sums of each resource's dests, until Put saves them with their keys.
	files map[string]memkv.Snapshot
	// used has the age of the oldest keys that it has supplied, by the ID of their source.
	used map[string]time.Time
	err  error
}

// CacheOptions say where a cache is. An empty Dir means that there is none.
type CacheOptions struct {
	Dir, ID, Confdir string
	ReadOnly         bool
	Log              *slog.Logger
}

func (o CacheOptions) file() keycache.File {
	confdir, _ := filepath.Abs(o.Confdir)
	return keycache.In(o.Dir, o.ID, confdir)
}

func newCache(feed *backends.Feed) *Cache {
	return &Cache{feed: feed, dirty: make(chan struct{}, 1), stop: func() {}, used: map[string]time.Time{}}
}

// Open moves to the cache of opts. It must not be called at the same time as Close.
func (c *Cache) Open(opts CacheOptions) {
	c.Close()
	c.saving.Lock()
	defer c.saving.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opts, c.entries, c.files, c.unsaved, c.err = opts, nil, map[string]memkv.Snapshot{}, false, nil; opts.Dir == "" {
		return
	}
	var err error
	if c.entries, err = opts.file().Load(); err != nil {
		opts.Log.Warn(fmt.Sprintf("Ignoring the cache: %v", err))
	}
	for name, entry := range c.entries {
		resource, _, _ := strings.Cut(name, "\x00")
		c.files[resource] = entry.Files
	}
	if !opts.ReadOnly {
		closed := make(chan struct{})
		var writer sync.WaitGroup
		writer.Go(func() { c.write(closed, opts.Log) })
		c.stop = sync.OnceFunc(func() {
			close(closed)
			writer.Wait()
		})
	}
}

// Close saves what is left.
func (c *Cache) Close() { c.stop() }

// Err returns why the cache cannot be written, or nil.
func (c *Cache) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// On reports whether there is a cache.
func (c *Cache) On() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries != nil
}

// place returns the name and the scope of the entry for one layer of s.
func (c *Cache) place(s *spec.Resource, src backends.Source) (name, scope string) {
	keys := make([]string, len(s.Scope.Keys))
	for i, key := range s.Scope.Keys {
		keys[i] = path.Join("/", key)
	}
	slices.Sort(keys)
	store := sha256.Sum256([]byte(src.CacheID))
	return s.Name + "\x00" + src.Name, fmt.Sprintf("%x %q %q %q", store[:12], src.Mount, s.Scope.Prefix, slices.Compact(keys))
}

func (c *Cache) find(s *spec.Resource, src backends.Source) (keycache.Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, scope := c.place(s, src)
	if entry := c.entries[name]; entry.Scope == scope && src.CacheID != "" && !withheld(src, entry.Secrets) {
		return entry, true
	}
	return keycache.Entry{}, false
}

// withheld reports whether keys with those secrets stay out of the cache. The other keys alone would render as if the secrets were gone.
func withheld(src backends.Source, secrets memkv.Snapshot) bool {
	return src.UncachedSecrets && secrets.Len() > 0
}

// forget drops an entry whose keys are out of date, and cannot be replaced.
func (c *Cache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.entries[name]; ok {
		delete(c.entries, name)
		c.unsaved = true
		c.saveSoon()
	}
}

// StandIn puts cached keys in place of the layers whose store cannot be reached, if that completes
// the reading, which then has no version. The other layers stay live.
func (c *Cache) StandIn(s *spec.Resource, r backends.Reading) (_ backends.Reading, used bool) {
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
		c.use(layers[i], asOf)
	}
	r.Keys, r.Layers, r.Loaded, r.Version = backends.Merge(layers), layers, true, 0
	return r, true
}

func (c *Cache) use(l backends.Layer, asOf time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest, known := c.used[l.Source.ID]
	if !known {
		c.opts.Log.Warn(fmt.Sprintf("Using stale keys from the cache, as of %s: %v", asOf.Local().Format(time.RFC3339), l.Err))
	}
	if !known || asOf.Before(oldest) {
		c.used[l.Source.ID] = asOf
	}
}

// asOf returns when the keys of src were last known to be current.
func (c *Cache) asOf(src backends.Source) time.Time {
	for _, h := range c.feed.Health() {
		if h.Source.ID == src.ID && !h.Since.IsZero() {
			return h.Since
		}
	}
	return time.Now()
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
func (c *Cache) history(s *spec.Resource, src backends.Source) backends.History {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, scope := c.place(s, src)
	entry := c.entries[name]
	switch entry.History.Exact = entry.History.Exact && entry.Scope == scope; {
	case !hasKeys(s, entry.Keys):
		return backends.History{}
	case entry.Unmarked:
		return lostHistory
	}
	return entry.History
}

// lose notes that src has lost the keys of s, so that they are missed after a restart too.
func (c *Cache) lose(s *spec.Resource, src backends.Source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, _ := c.place(s, src)
	if entry, ok := c.entries[name]; ok && entry.History != lostHistory {
		entry.History = lostHistory
		c.entries[name], c.unsaved = entry, true
		c.saveSoon()
	}
}

func (c *Cache) saveSoon() {
	select {
	case c.dirty <- struct{}{}:
	default:
	}
}

// Put notes that s has applied r. The subtrees, which are of children that have failed, stay as they were.
func (c *Cache) Put(s *spec.Resource, r backends.Reading, subtrees ...string) {
	for _, l := range r.Layers {
		if !c.On() || l.Source.CacheID == "" {
			continue
		}
		last, known := c.find(s, l.Source)
		name, scope := c.place(s, l.Source)
		if withheld(l.Source, l.Secrets) {
			c.forget(name)
			continue
		}
		next := last
		if l.Loaded {
			// A repair during an outage says nothing new about the keys.
			next = keycache.Entry{
				Scope: scope, AsOf: c.asOf(l.Source), History: l.History,
				Keys: keepSubtrees(l.Keys, last.Keys, subtrees), Secrets: keepSubtrees(l.Secrets, last.Secrets, subtrees),
			}
		} else if !known {
			continue
		}
		c.mu.Lock()
		next.Files = c.files[s.Name]
		if c.entries != nil {
			c.entries[name], c.unsaved = next, true
		}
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
		for name := range spec.Subtree(keys, key) {
			changes = append(changes, memkv.Change{Key: name, Deleted: true})
		}
		for name := range spec.Subtree(old, key) {
			changes = append(changes, old.At(name))
		}
	}
	return keys.Apply(changes...)
}

// Keep forgets all but these resources.
func (c *Cache) Keep(specs []*spec.Resource) {
	if len(specs) == 0 {
		return
	}
	names := map[string]bool{}
	for _, s := range specs {
		names[s.Name] = true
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
func (c *Cache) write(closed <-chan struct{}, log *slog.Logger) {
	var retry <-chan time.Time
	var failure error
	for open := true; open; {
		select {
		case <-c.dirty:
		case <-retry:
		case <-closed:
			open = false
		}
		began := time.Now()
		err := c.save()
		if retry = nil; err != nil {
			retry = time.After(cacheRetry)
			if failure == nil {
				log.Error(fmt.Sprintf("Continuing without an up-to-date cache: %v", err))
			}
		}
		c.mu.Lock()
		failure, c.err = err, err
		c.mu.Unlock()
		select {
		case <-time.After(max(cacheGap, 10*time.Since(began))):
		case <-closed:
		}
	}
}

func (c *Cache) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.mu.Lock()
	file, entries, unsaved := c.opts.file(), maps.Clone(c.entries), c.unsaved
	c.unsaved = false
	c.mu.Unlock()
	if !unsaved {
		return nil
	}
	err := file.Save(entries)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = c.unsaved || err != nil
	return err
}

// Package input decides which keys a resource gets: the store's, the cache's, or none.
package input

import (
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// Input stands between the feed and the resources. It is safe for concurrent use.
type Input struct {
	Cache   *Cache
	Secrets *Secrets
	feed    *backends.Feed
	wipes   wipes
}

// New returns the input from feed, whose cache keeps nothing until it is opened. Kept has the holds across a restart.
func New(feed *backends.Feed, kept *state.Folder) *Input {
	return &Input{Cache: newCache(feed), Secrets: newSecrets(), feed: feed, wipes: wipes{kept: kept}}
}

// Receive returns a reading of s, held if its store has lost the keys.
func (in *Input) Receive(s *spec.Resource, r backends.Reading) backends.Reading {
	if !r.Loaded {
		return r
	}
	return in.wipes.check(s, r, in.Cache)
}

// Give notes the reading that s is about to render.
func (in *Input) Give(s *spec.Resource, r backends.Reading) {
	if r.Loaded {
		in.Secrets.read(s.Name, s.Scope.Prefix, r)
	}
}

// Stores returns how each store stands.
func (in *Input) Stores() (stores []status.Store) {
	health := in.feed.Health()
	in.Cache.mu.Lock()
	defer in.Cache.mu.Unlock()
	for _, h := range health {
		s := status.Store{Name: h.Source.Name, Connected: h.Read && h.Err == nil}
		if s.Connected {
			delete(in.Cache.used, h.Source.ID)
		}
		if h.Err != nil {
			s.Error = h.Err.Error()
		}
		if s.StaleSince, s.Cached = in.Cache.used[h.Source.ID]; !s.Cached && h.Read {
			s.StaleSince = h.Since
		}
		// While settings change over, the new store of a name follows the old.
		stores = append(slices.DeleteFunc(stores, func(old status.Store) bool { return old.Name == s.Name }), s)
	}
	return stores
}

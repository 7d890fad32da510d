package backends

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Scope is the keys that a resource asks for: each of Keys under Prefix, seen with Prefix removed.
type Scope struct {
	Prefix string
	Keys   []string
	// Sources are its layers, of which the later wins, key by key. None means the feed's own backend.
	Sources []Source
	// AllowEmpty takes [ErrUnknownGroup] for a group with no members.
	AllowEmpty bool
}

// Source is a store as one layer of a scope.
type Source struct {
	Name string
	// ID is equal for sources that can share a backend. It must not be empty, and is never shown.
	ID string
	// Identity, if set, is the same for as long as it is the same store, whatever the credentials.
	Identity string
	// Open makes that backend, which the feed closes once nobody reads it. An error is an outage.
	Open func(context.Context) (Backend, error)
	// Mount is the path under which its keys are seen.
	Mount string
	// Optional has it count as empty for as long as it has never answered.
	Optional bool
	// Poll, if positive, replaces the interval of a feed that watches when the backend cannot.
	Poll time.Duration
	// CacheID names its data for a cache on disk. Without one it is never put there.
	CacheID string
	// UncachedSecrets keeps it out of the cache, all the same, for each scope that it gives a secret.
	UncachedSecrets bool
	Secrecy         Secrecy
	// Live has the folders of the store that a rollout never holds back.
	Live []string
	// ReadOnly says that its backend is known to be no [Swapper].
	ReadOnly bool
	// Issues says that its backend is an [Issuer].
	Issues bool
}

// usable returns src, unless it has no ID and would read some other store unnoticed.
func (src Source) usable() Source {
	if src.ID == "" {
		src.ID, src.Open = "\x00none", func(context.Context) (Backend, error) { return nil, errors.New("its Source has no ID") }
	}
	return src
}

// IsLive reports whether key, which includes the mount, is within one of Live.
func (src Source) IsLive(key string) bool {
	return slices.ContainsFunc(src.Live, func(folder string) bool { return keypath.Within(key, src.mount()+folder) })
}

// mount returns Mount cleaned, and empty for the root.
func (src Source) mount() string { return strings.TrimSuffix(path.Join("/", src.Mount), "/") }

// share is what a scope asks of one source.
type share struct {
	// strip keeps a trailing slash, because the original confd removes the prefix as text.
	strip, mount string
	prefixes     []string // in the store's own terms, sorted and distinct
	// hidden has the folders among those that it does not show.
	hidden []string
	// layered says that the scope has other sources.
	layered, allowEmpty bool
}

func (s Scope) share(src Source, hidden []string) share {
	sh := share{strip: "/" + strings.TrimPrefix(s.Prefix, "/"), mount: src.mount(), layered: len(s.Sources) > 1, allowEmpty: s.AllowEmpty}
	for _, key := range s.Keys {
		asked := path.Join(sh.strip, key)
		if inside, ok := strings.CutPrefix(asked, sh.mount+"/"); ok {
			sh.prefixes = append(sh.prefixes, "/"+inside)
		} else if keypath.Within(sh.mount, asked) {
			sh.prefixes = append(sh.prefixes, "/")
		}
	}
	slices.Sort(sh.prefixes)
	sh.prefixes = slices.Compact(sh.prefixes)
	for _, folder := range hidden {
		if sh.touches(folder) {
			sh.hidden = append(sh.hidden, folder)
		}
	}
	return sh
}

// touches reports whether sh may fetch keys of folder. It compares text, since that is how some stores take a prefix.
func (sh share) touches(folder string) bool {
	return slices.ContainsFunc(sh.prefixes, func(prefix string) bool {
		return strings.HasPrefix(folder, strings.TrimSuffix(prefix, "*")) || keypath.Within(prefix, folder)
	})
}

// id is equal for shares that show the same keys of a store.
func (sh share) id() string {
	return joinID(sh.strip, sh.mount, joinID(sh.prefixes...), joinID(sh.hidden...), strconv.FormatBool(sh.layered), strconv.FormatBool(sh.allowEmpty))
}

// joinID returns a text that no other parts give.
func joinID(parts ...string) string {
	id := make([]byte, 0, 256)
	for _, part := range parts {
		id = append(append(strconv.AppendInt(id, int64(len(part)), 10), ':'), part...)
	}
	return string(id)
}

// window returns the names that sh shows in b's store.
func (sh share) window(b Backend) memkv.Window {
	w := memkv.Window{Strip: sh.strip}
	spans, key := subtree, func(name string) string { return name }
	if layout, ok := b.(Layout); ok {
		spans, key, w.Key = layout.Spans, layout.Key, layout.Key
	}
	if len(sh.hidden) > 0 {
		w.Hides = func(name string) bool {
			return slices.ContainsFunc(sh.hidden, func(folder string) bool { return keypath.Within(path.Join("/", key(name)), folder) })
		}
	}
	if sh.mount != "" {
		// Cleaned first, so that no name climbs out of the mount.
		w.Key = func(name string) string { return sh.mount + path.Join("/", key(name)) }
	}
	for _, prefix := range sh.prefixes {
		w.Spans = append(w.Spans, spans(prefix)...)
	}
	return w
}

// subtree is the default layout.
func subtree(prefix string) []memkv.Span {
	return []memkv.Span{{Text: prefix, Exact: true}, {Text: keypath.Folder(prefix)}}
}

package backends

import (
	"context"
	"slices"

	"github.com/confd/confd/internal/keypath"
)

// Omitter is a [Watcher] that can save the traffic of folders which are busy, and which nobody is shown.
// Its methods are Read and Watch, except that the keys below those folders may be missing or out of date.
// The folders are clean, absolute paths, and no prefix is within one.
type Omitter interface {
	ReadWithout(ctx context.Context, prefixes, folders []string) (State, error)
	WatchWithout(ctx context.Context, prefixes, folders []string, sink Sink) error
}

// omitted returns the hidden folders that all of the shares can do without.
func (f *Feed) omitted(shares []share) []string {
	return slices.DeleteFunc(slices.Clone(*f.hidden.Load()), func(folder string) bool {
		return slices.ContainsFunc(shares, func(sh share) bool {
			// A share that is older than the last call of Hide may still show it.
			return sh.touches(folder) && !slices.Contains(sh.hidden, folder) ||
				slices.ContainsFunc(sh.prefixes, func(prefix string) bool { return keypath.Within(prefix, folder) })
		})
	})
}

func readWithout(ctx context.Context, b Backend, prefixes, folders []string) (State, error) {
	if o, ok := b.(Omitter); ok {
		return o.ReadWithout(ctx, prefixes, folders)
	}
	return b.Read(ctx, prefixes)
}

func watchWithout(ctx context.Context, w Watcher, prefixes, folders []string, sink Sink) error {
	if o, ok := w.(Omitter); ok {
		return o.WatchWithout(ctx, prefixes, folders, sink)
	}
	return w.Watch(ctx, prefixes, sink)
}

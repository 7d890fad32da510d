// Package dir is the backend in which each file is a key, and its content the value.
package dir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/internal/keypath"
)

// patience is how long a read waits for writers before it fails.
const patience = 9 * time.Second

// Config says which folders to read.
type Config struct {
	// Paths are read recursively, and later ones win. None means systemd's $CREDENTIALS_DIRECTORY.
	Paths []string
	// Log receives warnings. Nil discards them.
	Log *slog.Logger
}

type backend struct {
	paths []string
	log   *slog.Logger

	mu      sync.Mutex
	listing dirwatch.Listing // of the last read
	filled  map[place]bool   // the files read so far, and whether each has had content
	told    map[string]bool  // past warnings
}

// New returns a backend of the folders, which need not exist yet. It is also a
// [backends.Watcher] and a [backends.Local].
func New(c Config) (backends.Backend, error) {
	paths := slices.Clone(c.Paths)
	if len(paths) == 0 {
		paths = []string{os.Getenv("CREDENTIALS_DIRECTORY")}
	}
	if slices.Contains(paths, "") {
		return nil, errors.New("the dir backend has no directory to read; set -dir, or give the systemd unit a LoadCredential")
	}
	return &backend{paths: paths, log: cmp.Or(c.Log, slog.New(slog.DiscardHandler)), filled: map[place]bool{}, told: map[string]bool{}}, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	w := b.newWatcher(prefixes)
	defer w.Close()
	return b.load(ctx, w, prefixes)
}

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	w := b.newWatcher(prefixes)
	defer w.Close()
	var sent *backends.State
	return w.Follow(ctx, patience, func() error {
		state, err := b.load(ctx, w, prefixes)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			sent = nil
			sink.Fail(err)
		case sent == nil || !same(state, *sent):
			sent = &backends.State{Pairs: slices.Clone(state.Pairs), Failed: maps.Clone(state.Failed), Blank: state.Blank, History: state.History}
			sink.Replace(state)
		}
		if err == nil && len(state.Failed) > 0 {
			return fmt.Errorf("%d prefixes have failed", len(state.Failed)) // so that they are tried again
		}
		return err
	})
}

func same(a, b backends.State) bool {
	return slices.Equal(a.Pairs, b.Pairs) && slices.Equal(a.Blank, b.Blank) && a.History == b.History &&
		maps.EqualFunc(a.Failed, b.Failed, func(x, y error) bool { return x.Error() == y.Error() })
}

// tree leaves out what nobody asks for, which can then neither fail a read nor delay it.
func (b *backend) tree(prefixes []string) dirwatch.Tree {
	return dirwatch.Tree{
		Paths: b.paths, Match: func(string) bool { return true },
		Wants: func(key string) bool { return wanted(key, prefixes) },
	}
}

func wanted(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return overlap(key, prefix) })
}

func overlap(key, prefix string) bool {
	return keypath.Within(key, prefix) || keypath.Within(prefix, key)
}

func (b *backend) newWatcher(prefixes []string) *dirwatch.Watcher {
	b.mu.Lock()
	defer b.mu.Unlock()
	return dirwatch.New(b.tree(prefixes), b.listing, b.log)
}

func (b *backend) Reads(path string) bool { return b.tree([]string{"/"}).Covers(path) }

func (*backend) Close() error { return nil }

// warn logs each message once. The caller holds mu.
func (b *backend) warn(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !b.told[message] {
		b.told[message] = true
		b.log.Warn(message)
	}
}

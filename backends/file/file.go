// Package file is the backend that reads YAML, JSON, TOML and .env files.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/memkv"
)

// Config says which files to read.
type Config struct {
	// Paths are files, and folders that are read recursively. Later files win.
	Paths []string
	// Filter picks files within folders by base name, as [filepath.Match] does. Empty means all.
	Filter string
	// Verbatim keeps words such as NO and on, which YAML 1.1 reads as booleans, as they were typed. A null is still no key.
	Verbatim bool
	// Log receives warnings. Nil discards them.
	Log *slog.Logger
}

type backend struct {
	tree     dirwatch.Tree
	log      *slog.Logger
	verbatim bool
	// distrust is how long a file that is left with only comments, or a folder with no file, must stay so.
	distrust time.Duration
	// patience is how long a read waits for writers before it fails.
	patience time.Duration

	mu        sync.Mutex
	listing   dirwatch.Listing     // of the last good read
	documents map[string]*document // likewise, by path
	streams   map[string]*stream
	told      map[string]bool // the subjects of past warnings
}

// New returns a backend of the files, which need not exist yet. It is also a
// [backends.Watcher], a [backends.Layout] and a [backends.Local].
func New(c Config) (backends.Backend, error) {
	if slices.Contains(c.Paths, "") {
		return nil, errors.New("-file is empty; give it a file or a directory")
	}
	filter := cmp.Or(c.Filter, "*")
	// The filter does not apply to files that are named outright.
	if _, err := filepath.Match(filter, ""); err != nil && slices.ContainsFunc(c.Paths, mayBeFolder) {
		return nil, fmt.Errorf("-filter %q is not a pattern; write one such as '*.yaml'", filter)
	}
	match := func(name string) bool {
		ok, _ := filepath.Match(filter, name)
		return ok && (name == filter || !isDotenvSample(name))
	}
	return &backend{
		tree:     dirwatch.Tree{Paths: slices.Clone(c.Paths), Match: match},
		log:      cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		verbatim: c.Verbatim,
		distrust: 5 * time.Second, patience: 9 * time.Second,
		streams: map[string]*stream{}, told: map[string]bool{},
	}, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	w := b.newWatcher()
	defer w.Close()
	documents, err := b.load(ctx, w)
	if err != nil {
		return backends.State{}, err
	}
	return b.merge(documents, prefixes), nil
}

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	w := b.newWatcher()
	defer w.Close()
	var sent []*document
	current := false
	return w.Follow(ctx, b.patience, func() error {
		documents, err := b.load(ctx, w)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			current = false
			sink.Fail(err)
		case !current || !slices.Equal(documents, sent):
			current, sent = true, documents
			sink.Replace(b.merge(documents, prefixes))
		}
		return err
	})
}

func (b *backend) newWatcher() *dirwatch.Watcher {
	b.mu.Lock()
	defer b.mu.Unlock()
	return dirwatch.New(b.tree, b.listing, b.log)
}

// Spans fetches by raw text, as the original confd does: "/app" also fetches "/apple".
func (*backend) Spans(prefix string) []memkv.Span { return []memkv.Span{{Text: prefix, Markers: true}} }

func (*backend) Key(name string) string { return name }

func (b *backend) Reads(path string) bool { return b.tree.Covers(path) }

func (b *backend) Close() error {
	for _, s := range b.streams {
		s.close()
	}
	return nil
}

// Package cloudinit is the backend that reads cloud-init's instance data.
package cloudinit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/file"
	"github.com/confd/confd/memkv"
)

const (
	publicFile    = "/run/cloud-init/instance-data.json"
	sensitiveFile = "/run/cloud-init/instance-data-sensitive.json"
)

// Config says which file to read.
type Config struct {
	// Path is /run/cloud-init/instance-data.json if empty.
	Path string
	// Log receives warnings. Nil discards them.
	Log *slog.Logger
}

// source is the file backend, which parses the file and follows its rewrites.
type source interface {
	backends.Backend
	backends.Watcher
	backends.Local
}

type backend struct {
	source
	path string
	log  *slog.Logger
	hint sync.Once
}

// New returns a backend of the file, which need not exist yet. It is also a
// [backends.Watcher] and a [backends.Local].
func New(c Config) (backends.Backend, error) {
	b := &backend{path: cmp.Or(c.Path, publicFile), log: cmp.Or(c.Log, slog.New(slog.DiscardHandler))}
	if c.Path != "" {
		if info, err := os.Stat(c.Path); err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a directory; give -file one file, such as %s", c.Path, publicFile)
		}
	}
	files, err := file.New(file.Config{Paths: []string{b.path}, Verbatim: true, Log: b.log})
	if err != nil {
		return nil, err
	}
	b.source = files.(source)
	return b, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	raw, err := b.source.Read(ctx, prefixes)
	if err != nil {
		return backends.State{}, b.explain(err)
	}
	return b.interpret(raw.Pairs, prefixes)
}

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.source.Watch(ctx, prefixes, relay{b, prefixes, sink})
}

// relay interprets each version of the file on its way to the sink.
type relay struct {
	backend  *backend
	prefixes []string
	sink     backends.Sink
}

func (r relay) Replace(raw backends.State) {
	if state, err := r.backend.interpret(raw.Pairs, r.prefixes); err != nil {
		r.sink.Fail(err)
	} else {
		r.sink.Replace(state)
	}
}

// Apply refuses changes, since a value's meaning depends on the rest of the file.
// The file backend sends only whole states.
func (r relay) Apply([]memkv.Change) {
	r.sink.Fail(fmt.Errorf("%s: got a partial update instead of the whole file; report this as a bug in confd", r.backend.path))
}

func (r relay) Fail(err error) { r.sink.Fail(r.backend.explain(err)) }

// explain replaces advice that suits only the files that people write.
func (b *backend) explain(err error) error {
	for _, cause := range []error{fs.ErrNotExist, file.ErrEmpty} {
		if errors.Is(err, cause) {
			return fmt.Errorf("%s: %w, so cloud-init is not ready; wait for it with -wait, or check \"cloud-init status\" and -file", b.path, cause)
		}
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%s: %w; run confd as root, or give -file %s", b.path, fs.ErrPermission, publicFile)
	}
	return err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/plugin"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/shell"
)

// watchPoll is how often -watch reads a store that cannot be watched, unless -interval says.
const watchPoll = 30 * time.Second

// passing is a failure to open a store that is an outage, not a fault in the settings.
type passing struct{ error }

// sources returns the layers. With an error, those at fault cannot be opened.
func (a *app) sources(s settings.Settings) (all []backends.Source, err error) {
	for _, layer := range s.Sources {
		src, fault := a.source(s, layer)
		all, err = append(all, src), cmp.Or(err, fault)
		if s.CacheDir != "" && layer.Kind().Secret && !s.CacheSecrets {
			a.log.Warn(fmt.Sprintf("The %s backend may hold secrets, so it is not cached; set -cache-secrets to cache it", layer.Name))
		}
	}
	return all, err
}

func (a *app) source(s settings.Settings, layer settings.Source) (backends.Source, error) {
	open, path, err := findStore(layer.Backend, s.PluginDir)
	kind := layer.Kind()
	layer.Looking = kind.Issues && s.Looks()
	src := backends.Source{Name: layer.Name, ID: path + layer.Fingerprint(), Identity: layer.Identity(), Mount: layer.Mount, Optional: layer.Optional, Poll: watchPoll}
	if s.IntervalSet {
		src.Poll = s.Interval
	}
	src.ReadOnly, src.Issues, src.Live, src.UncachedSecrets = !kind.Swaps, kind.Issues, kind.Live, !s.CacheSecrets
	if src.Secrecy = kind.Secrecy; !kind.OfMachine && (s.CacheSecrets || !kind.Secret) {
		src.CacheID = layer.Identity()
	}
	src.Open = func(ctx context.Context) (backends.Backend, error) {
		if err != nil {
			return nil, err
		}
		store := layer.Store
		nodes, err := store.ResolveNodes(ctx, net.DefaultResolver)
		if store.Nodes = nodes; err != nil {
			return nil, passing{err}
		}
		if len(nodes) > 0 && kind.Place == settings.AWS {
			a.log.Warn("-node is ignored by the " + store.Backend + " backend; for another endpoint, set AWS_ENDPOINT_URL")
		}
		return open(ctx, store, a.log)
	}
	return src, err
}

// openSources returns the first fault in the settings of the sources.
func (a *app) openSources(ctx context.Context, feed *backends.Feed, sources []backends.Source) error {
	for _, src := range sources {
		err := feed.Open(ctx, src)
		if err == nil || errors.As(err, new(passing)) {
			continue
		}
		if len(sources) > 1 {
			err = fmt.Errorf("source %s: %w", src.Name, err)
		}
		return err
	}
	return nil
}

// findStore returns the built-in store of that name, or else the plugin and its path.
func findStore(name, pluginDir string) (opener, string, error) {
	if open, known := stores[name]; known {
		return open, "", nil
	}
	path, err := plugin.Find(name, pluginDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", unknownBackend(name)
	}
	return func(ctx context.Context, s settings.Store, log *slog.Logger) (backends.Backend, error) {
		b, err := plugin.New(ctx, plugin.Config{Path: path, Env: s.Environ(shell.Environ()), Log: log})
		if err != nil {
			return nil, passing{err}
		}
		return b, nil
	}, path, err
}

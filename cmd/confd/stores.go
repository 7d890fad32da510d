package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/dir"
	"github.com/confd/confd/backends/env"
	"github.com/confd/confd/backends/file"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/suggest"
)

// opener makes a backend from the settings, whose Nodes are resolved.
type opener func(context.Context, settings.Store, *slog.Logger) (backends.Backend, error)

// stores has the backends of this build. Those with a client library add
// themselves from a file of their own, which a build tag can leave out.
var stores = map[string]opener{
	"dir": func(_ context.Context, s settings.Store, log *slog.Logger) (backends.Backend, error) {
		return dir.New(dir.Config{Paths: s.Dirs, Log: log})
	},
	"env": func(context.Context, settings.Store, *slog.Logger) (backends.Backend, error) {
		return env.New(os.Environ()), nil
	},
	"file": func(_ context.Context, s settings.Store, log *slog.Logger) (backends.Backend, error) {
		return file.New(file.Config{Paths: s.Files, Filter: s.Filter, Verbatim: s.FileVerbatim, Log: log})
	},
}

func unknownBackend(name string) error {
	if kind := settings.KindOf(name); kind.BuiltIn() {
		return fmt.Errorf("this build leaves out the %s backend; use the full build, or build with -tags minimal,%s", name, kind.Tag())
	}
	switch name {
	case "etcdv2":
		return errors.New("etcd's v2 API is retired and not supported; move the keys to the v3 API and use -backend etcd")
	case "acm":
		return errors.New("acm is a backend of abtreece/confd that this confd does not have; put a plugin confd-backend-acm in -plugin-dir or on PATH")
	case "rancher":
		return errors.New("the metadata service of Rancher 1.x is retired and not supported; choose another -backend")
	}
	names := slices.Sorted(maps.Keys(stores))
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Errorf("there is no backend %q; did you mean -backend %s?", name, nearest)
	}
	return fmt.Errorf("there is no backend %q; set -backend to one of %s, or put the plugin confd-backend-%[1]s in -plugin-dir or on PATH", name, strings.Join(names, ", "))
}

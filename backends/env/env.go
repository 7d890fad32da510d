// Package env is the backend that reads environment variables: APP_DB_HOST is
// the key /app/db/host.
package env

import (
	"context"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

type backend struct {
	pairs []memkv.Pair
}

// New returns a backend of the variables in environ, which has the form of
// [os.Environ]. It is also a [backends.Layout].
func New(environ []string) backends.Backend {
	b := &backend{}
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			b.pairs = append(b.pairs, memkv.Pair{Key: name, Value: value})
		}
	}
	return b
}

// Read returns the variables under their own names. Keys would lose what decides
// who sees them: the prefix /app fetches APP_X but not app_x.
func (b *backend) Read(ctx context.Context, _ []string) (backends.State, error) {
	if err := ctx.Err(); err != nil {
		return backends.State{}, err
	}
	return backends.State{Pairs: slices.Clone(b.pairs)}, nil
}

func (*backend) Spans(prefix string) []memkv.Span {
	name := strings.ReplaceAll(strings.TrimPrefix(prefix, "/"), "/", "_")
	return []memkv.Span{{Text: strings.ToUpper(name)}}
}

func (*backend) Key(name string) string {
	return "/" + strings.ToLower(strings.ReplaceAll(name, "_", "/"))
}

func (*backend) Close() error { return nil }

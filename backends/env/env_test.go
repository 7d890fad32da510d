package env_test

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/env"
	"github.com/confd/confd/backends/internal/conformance"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// changing reads through a new backend each time, since an environment is fixed at start.
type changing struct {
	backends.Backend
	backends.Layout
	variables sync.Map
}

func (c *changing) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	var environ []string
	for key, value := range c.variables.Range {
		environ = append(environ, strings.ToUpper(strings.ReplaceAll(key.(string)[1:], "/", "_"))+"="+value.(string))
	}
	return env.New(environ).Read(ctx, prefixes)
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(*testing.T) conformance.Store {
		empty := env.New(nil)
		c := &changing{Backend: empty, Layout: empty.(backends.Layout)}
		return conformance.Store{
			Backend: c,
			Put: func(values map[string]string) {
				for key, value := range values {
					c.variables.Store(key, value)
				}
			},
			Delete: func(keys ...string) {
				for _, key := range keys {
					c.variables.Delete(key)
				}
			},
		}
	})
}

func TestEachScopeSeesItsOwnVariables(t *testing.T) {
	b := env.New([]string{"APP=0", "APPLE=1", "APP_MAX_CONN=a=b", "APP__X=3", "app_low=4", "EMPTY=", `=C:=C:\`, "JUNK"})
	scopes := []backends.Scope{
		{Keys: []string{"/app"}}, {Keys: []string{"/"}}, {Keys: []string{"/app/max_conn"}}, {Prefix: "/app", Keys: []string{"/max"}},
	}
	want := []map[string]string{
		{"/app": "0", "/apple": "1", "/app/max/conn": "a=b", "/app/x": "3"},
		{"/app": "0", "/apple": "1", "/app/max/conn": "a=b", "/app/x": "3", "/app/low": "4", "/empty": ""},
		{"/app/max/conn": "a=b"},
		{"/max/conn": "a=b"},
	}
	readings, err := backends.NewFeed(b, slog.New(slog.DiscardHandler)).Read(t.Context(), scopes)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range readings {
		if got := maps.Collect(r.Keys.Prefixed("")); !maps.Equal(got, want[i]) {
			t.Errorf("%+v: got %v, want %v", scopes[i], got, want[i])
		}
	}
}

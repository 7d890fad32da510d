package zookeeper

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, c Config) *backend {
	t.Helper()
	b, err := New(c)
	must(t, err)
	return b.(*backend)
}

func at(nodes ...string) Config { return Config{Nodes: nodes} }

func start(t *testing.T) *testserver.ZooKeeper {
	t.Helper()
	z := testserver.StartZooKeeper(t)
	z.PutAll(values{"/app/a": "1"})
	return z
}

type values = map[string]string

func scope(keys ...string) backends.Scope { return backends.Scope{Keys: keys} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write replaces a file in one step.
func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

func read(t *testing.T, b backends.Backend, prefixes ...string) []backends.Reading {
	t.Helper()
	var scopes []backends.Scope
	for _, prefix := range prefixes {
		scopes = append(scopes, scope(prefix))
	}
	readings, err := backends.NewFeed(b, slog.New(slog.DiscardHandler)).Read(t.Context(), scopes)
	must(t, err)
	return readings
}

func wantKeys(t *testing.T, r backends.Reading, want values) {
	t.Helper()
	if got := maps.Collect(r.Keys.Prefixed("")); r.Err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and error %v, want %q", got, r.Err, want)
	}
}

// wantError also checks that err shows nothing that the tests keep secret.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got error %v, want one with %q and no secret", err, part)
		}
	}
}

func readError(t *testing.T, b backends.Backend) error {
	_, err := b.Read(t.Context(), []string{"/app"})
	return err
}

// recorder is a sink that counts changes.
type recorder struct {
	loaded  chan struct{}
	changes atomic.Int64
}

func (r *recorder) Replace(backends.State) { close(r.loaded) }
func (r *recorder) Apply(c []memkv.Change) { r.changes.Add(int64(len(c))) }
func (*recorder) Fail(error)               {}

// wantWatchToEnd checks that fault ends a watch of /app with an error, and is never taken for a change.
func wantWatchToEnd(t *testing.T, b *backend, fault func(), parts ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
	defer cancel()
	r, ended := &recorder{loaded: make(chan struct{})}, make(chan error, 1)
	go func() { ended <- b.Watch(ctx, []string{"/app"}, r) }()
	select {
	case <-r.loaded:
	case err := <-ended:
		t.Fatal(err)
	}
	fault()
	wantError(t, <-ended, parts...)
	if n := r.changes.Load(); n > 0 {
		t.Errorf("the fault was taken for %d changes", n)
	}
}

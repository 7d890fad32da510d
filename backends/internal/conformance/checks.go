package conformance

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// These checks serve the tests that are particular to one store.

// Read reads each prefix as a scope of its own.
func Read(t *testing.T, b backends.Backend, prefixes ...string) []backends.Reading {
	t.Helper()
	var scopes []backends.Scope
	for _, prefix := range prefixes {
		scopes = append(scopes, scope(prefix))
	}
	feed := backends.NewFeed(b, slog.New(slog.DiscardHandler))
	showRecords(feed, scopes)
	readings, err := feed.Read(t.Context(), scopes)
	if err != nil {
		t.Fatal(err)
	}
	return readings
}

// WantKeys checks that r shows exactly want.
func WantKeys(t *testing.T, r backends.Reading, want values) {
	t.Helper()
	if got := maps.Collect(r.Keys.Prefixed("")); r.Err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and error %v, want %q", got, r.Err, want)
	}
}

// WantError checks that err has each part, and shows nothing that the tests keep secret.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got error %v, want one with %q and no secret", err, part)
		}
	}
}

// WantRefusal is WantError for an error that is marked as a refusal.
func WantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	WantError(t, err, parts...)
	if !errors.Is(err, backends.ErrRefused) {
		t.Errorf("got error %v, want a refusal", err)
	}
}

// ReadError returns the error of reading /app.
func ReadError(t *testing.T, b backends.Backend) error {
	_, err := b.Read(t.Context(), []string{"/app"})
	return err
}

// recorder is a sink that counts changes.
type recorder struct {
	loaded  chan struct{}
	once    sync.Once
	changes atomic.Int64
}

func (r *recorder) Replace(backends.State) { r.once.Do(func() { close(r.loaded) }) }
func (r *recorder) Apply(c []memkv.Change) { r.changes.Add(int64(len(c))) }
func (*recorder) Fail(error)               {}

// WantWatchToEnd checks that fault ends a watch of /app with an error, and is never taken for a change.
func WantWatchToEnd(t *testing.T, b backends.Watcher, fault func(), parts ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	r, ended := &recorder{loaded: make(chan struct{})}, make(chan error, 1)
	go func() { ended <- b.Watch(ctx, []string{"/app"}, r) }()
	select {
	case <-r.loaded:
	case err := <-ended:
		t.Fatal(err)
	}
	fault()
	WantError(t, <-ended, parts...)
	if n := r.changes.Load(); n > 0 {
		t.Errorf("the fault was taken for %d changes", n)
	}
}

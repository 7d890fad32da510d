package etcd

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	values  = map[string]string
	options = testserver.EtcdOptions
	// cases are tests that start their own servers, with the given options.
	cases = map[string]func(*testing.T, options)
)

// onEachVersion runs the cases side by side. They mostly wait, so t.Parallel's
// limit of one for each core would be too low.
func onEachVersion(t *testing.T, all cases) {
	var running sync.WaitGroup
	slots := make(chan struct{}, 6)
	for name, test := range all {
		for _, version := range testserver.EtcdVersions() {
			running.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				t.Run(name+" on "+version, func(t *testing.T) { test(t, options{Version: version}) })
			})
		}
	}
	running.Wait()
}

// open returns a backend that no load on the machine makes impatient, and that
// tries nodes in order. Tests of silence shorten that.
func open(t *testing.T, c Config) *backend {
	t.Helper()
	opened, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	b := opened.(*backend)
	b.window, b.silence, b.probe = 500*time.Millisecond, testserver.Patience/2, 100*time.Millisecond
	b.first = 0
	return b
}

func at(nodes ...string) Config { return Config{Nodes: nodes} }

const user, password = "confd", "s3cret-password"

func withLogin(c Config) Config {
	c.Username, c.Password = user, password
	return c
}

func followKeys(t *testing.T, b backends.Backend, keys ...string) *conformance.Follower {
	return conformance.Follow(t, b, backends.Scope{Keys: keys})
}

func valuesOf(state backends.State) values {
	v := values{}
	for _, p := range state.Pairs {
		v[p.Key] = p.Value
	}
	return v
}

// wantState checks that state holds want, each key once, and that just the given prefixes failed.
func wantState(t *testing.T, state backends.State, want values, failed ...string) {
	t.Helper()
	if got := valuesOf(state); !maps.Equal(got, want) || len(state.Pairs) != len(want) {
		t.Errorf("got %d pairs %.300s, want %d %.300s", len(state.Pairs), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
	if len(state.Failed) != len(failed) {
		t.Errorf("failed: %v, want %q", state.Failed, failed)
	}
	for _, prefix := range failed {
		conformance.WantRefusal(t, state.Failed[prefix], "permission denied", "--prefix "+strings.TrimSuffix(prefix, "/")+"/")
	}
}

func read(t *testing.T, b backends.Backend, prefixes ...string) backends.State {
	t.Helper()
	state, err := b.Read(t.Context(), prefixes)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the error shows a secret: %v", err)
	}
}

func wantReadError(t *testing.T, b *backend, words ...string) {
	t.Helper()
	_, err := b.Read(t.Context(), []string{"/app"})
	wantError(t, err, append(words, b.nodes[0].Addr)...)
}

// numbered returns n keys under prefix.
func numbered(prefix string, n int) values {
	v := values{}
	for i := range n {
		v[fmt.Sprintf("%s/%06d", prefix, i)] = fmt.Sprintf("10.0.%d.%d:8080", i/256, i%256)
	}
	return v
}

package redis

import (
	"log/slog"
	"maps"
	"slices"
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
	options = testserver.RedisOptions
	cases   = map[string]func(*testing.T)
)

// secret is every password and private value in these tests. No error may show it.
const secret = "s3cret"

// together runs the cases side by side. They mostly wait, so t.Parallel's limit would be too low.
func together(t *testing.T, all cases) {
	var running sync.WaitGroup
	for name, test := range all {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func start(t *testing.T, flags ...string) *testserver.Redis {
	t.Helper()
	return testserver.StartRedis(t, options{Flags: flags})
}

// open returns a backend that no load on the machine makes impatient.
func open(t *testing.T, c Config) *backend {
	t.Helper()
	opened, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	b := opened.(*backend)
	b.timings = timings{silence: testserver.Patience / 2, probe: 50 * time.Millisecond, poll: 50 * time.Millisecond}
	return b
}

func at(nodes ...string) Config { return Config{Nodes: nodes} }

// as makes an ACL user with these rules.
func as(r *testserver.Redis, rules string) Config {
	args := command{"ACL", "SETUSER", "confd", "reset", "on", ">" + secret}
	for rule := range strings.FieldsSeq(rules) {
		args = append(args, rule)
	}
	r.Do(args...)
	return Config{Nodes: []string{r.Addr}, Username: "confd", Password: secret}
}

// startAs starts a server with an ACL user that outlasts a restart.
func startAs(t *testing.T, rules string, flags ...string) (*testserver.Redis, Config) {
	r := start(t, slices.Concat(flags, []string{"--user", "confd", "on", ">" + secret}, strings.Fields(rules))...)
	return r, Config{Nodes: []string{r.Addr}, Username: "confd", Password: secret}
}

func scopes(keys []string) (all []backends.Scope) {
	for _, key := range keys {
		all = append(all, backends.Scope{Keys: []string{key}})
	}
	return all
}

// follow follows each key as a scope of its own.
func follow(t *testing.T, b *backend, keys ...string) *conformance.Follower {
	return conformance.Follow(t, b, scopes(keys)...)
}

func read(t *testing.T, b *backend, keys ...string) ([]backends.Reading, error) {
	return backends.NewFeed(b, slog.New(slog.DiscardHandler)).Read(t.Context(), scopes(keys))
}

func wantShown(t *testing.T, key string, r backends.Reading, want values) {
	t.Helper()
	if got := maps.Collect(r.Keys.Prefixed("")); !r.Loaded || !maps.Equal(got, want) {
		t.Errorf("%s shows %q (error %v), want %q", key, got, r.Err, want)
	}
}

func wantRead(t *testing.T, b *backend, key string, want values) {
	t.Helper()
	readings, err := read(t, b, key)
	if err != nil {
		t.Fatal(err)
	}
	wantShown(t, key, readings[0], want)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), secret) {
		t.Errorf("the error shows a secret: %v", err)
	}
}

func wantFailure(t *testing.T, b *backend, parts ...string) {
	t.Helper()
	_, err := read(t, b, "/app")
	wantError(t, err, append(parts, "redis at ")...)
}

func wantRefusal(t *testing.T, b *backend, parts ...string) {
	t.Helper()
	_, err := read(t, b, "/app")
	conformance.WantRefusal(t, err, append(parts, "redis at ")...)
}

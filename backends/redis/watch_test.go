package redis

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

// onEachWay runs the test with tracking and with notifications. Polling never comes to its aid.
func onEachWay(t *testing.T, test func(*testing.T, *testserver.Redis, *backend)) {
	way := func(rules string, flags ...string) func(*testing.T) {
		return func(t *testing.T) {
			r := start(t, flags...)
			b := open(t, as(r, rules))
			b.poll = time.Hour
			test(t, r, b)
		}
	}
	together(t, cases{"tracking": way("~* &* +@all"), "notifications": way(noTracking, "--notify-keyspace-events", "KA")})
}

func TestStringHashAndFolderTakeTurns(t *testing.T) {
	onEachWay(t, func(t *testing.T, r *testserver.Redis, b *backend) {
		r.Do("SET", "/app", "s")
		r.Do("SET", "/app/a", "1")
		f := follow(t, b, "/app", "/app/h", "/g[x]")
		for _, step := range []struct {
			do        command
			app, hash values
		}{
			{command{"PING"}, values{"/app": "s"}, nil},
			{command{"SET", "/app", ""}, values{"/app": ""}, nil},
			{command{"DEL", "/app"}, values{"/app/a": "1"}, nil},
			{command{"HSET", "/app/h", "x", "1"}, values{"/app/a": "1"}, values{"/app/h/x": "1"}},
			{command{"HSET", "/app", "f", "1", "g", "2"}, values{"/app/f": "1", "/app/g": "2"}, values{"/app/h/x": "1"}},
			{command{"HDEL", "/app", "f"}, values{"/app/g": "2"}, values{"/app/h/x": "1"}},
			{command{"RENAME", "/app", "/app/h"}, values{"/app/a": "1"}, values{"/app/h/g": "2"}},
			{command{"SET", "/app/h", "s"}, values{"/app/a": "1", "/app/h": "s"}, values{"/app/h": "s"}},
			{command{"PEXPIRE", "/app/a", 20}, values{"/app/h": "s"}, values{"/app/h": "s"}},
		} {
			r.Do(step.do...)
			f.Await(step.app, step.hash)
		}
		r.Do("SET", "/g[x]/a", "1")
		f.Await(values{"/app/h": "s"}, values{"/app/h": "s"}, values{"/g[x]/a": "1"})
	})
}

func TestChangesWithoutNames(t *testing.T) {
	onEachWay(t, func(t *testing.T, r *testserver.Redis, b *backend) {
		b.nodes[0].db, b.separator = 2, ":"
		inDB := func(db int, args ...any) {
			if _, err := r.Try(command{"SELECT", db}, args); err != nil {
				t.Fatal(err)
			}
		}
		f := follow(t, b, "/")
		f.Await(values{})
		inDB(0, "SET", "app:a", "zero")
		inDB(2, "SET", "app:b", "two")
		f.Await(values{"/app/b": "two"})
		r.Do("SWAPDB", 0, 2)
		f.Await(values{"/app/a": "zero"})
		inDB(2, "FLUSHDB")
		f.Await(values{})
		inDB(2, "SET", "c", "3")
		f.Await(values{"/c": "3"})
		r.Do("FLUSHALL")
		f.Await(values{})
	})
}

// recorder is a sink that tells when a watch has begun.
type recorder struct{ loaded chan struct{} }

func (r recorder) Replace(backends.State) { signal(r.loaded) }
func (recorder) Apply([]memkv.Change)     {}
func (recorder) Fail(error)               {}

// watchUntil returns the error with which fault ends a watch of /app.
func watchUntil(t *testing.T, b *backend, fault func()) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
	defer cancel()
	sink, ended := recorder{make(chan struct{}, 1)}, make(chan error, 1)
	go func() { ended <- b.Watch(ctx, []string{"/app"}, sink) }()
	select {
	case <-sink.loaded:
		fault()
	case err := <-ended:
		t.Fatalf("the watch did not begin: %v", err)
	}
	return <-ended
}

func TestWatchFaults(t *testing.T) {
	together(t, cases{
		"a restart without data is really empty": func(t *testing.T) {
			r := start(t)
			r.Do("SET", "/app/a", "1")
			f := follow(t, open(t, at(r.Addr)), "/app")
			f.Await(values{"/app/a": "1"})
			r.Kill()
			r.Start()
			f.Await(values{})
			r.Do("SET", "/app/b", "2")
			f.Await(values{"/app/b": "2"})
		},
		"a lost subscription is not renewed in secret": func(t *testing.T) {
			r := start(t)
			err := watchUntil(t, open(t, at(r.Addr)), func() { r.Do("CLIENT", "KILL", "TYPE", "pubsub") })
			wantError(t, err, r.Addr, "connection was lost")
		},
		"silence": func(t *testing.T) {
			proxy := testserver.NewProxy(t, start(t).Addr)
			b := open(t, at(proxy.Addr))
			b.silence = 3 * time.Second
			wantError(t, watchUntil(t, b, proxy.BlackHole), proxy.Addr, "no answer")
		},
		"notifications are turned off": func(t *testing.T) {
			r := start(t, "--notify-keyspace-events", "KA")
			f := follow(t, open(t, as(r, noTracking)), "/app")
			f.Await(values{})
			r.Do("CONFIG", "SET", "notify-keyspace-events", "")
			r.Do("SET", "/app/a", "1")
			f.Await(values{"/app/a": "1"})
		},
		"a forbidden key comes and is granted": func(t *testing.T) {
			r := start(t)
			b := open(t, as(r, "+@all &* ~/app ~/app/a"))
			wantError(t, watchUntil(t, b, func() { r.Do("SET", "/app/b", secret) }), "/app", "permission denied")
			r.Do("SET", "/app/a", "1")
			f := follow(t, b, "/app/a", "/app")
			f.Await(values{"/app/a": "1"})
			r.Do("ACL", "SETUSER", "confd", "~/app/*")
			f.Await(values{"/app/a": "1"}, values{"/app/a": "1", "/app/b": secret})
		},
		"the documented user hears changes and a flush without INFO": func(t *testing.T) {
			r := start(t)
			r.Do("SET", "/app/a", "1")
			b := open(t, as(r, "+@read +@connection +subscribe ~/app* &__redis__:invalidate"))
			b.poll, b.probe = time.Hour, time.Hour
			f := follow(t, b, "/app")
			f.Await(values{"/app/a": "1"})
			r.Do("FLUSHALL")
			f.Await(values{})
			r.Do("SET", "/app/b", "2")
			f.Await(values{"/app/b": "2"})
		},
	})
}

func TestAUserWithoutPingIsPolled(t *testing.T) {
	r := start(t)
	f := follow(t, open(t, as(r, "+@read +subscribe +client +info ~* &*")), "/app")
	f.Await(values{})
	r.Do("SET", "/app/a", "1")
	f.Await(values{"/app/a": "1"})
}

func TestChangesNeedNoScan(t *testing.T) {
	r := start(t)
	f := follow(t, open(t, at(r.Addr)), "/app")
	f.Await(values{})
	for i := range 5 {
		r.PutAll(values{"/app/a": fmt.Sprint(i), "/apple": "x"})
		f.Await(values{"/app/a": fmt.Sprint(i)})
	}
	if n := calls(r, "scan"); n != 1 {
		t.Errorf("%d scans, want only the first", n)
	}
}

// Two prefixes are reported in two messages, and a hash is read apart from the strings.
func TestTransactionsAreSeenWhole(t *testing.T) {
	onEachWay(t, func(t *testing.T, r *testserver.Redis, b *backend) {
		put := func(n int) {
			if _, err := r.Try(command{"MULTI"}, command{"SET", "/cert/n", n}, command{"HSET", "/key", "n", n}, command{"EXEC"}); err != nil {
				t.Error(err)
			}
		}
		put(0)
		feed := backends.NewFeed(b, slog.New(slog.DiscardHandler))
		sub := feed.Subscribe([]backends.Scope{{Keys: []string{"/cert", "/key"}}})
		ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { feed.Run(ctx, true, time.Hour) })
		for n := 0; n < 60; {
			select {
			case <-sub.Changed():
			case <-ctx.Done():
				t.Fatalf("change %d never came", n)
			}
			keys := sub.Take()[0].Keys
			cert, _ := keys.Get("/cert/n")
			if key, _ := keys.Get("/key/n"); key != cert {
				t.Fatalf("half of a change was seen: %q beside %q", cert, key)
			}
			if cert == fmt.Sprint(n) {
				put(n + 1)
				put(n + 2)
				n += 2
			}
		}
	})
}

func TestPollingWarnsOnce(t *testing.T) {
	r := start(t, "--notify-keyspace-events", "KA")
	var log bytes.Buffer
	c := as(r, "~* +@read +@pubsub +@connection") // no channel, CONFIG or INFO
	c.Log = slog.New(slog.NewTextHandler(&log, nil))
	b := open(t, c)
	for range 2 {
		wantError(t, watchUntil(t, b, func() { r.Do("CLIENT", "KILL", "USER", "confd") }), "connection was lost")
	}
	if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "WARN") || !strings.Contains(text, "&__redis__:invalidate") {
		t.Errorf("want one warning that names the grant, got:\n%s", text)
	}
}

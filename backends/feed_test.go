package backends

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/confd/confd/memkv"
)

// scripted is a backend that does what a test tells it, to drive the feed on fake time.
type scripted struct {
	mu    sync.Mutex
	state State
	err   error
	delay time.Duration
	reads [][]string
	sink  Sink
}

func (b *scripted) Close() error { return nil }

func (b *scripted) Read(ctx context.Context, prefixes []string) (State, error) {
	select {
	case <-time.After(b.delay):
	case <-ctx.Done():
		return State{}, ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reads = append(b.reads, prefixes)
	return b.state, b.err
}

func (b *scripted) Watch(ctx context.Context, prefixes []string, sink Sink) error {
	state, err := b.Read(ctx, prefixes)
	if err != nil {
		return err
	}
	sink.Replace(state)
	b.sink = sink
	<-ctx.Done()
	return ctx.Err()
}

func (b *scripted) readCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.reads)
}

func (b *scripted) set(state State, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state, b.err = state, err
}

func pairs(kv ...string) (s State) {
	for pair := range slices.Chunk(kv, 2) {
		s.Pairs = append(s.Pairs, memkv.Pair{Key: pair[0], Value: pair[1]})
	}
	return s
}

// follow runs a feed with one scope for each prefix.
func follow(t *testing.T, b *scripted, watch bool, interval time.Duration, prefixes ...string) (*Feed, *Subscription, *bytes.Buffer) {
	var log bytes.Buffer
	feed := NewFeed(b, slog.New(slog.NewTextHandler(&log, nil)))
	var scopes []Scope
	for _, prefix := range prefixes {
		scopes = append(scopes, Scope{Keys: []string{prefix}})
	}
	sub := feed.Subscribe(scopes)
	go feed.Run(t.Context(), watch, interval)
	synctest.Wait()
	return feed, sub, &log
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func wantChanged(t *testing.T, sub *Subscription, want ...int) map[int]Reading {
	t.Helper()
	readings := sub.Take()
	if got := slices.Sorted(maps.Keys(readings)); !slices.Equal(got, want) {
		t.Fatalf("scopes %v changed, want %v", got, want)
	}
	return readings
}

func TestAChangeWakesOnlyTheScopesThatShowIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &scripted{state: pairs("/app/a", "1")}
		_, sub, _ := follow(t, b, true, time.Hour, "/app", "/app/a", "/apple", "/app")
		wantChanged(t, sub, 0, 1, 2, 3)
		b.sink.Apply([]memkv.Change{{Key: "/app/ab", Value: "2"}, {Key: "/app/a", Value: "1"}})
		wantChanged(t, sub, 0, 3)
		if want := [][]string{{"/app", "/app/a", "/apple"}}; !slices.EqualFunc(b.reads, want, slices.Equal) {
			t.Errorf("read %q, want %q", b.reads, want)
		}

		// A resync finds what the watch missed, and wakes nobody else.
		b.set(pairs("/app/a", "1", "/app/ab", "2", "/apple", "3"), nil)
		pass(time.Hour)
		wantChanged(t, sub, 2)
	})
}

func TestAnOutageIsRetriedAndLoggedOnce(t *testing.T) {
	for _, watch := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b := &scripted{err: errors.New("refused")}
			_, sub, log := follow(t, b, watch, time.Hour, "/app")
			pass(50 * time.Second)
			if r := wantChanged(t, sub, 0)[0]; r.Loaded || r.Err == nil || r.Partial {
				t.Errorf("a store that is down reads as %+v", r)
			}
			if n := strings.Count(log.String(), "refused"); n != 1 || len(b.reads) > 30 {
				t.Errorf("%d reads were logged %d times", len(b.reads), n)
			}
			b.set(State{}, nil)
			pass(8 * time.Second)
			if r := wantChanged(t, sub, 0)[0]; !r.Loaded || r.Keys.Len() != 0 || r.Err != nil {
				t.Errorf("an empty store reads as %+v", r)
			}
		})
	}
}

func TestAFailedPrefixStallsOnlyItsScopes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &scripted{state: pairs("/a", "1", "/b", "1")}
		feed, sub, _ := follow(t, b, true, time.Hour, "/a", "/b")
		wantChanged(t, sub, 0, 1)
		denied := pairs("/a", "2")
		denied.Failed = map[string]error{"/b": errors.New("denied")}
		b.set(denied, nil)
		feed.Resync()
		synctest.Wait()
		wantChanged(t, sub, 0)

		b.set(pairs("/a", "2", "/b", "2"), nil)
		pass(time.Minute)
		if value, _ := wantChanged(t, sub, 1)[1].Keys.Get("/b"); value != "2" {
			t.Errorf("/b is %q", value)
		}
	})
}

func TestAStoreSlowerThanTheIntervalLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, sub, _ := follow(t, &scripted{delay: 5 * time.Second}, false, time.Second, "/a")
		pass(5 * time.Second)
		wantChanged(t, sub, 0)
	})
}

func TestAStateThatExpiresIsReadAgainInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &scripted{state: State{ValidFor: time.Minute}}
		follow(t, b, false, time.Hour, "/a")
		pass(3 * time.Minute)
		if len(b.reads) != 4 {
			t.Errorf("%d reads in three minutes", len(b.reads))
		}
	})
}

func TestAnIntervalOfZeroOrLessMeansTenMinutes(t *testing.T) {
	for _, watch := range []bool{false, true} {
		for _, interval := range []time.Duration{0, -time.Second} {
			synctest.Test(t, func(t *testing.T) {
				// The delay lets fake time pass even if the feed does not pause.
				b := &scripted{delay: time.Second}
				follow(t, b, watch, interval, "/a")
				pass(9 * time.Minute)
				early := b.readCount()
				pass(2 * time.Minute)
				if late := b.readCount(); early != 1 || late != 2 {
					t.Errorf("interval %s, watch %t: %d reads in 9 minutes and %d in 11, want 1 and 2", interval, watch, early, late)
				}
			})
		}
	}
}

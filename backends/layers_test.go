package backends

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/confd/confd/memkv"
)

func sourceOf(name string, b Backend) Source {
	return Source{Name: name, ID: name, Open: func(context.Context) (Backend, error) { return b, nil }}
}

// run runs a feed until stop is called.
func run(t *testing.T, feed *Feed) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { feed.Run(ctx, true, time.Hour) })
	synctest.Wait()
	return func() {
		cancel()
		running.Wait()
	}
}

func newFeed() *Feed { return NewFeed(nil, slog.New(slog.DiscardHandler)) }

// plainMerge is what scope must show of stores, which are by source name.
func plainMerge(scope Scope, stores map[string]map[string]string) map[string]string {
	all := map[string]string{}
	for _, src := range scope.Sources {
		for key, value := range stores[src.ID] {
			all[path.Join("/", src.Mount, key)] = value
		}
	}
	seen := map[string]string{}
	for key, value := range all {
		for _, asked := range scope.Keys {
			if asked = path.Join("/", scope.Prefix, asked); asked == "/" || strings.HasPrefix(key+"/", asked+"/") {
				seen[path.Join("/", strings.TrimPrefix(key, scope.Prefix))] = value
			}
		}
	}
	return seen
}

func TestLayersAgreeWithAPlainMergeOfMaps(t *testing.T) {
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			somePath := func(least, most int) (p string) {
				for range least + random.IntN(most-least+1) {
					p += "/" + string(rune('a'+random.IntN(2)))
				}
				return p
			}
			ids := []string{"0", "1", "2"}
			stores, backends := map[string]map[string]string{}, map[string]*scripted{}
			for _, id := range ids {
				stores[id], backends[id] = map[string]string{}, &scripted{}
			}
			scopes := make([]Scope, 4)
			for i := range scopes {
				scopes[i] = Scope{Prefix: somePath(0, 1), Keys: []string{somePath(0, 2), somePath(1, 2)}}
				for n := range 1 + random.IntN(4) {
					id := ids[random.IntN(3)]
					src := sourceOf(id, backends[id])
					src.Name, src.Mount = fmt.Sprint(n), somePath(0, 2)
					scopes[i].Sources = append(scopes[i].Sources, src)
				}
			}
			feed := newFeed()
			sub := feed.Subscribe(scopes)
			defer run(t, feed)()
			last := sub.Take()

			for step := range 40 {
				id := ids[random.IntN(3)]
				var changes []memkv.Change
				for range 1 + random.IntN(3) {
					c := memkv.Change{Key: somePath(1, 3), Value: fmt.Sprint(random.IntN(3)), Deleted: random.IntN(3) == 0}
					if stores[id][c.Key] = c.Value; c.Deleted {
						delete(stores[id], c.Key)
					}
					changes = append(changes, c)
				}
				var state State
				for key, value := range stores[id] {
					state.Pairs = append(state.Pairs, memkv.Pair{Key: key, Value: value})
				}
				if backends[id].set(state, nil); backends[id].sink != nil && random.IntN(4) > 0 {
					backends[id].sink.Apply(changes)
				} else {
					feed.Resync()
				}
				synctest.Wait()

				news := sub.Take()
				once, err := feed.Read(t.Context(), scopes)
				for i, scope := range scopes {
					before, want := maps.Collect(last[i].Keys.Prefixed("")), plainMerge(scope, stores)
					r, woken := news[i]
					if woken {
						woken, last[i] = r.Version > last[i].Version, r
					}
					followed, read := maps.Collect(last[i].Keys.Prefixed("")), maps.Collect(once[i].Keys.Prefixed(""))
					if err != nil || !maps.Equal(followed, want) || !maps.Equal(read, want) || woken == maps.Equal(before, want) {
						t.Fatalf("seed %d, step %d: %+v follows %v (woken: %t) and reads %v, %v; want %v", seed, step, scope, followed, woken, read, err, want)
					}
				}
			}
		})
	}
}

func TestASourceThatIsDownUncoversNothing(t *testing.T) {
	for _, optional := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			down := errors.New("refused")
			low, high := &scripted{state: pairs("/a", "low", "/b", "low")}, &scripted{err: down}
			over := sourceOf("high", high)
			over.Optional = optional
			elsewhere := sourceOf("high", high)
			elsewhere.Mount = "/other"
			scopes := []Scope{
				{Keys: []string{"/a", "/b"}, Sources: []Source{sourceOf("low", low), over}},
				{Keys: []string{"/a"}, Sources: []Source{sourceOf("low", low), elsewhere}},
			}
			feed := newFeed()
			sub := feed.Subscribe(scopes)
			defer run(t, feed)()
			if r := sub.Take(); r[0].Loaded != optional || !r[1].Loaded {
				t.Fatalf("optional %t: at the start the readings are %+v", optional, r)
			}
			high.set(pairs("/a", "high"), nil)
			pass(10 * time.Second)
			high.set(State{}, down)
			low.set(pairs("/a", "low", "/b", "new"), nil)
			feed.Resync()
			pass(time.Minute)
			if got := maps.Collect(sub.Take()[0].Keys.Prefixed("")); got["/a"] != "high" || got["/b"] != "new" {
				t.Errorf("optional %t: during the outage it shows %v", optional, got)
			}
			scopes[0].Sources[1].ID = "respelt"
			late := feed.Subscribe(scopes[:1])
			feed.Resync()
			pass(time.Minute)
			if late.Take()[0].Loaded {
				t.Errorf("optional %t: new settings do without a source that has answered before", optional)
			}
		})
	}
}

type counted struct {
	*scripted
	open *atomic.Int64
}

func (c counted) Close() error {
	c.open.Add(-1)
	return nil
}

func TestEqualSourcesShareABackendUntilTheLastLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int64
		scope := func(name, key string) []Scope {
			return []Scope{{Keys: []string{key}, Sources: []Source{{Name: name, ID: "same", Open: func(context.Context) (Backend, error) {
				open.Add(1)
				return counted{&scripted{}, &open}, nil
			}}}}}
		}
		feed := newFeed()
		one, two := feed.Subscribe(scope("one", "/a")), feed.Subscribe(scope("two", "/b"))
		defer run(t, feed)()
		for i, step := range []func(){func() {}, one.Close, two.Close} {
			if step(); open.Load() != []int64{1, 1, 0}[i] {
				t.Fatalf("after step %d, %d are open", i, open.Load())
			}
		}
	})
}

func TestAnOptionalSourceThatRefusesAPrefixIsWaitedFor(t *testing.T) {
	src := sourceOf("high", &scripted{state: State{Failed: map[string]error{"/b": errors.New("denied")}}})
	src.Optional = true
	readings, _ := newFeed().Read(t.Context(), []Scope{{Keys: []string{"/a", "/b"}, Sources: []Source{src}}})
	if readings[0].Loaded {
		t.Error("a denial reads as no keys")
	}
}

func TestASlowSourceHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed := newFeed()
		feed.Subscribe([]Scope{{Keys: []string{"/"}, Sources: []Source{sourceOf("slow", &scripted{delay: time.Hour}), sourceOf("quick", &scripted{})}}})
		defer run(t, feed)()
		if pass(straggler); len(feed.Synced()) == 0 {
			t.Error("a polling pass still waits for the slow source")
		}
	})
}

func TestASourceWithNoIDIsRefused(t *testing.T) {
	src := sourceOf("", &scripted{})
	readings, _ := NewFeed(&scripted{}, slog.New(slog.DiscardHandler)).Read(t.Context(), []Scope{{Keys: []string{"/"}}, {Keys: []string{"/"}, Sources: []Source{src}}})
	if !readings[0].Loaded || readings[1].Loaded || !strings.Contains(fmt.Sprint(readings[1].Err), "no ID") {
		t.Errorf("the feed's own store gives %+v, and the source %+v", readings[0], readings[1])
	}
}

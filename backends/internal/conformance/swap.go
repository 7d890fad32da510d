package conformance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

// Rollouts is the folder under which the suite for swaps writes.
const Rollouts = "/confd/rollouts"

// Swapper is a backend that passes [RunSwaps].
type Swapper interface {
	backends.Backend
	backends.Watcher
	backends.Swapper
}

// SwapStore is an empty store with access rules.
type SwapStore struct {
	// Open returns a new backend with just the rights that the manual gives for [Rollouts] and for reading /app.
	Open func() Swapper
	// Proxy is what those backends connect through. It is nil where servers name each other.
	Proxy *testserver.Proxy
	// Put sets keys, with every right.
	Put func(values map[string]string)
	// WriteRight is in the error for a write to /app.
	WriteRight string
	// Many is how many keys it takes to fill several pages. Zero means 10,000.
	Many int
}

// RunSwaps runs the suite for [backends.Swapper], one test at a time.
func RunSwaps(t *testing.T, s SwapStore) {
	for _, test := range []struct {
		name string
		run  func(swaps, SwapStore)
	}{
		{"life", testLife},
		{"binary", testBinary},
		{"same value again", testSameValueAgain},
		{"race", testRace},
		{"rights", testRights},
		{"outage", testSwapOutage},
		{"lost reply", testLostReply},
		{"two watches", testTwoWatches},
		{"list", testList},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := fmt.Sprintf("%s/%x", Rollouts, test.name)
			test.run(swaps{t, openSwapper(t, s), dir, dir + "/record"}, s)
		})
	}
}

func openSwapper(t *testing.T, s SwapStore) Swapper {
	b := s.Open()
	t.Cleanup(func() { b.Close() })
	return b
}

// swaps is one test's backend, its own folder, and a key in that.
type swaps struct {
	*testing.T
	b        Swapper
	dir, key string
}

// swap makes a swap that must succeed, and checks that Get shows it.
func (t swaps) swap(version string, value []byte) string {
	t.Helper()
	next, err := t.b.Swap(t.Context(), t.key, version, value)
	if err != nil || (next == "") != (value == nil) {
		t.Fatalf("Swap gave version %q and error %v", next, err)
	}
	t.want(next, value)
	return next
}

func (t swaps) want(version string, value []byte) {
	t.Helper()
	got, err := t.b.Get(t.Context(), t.key)
	if err != nil || got.Key != t.key || got.Version != version || !bytes.Equal(got.Value, value) {
		t.Fatalf("Get gave %s = %.40q at %q and error %v, want %.40q at %q", got.Key, got.Value, got.Version, err, value, version)
	}
}

// conflict checks that neither a write nor a delete is made at these versions.
func (t swaps) conflict(versions ...string) {
	t.Helper()
	for _, version := range versions {
		for _, value := range [][]byte{[]byte("wrong"), nil} {
			if _, err := t.b.Swap(t.Context(), t.key, version, value); !errors.Is(err, backends.ErrConflict) {
				t.Fatalf("a swap to %q at %q gave %v, want a conflict", value, version, err)
			}
		}
	}
}

func testLife(t swaps, _ SwapStore) {
	t.want("", nil)
	t.swap("", nil)
	first := t.swap("", []byte("1"))
	t.conflict("", "no version")
	second := t.swap(first, []byte("2"))
	t.conflict("", first)
	t.want(second, []byte("2"))
	t.swap(t.swap(second, []byte("2")), nil)
	t.conflict(first, second)
	t.want("", nil)
}

func testBinary(t swaps, _ SwapStore) {
	largest := make([]byte, backends.MaxItem)
	for i := range largest {
		largest[i] = byte(i)
	}
	version := ""
	for _, value := range [][]byte{{}, largest, largest[1:], {0}, {}} {
		version = t.swap(version, value)
		WantKeys(t.T, Read(t.T, t.b, t.key)[0], values{t.key: string(value)})
	}
}

// testSameValueAgain lets an old version pass only if Get gives it again.
func testSameValueAgain(t swaps, _ SwapStore) {
	for _, between := range [][]byte{[]byte("b"), nil} {
		first := t.swap("", []byte("a"))
		second := t.swap(first, between)
		t.conflict(first)
		third := t.swap(second, []byte("a"))
		t.conflict(second)
		if third != first {
			t.conflict(first)
		}
		t.swap(third, nil)
	}
}

func testRace(t swaps, s SwapStore) {
	clients := make([]Swapper, 12)
	for i := range clients {
		clients[i] = t.b // Half of them share a backend.
		if i%2 == 0 {
			clients[i] = openSwapper(t.T, s)
		}
	}
	const rounds = 10
	for round := range 3 * rounds { // create, change, delete
		present, err := t.b.Get(t.Context(), t.key)
		if err != nil {
			t.Fatal(err)
		}
		var running sync.WaitGroup
		winners := make(chan backends.Item, len(clients))
		for i, b := range clients {
			var value []byte
			if round%3 < 2 {
				value = fmt.Append(nil, round, i)
			}
			running.Go(func() {
				if version, err := b.Swap(t.Context(), t.key, present.Version, value); err == nil {
					winners <- backends.Item{Value: value, Version: version}
				} else if !errors.Is(err, backends.ErrConflict) {
					t.Error(err)
				}
			})
		}
		running.Wait()
		if len(winners) != 1 {
			t.Fatalf("round %d had %d winners", round, len(winners))
		}
		won := <-winners
		t.want(won.Version, won.Value)
	}
	count(t, clients)
}

// count has each client add to a number. None may see less than has been acknowledged.
func count(t swaps, clients []Swapper) {
	const each = 5
	var running sync.WaitGroup
	var acknowledged atomic.Int64
	for _, b := range clients {
		running.Go(func() {
			for added := 0; added < each; {
				least := acknowledged.Load()
				item, err := b.Get(t.Context(), t.key)
				n, _ := strconv.ParseInt(string(item.Value), 10, 64)
				if err != nil || n < least {
					t.Errorf("Get gave %d and error %v after %d swaps", n, err, least)
					return
				}
				if _, err = b.Swap(t.Context(), t.key, item.Version, fmt.Append(nil, n+1)); err == nil {
					acknowledged.Add(1)
					added++
				} else if !errors.Is(err, backends.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	WantKeys(t.T, Read(t.T, t.b, t.key)[0], values{t.key: strconv.Itoa(each * len(clients))})
}

func testRights(t swaps, s SwapStore) {
	s.Put(values{"/app/a": "1", "/other/a": "s3cret"})
	for _, folder := range []string{"/other", "/absent"} {
		_, err := t.b.Get(t.Context(), folder+"/a")
		WantRefusal(t.T, err, "permission denied")
		_, err = t.b.Swap(t.Context(), folder+"/a", "", []byte("s3cret"))
		WantRefusal(t.T, err, "permission denied")
		for _, withValues := range []bool{false, true} {
			_, err = t.b.List(t.Context(), folder, withValues)
			WantRefusal(t.T, err, "permission denied")
		}
	}
	item, err := t.b.Get(t.Context(), "/app/a")
	if err != nil {
		t.Fatal(err)
	}
	for _, value := range [][]byte{[]byte("s3cret"), nil} {
		_, err = t.b.Swap(t.Context(), item.Key, item.Version, value)
		WantRefusal(t.T, err, "permission denied", s.WriteRight)
	}
	_, err = t.b.Swap(t.Context(), "/app/new", "", []byte("s3cret"))
	WantRefusal(t.T, err, "permission denied", s.WriteRight)
	WantKeys(t.T, Read(t.T, t.b, "/app")[0], values{"/app/a": "1"})
}

func (t swaps) wantFailure(ctx context.Context, version string) {
	t.Helper()
	_, get := t.b.Get(ctx, t.key)
	_, list := t.b.List(ctx, t.dir, true)
	_, swap := t.b.Swap(ctx, t.key, version, nil)
	for _, err := range []error{get, list, swap} {
		if err == nil || errors.Is(err, backends.ErrConflict) || errors.Is(err, backends.ErrRefused) {
			t.Errorf("Get, List and Swap gave %v, %v and %v, want plain failures", get, list, swap)
		}
	}
}

func testSwapOutage(t swaps, s SwapStore) {
	version := t.swap("", []byte("1"))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	t.wantFailure(cancelled, version)
	if s.Proxy != nil {
		s.Proxy.Cut()
		t.wantFailure(t.Context(), version)
		s.Proxy.Mend()
		version = t.swap(version, []byte("2"))
		// A connection that has died while idle fails no swap.
		s.Proxy.Cut()
		s.Proxy.Mend()
	}
	t.swap(version, nil)
}

// testLostReply ends the connection of a swap that has been made. Another try would be a conflict.
func testLostReply(t swaps, s SwapStore) {
	if s.Proxy == nil {
		t.Skip("no proxy")
	}
	value, watcher := bytes.Repeat([]byte("x"), 8<<10), Follow(t.T, openSwapper(t.T, s), scope(t.key))
	watcher.Await(values{})
	s.Proxy.LoseReplies(2 << 10)
	ended := make(chan error, 1)
	go func() {
		_, err := t.b.Swap(t.Context(), t.key, "", value)
		ended <- err
	}()
	watcher.Await(values{t.key: string(value)})
	s.Proxy.Cut()
	s.Proxy.Mend()
	if err := <-ended; err == nil || errors.Is(err, backends.ErrConflict) {
		t.Errorf("got %v, want an error that leaves the outcome open", err)
	}
}

func testTwoWatches(t swaps, s SwapStore) {
	s.Put(values{"/app/a": "1"})
	siblings := values{}
	for i := range 32 {
		for _, folder := range []string{"hosts", "versions"} {
			siblings[fmt.Sprintf("%s/%s/%d", t.dir, folder, i)] = string(bytes.Repeat([]byte("x"), 4<<10))
		}
	}
	s.Put(siblings)
	var before int64
	if s.Proxy != nil {
		before = s.Proxy.Bytes()
	}
	record := Follow(t.T, t.b, scope(t.key))
	record.Await(values{})
	version := t.swap("", []byte("0"))
	record.Await(values{t.key: "0"})
	for key := range siblings {
		siblings[key] += "x"
	}
	s.Put(siblings)
	version = t.swap(version, []byte("1"))
	record.Await(values{t.key: "1"})
	if s.Proxy != nil {
		if n := s.Proxy.Bytes() - before; n > 200<<10 {
			t.Errorf("a watch of one key took %d bytes beside 256 KiB of others", n)
		}
	}
	app := Follow(t.T, t.b, scope("/app"))
	for _, value := range []string{"2", "3", "4"} {
		s.Put(values{"/app/a": value})
		version = t.swap(version, []byte(value))
		app.Await(values{"/app/a": value})
		record.Await(values{t.key: value})
	}
	t.swap(version, nil)
	record.Await(values{})
}

func testList(t swaps, s SwapStore) {
	folder, all := t.dir+`/g*[x]?\ #%`, values{}
	for i := range cmp.Or(s.Many, 10_000) {
		all[fmt.Sprintf("%s/%d/k", folder, i)] = strconv.Itoa(i)
	}
	s.Put(values{folder: "itself", folder + "2/k": "beside", t.dir + "/gxx #%/k": "matched by the pattern"})
	if items, err := t.b.List(t.Context(), folder, true); len(items) > 0 || err != nil {
		t.Fatalf("an empty folder gave %q and error %v", items, err)
	}
	s.Put(all)
	t.key = folder + "/swapped"
	version := t.swap("", []byte("\x00\xff"))
	all[t.key] = "\x00\xff"
	keys := slices.Sorted(maps.Keys(all))
	for _, withValues := range []bool{false, true} {
		items, err := t.b.List(t.Context(), folder, withValues)
		if err != nil || !slices.EqualFunc(items, keys, func(item backends.Item, key string) bool {
			if withValues {
				return item.Key == key && string(item.Value) == all[key] && item.Version != "" && (key != t.key || item.Version == version)
			}
			return item.Key == key && item.Value == nil && item.Version == ""
		}) {
			t.Errorf("with values %t, got %d items %q and error %v, want %d", withValues, len(items), items[:min(3, len(items))], err, len(keys))
		}
	}
}

// WantNewVersionAfterWipe checks that a version from before a wipe does not stand for another value after it.
func WantNewVersionAfterWipe(t *testing.T, b Swapper, wipe func()) {
	s := swaps{T: t, b: b, key: Rollouts + "/record"}
	old := s.swap("", []byte("1"))
	wipe()
	s.swap("", []byte("2"))
	s.conflict(old)
}

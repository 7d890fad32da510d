package memkv

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// model is the plain map that a snapshot must agree with.
type model map[string]string

func (m model) apply(changes []Change) model {
	next := model{}
	maps.Copy(next, m)
	for _, c := range changes {
		if c.Deleted {
			delete(next, c.Key)
		} else {
			next[c.Key] = c.Value
		}
	}
	return next
}

// scan returns the pairs that keep accepts, sorted.
func (m model) scan(keep func(key string) bool) []Pair {
	var found []Pair
	for key, value := range m {
		if keep(key) {
			found = append(found, Pair{key, value})
		}
	}
	slices.SortFunc(found, func(a, b Pair) int { return strings.Compare(a.Key, b.Key) })
	return found
}

func prefixed(s Snapshot, prefix string) []Pair {
	var found []Pair
	for key, value := range s.Prefixed(prefix) {
		found = append(found, Pair{key, value})
	}
	return found
}

func agree(t *testing.T, s Snapshot, m model) {
	t.Helper()
	got, want := prefixed(s, ""), m.scan(func(string) bool { return true })
	if s.Len() != len(m) || !slices.Equal(got, want) {
		t.Errorf("got %d keys %q\nwant %d keys %q", s.Len(), got, len(m), want)
	}
}

// dice makes random input from a seed.
type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

func eachSeed(t *testing.T, seeds int, test func(*testing.T, dice)) {
	for seed := 0; seed < seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, newDice(seed)) })
	}
}

func (d dice) pick(from ...string) string { return from[d.IntN(len(from))] }

func (d dice) path(depth int, parts ...string) string {
	var path string
	for range 1 + d.IntN(depth) {
		path += "/" + d.pick(parts...)
	}
	return path
}

// key returns a clean key. Its names sort on both sides of the slash.
func (d dice) key() string {
	if d.IntN(200) == 0 {
		return "/"
	}
	return d.path(4, "a", "a-", "a.b", "a0", "ab", "b", "é", "*")
}

func (d dice) changes(n int, key func() string) []Change {
	changes := make([]Change, n)
	for i := range changes {
		changes[i] = Change{Key: key(), Value: d.pick("", "1", "2", "3"), Deleted: d.IntN(3) == 0}
	}
	return changes
}

// store returns up to n pairs, loaded unsorted and with repeats.
func (d dice) store(n int, key func() string) (Snapshot, model) {
	var pairs []Pair
	m := model{}
	for _, c := range d.changes(n, key) {
		pairs = append(pairs, Pair{c.Key, c.Value})
		m[c.Key] = c.Value
	}
	return New(pairs), m
}

func TestApplyLeavesOlderSnapshotsAlone(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, d dice) {
		first, m := d.store(d.IntN(2000), d.key)
		snapshots, models := []Snapshot{{}, first}, []model{{}, m}
		for range 30 {
			from, changes := d.IntN(len(snapshots)), d.changes(d.IntN(300), d.key)
			snapshots = append(snapshots, snapshots[from].Apply(changes...))
			models = append(models, models[from].apply(changes))
		}
		for i, s := range snapshots {
			agree(t, s, models[i])
			key := d.key()
			want, exists := models[i][key]
			if got, ok := s.Get(key); got != want || ok != exists {
				t.Errorf("Get(%q) = %q, %v, want %q, %v", key, got, ok, want, exists)
			}
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	number := func(d dice) func() string { return func() string { return fmt.Sprintf("/%04d", d.IntN(8000)) } }
	d := newDice(0)
	shared, m := d.store(10_000, number(d)) // enough for a tree of three levels
	var group sync.WaitGroup
	for seed := range 4 {
		group.Go(func() {
			d := newDice(seed + 1)
			for range 3 {
				changes := d.changes(1000, number(d))
				for key := range shared.Prefixed(fmt.Sprint("/", d.IntN(8))) { // whole nodes go, and merge
					changes = append(changes, Change{Key: key, Deleted: true})
				}
				agree(t, shared.Apply(changes...), m.apply(changes))
				agree(t, shared, m)
			}
		})
	}
	group.Wait()
}

func TestDiff(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, d dice) {
		a, before := d.store(d.IntN(4)*d.IntN(100), d.key)
		b, after := d.store(d.IntN(4)*d.IntN(100), d.key)
		var want []Change
		for _, p := range before.scan(func(key string) bool { _, ok := after[key]; return !ok }) {
			want = append(want, Change{Key: p.Key, Deleted: true})
		}
		for _, p := range after.scan(func(key string) bool { old, ok := before[key]; return !ok || old != after[key] }) {
			want = append(want, Change{Key: p.Key, Value: p.Value})
		}
		slices.SortFunc(want, func(a, b Change) int { return strings.Compare(a.Key, b.Key) })
		got := a.Diff(b)
		if !slices.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
		if rest := a.Apply(got...).Diff(b); len(rest) > 0 {
			t.Errorf("left over: %v", rest)
		}
	})
}

func TestPrefixed(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, d dice) {
		s, m := d.store(500, d.key)
		for range 50 {
			key := d.key()
			prefix := key[:d.IntN(len(key)+1)]
			want := m.scan(func(key string) bool { return strings.HasPrefix(key, prefix) })
			if got := prefixed(s, prefix); !slices.Equal(got, want) {
				t.Errorf("%q: got %q, want %q", prefix, got, want)
			}
			for key := range s.Prefixed(prefix) {
				if key != want[0].Key {
					t.Errorf("%q: starts at %q, want %q", prefix, key, want[0].Key)
				}
				break
			}
		}
	})
}

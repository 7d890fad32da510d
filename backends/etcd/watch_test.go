package etcd

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

// recorder is the sink of a single call of Watch, which nothing restarts.
type recorder struct {
	t *testing.T

	mu       sync.Mutex
	states   []values // after each call
	failed   []string
	replaced int
	err      error
}

func record(t *testing.T, b *backend, prefixes ...string) *recorder {
	r := &recorder{t: t}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Fail(b.Watch(ctx, prefixes, r)) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return r
}

func (r *recorder) Replace(state backends.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states, r.failed = append(r.states, valuesOf(state)), slices.Sorted(maps.Keys(state.Failed))
	r.replaced++
}

func (r *recorder) Apply(changes []memkv.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := maps.Clone(r.states[len(r.states)-1])
	for _, c := range changes {
		if next[c.Key] = c.Value; c.Deleted {
			delete(next, c.Key)
		}
	}
	r.states = append(r.states, next)
}

func (r *recorder) Fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
}

// await waits for a state, and returns all so far and how many of them were read whole.
func (r *recorder) await(want values, failed ...string) (states []values, replaced int) {
	r.t.Helper()
	testserver.Eventually(r.t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.err != nil {
			r.t.Fatalf("the watch ended: %v", r.err)
		}
		if states, replaced = r.states, r.replaced; len(states) == 0 {
			return fmt.Errorf("nothing is loaded, want %d keys", len(want))
		}
		if got := states[len(states)-1]; !maps.Equal(got, want) || !slices.Equal(r.failed, failed) {
			return fmt.Errorf("got %.300s without %q, want %.300s without %q", fmt.Sprint(got), r.failed, fmt.Sprint(want), failed)
		}
		return nil
	})
	return states, replaced
}

// ended waits for the watch to fail.
func (r *recorder) ended() (err error) {
	r.t.Helper()
	testserver.Eventually(r.t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if err = r.err; err == nil {
			return fmt.Errorf("the watch goes on, with %d states", len(r.states))
		}
		return nil
	})
	return err
}

// startGranted starts a server whose user may read just the text prefixes.
func startGranted(t *testing.T, o options, prefixes ...string) *testserver.Etcd {
	e := testserver.StartEtcd(t, o)
	e.AddUser(user, password)
	for _, prefix := range prefixes {
		e.GrantPrefix(user, prefix)
	}
	return e
}

func TestWatch(t *testing.T) {
	all := cases{}
	for name, grants := range map[string][]string{"one watch": {"/"}, "separate watches": {"/a", "/c/", "/e/"}} {
		all["whole transactions with "+name] = func(t *testing.T, o options) { testWholeTransactions(t, startGranted(t, o, grants...)) }
		all["no second read with "+name] = func(t *testing.T, o options) { testNoSecondRead(t, startGranted(t, o, grants...)) }
	}
	onEachVersion(t, all)
}

func testWholeTransactions(t *testing.T, e *testserver.Etcd) {
	r := record(t, open(t, withLogin(at(e.Addr))), "/a", "/c", "/e")
	r.await(values{})

	random, now := rand.New(rand.NewPCG(1, 2)), values{}
	history := []values{{}}
	for i := range 150 {
		// These lie inside the covering range, but are not fetched.
		ops := []clientv3.Op{clientv3.OpPut("/apple", "x"), clientv3.OpPut("/b/1", "x")}
		for _, key := range []string{"/a", "/a/1", "/a/2", "/c/1", "/c/2", "/e/1"} {
			switch random.IntN(4) {
			case 0:
				now[key] = strconv.Itoa(i)
				ops = append(ops, clientv3.OpPut(key, now[key]))
			case 1:
				delete(now, key)
				ops = append(ops, clientv3.OpDelete(key))
			}
		}
		e.Txn(ops...)
		history = append(history, maps.Clone(now))
	}
	e.Put("/e/end", "")
	now["/e/end"] = ""
	history = append(history, now)

	states, replaced := r.await(now)
	if replaced != 1 {
		t.Errorf("the store was read %d times", replaced)
	}
	for _, state := range states {
		i := slices.IndexFunc(history, func(v values) bool { return maps.Equal(v, state) })
		if i < 0 {
			t.Fatalf("the sink showed %v, which the store never held, or not in this order", state)
		}
		history = history[i:]
	}
}

func testNoSecondRead(t *testing.T, e *testserver.Etcd) {
	want := numbered("/a", 10_000)
	e.PutAll(want)
	p := testserver.NewProxy(t, e.Addr)
	b := open(t, withLogin(at(p.Addr)))
	b.probe = testserver.Patience
	r := record(t, b, "/a", "/c")
	r.await(want)
	change := func(key string) {
		e.Put(key, "new")
		want[key] = "new"
		r.await(want)
	}
	change("/a/000000") // By now the watches are open.

	whole := p.Bytes()
	change("/a/005000")
	change("/c/1")
	e.Delete("/a/000001")
	delete(want, "/a/000001")
	r.await(want)
	if used := p.Bytes() - whole; used > 4000 || whole < 300_000 {
		t.Errorf("three changes took %d bytes, and the first read %d", used, whole)
	}
}

func TestWatchesMayBeConfirmedInAnyOrder(t *testing.T) {
	first, second := &lane{}, &lane{}
	w := &watch{reading: &reading{}, opened: []*lane{first, second}, byID: map[int64]*lane{}}
	for _, reply := range []*pb.WatchResponse{
		{WatchId: 1, Created: true}, {WatchId: 0, Created: true}, {WatchId: 0, Events: []*mvccpb.Event{{Kv: &mvccpb.KeyValue{ModRevision: 7}}}},
	} {
		if err := w.record(reply, true); err != nil {
			t.Fatal(err)
		}
	}
	if len(first.events) != 1 || len(second.events) != 0 {
		t.Errorf("the lanes have %d and %d events, want 1 and 0", len(first.events), len(second.events))
	}
}

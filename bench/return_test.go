//go:build linux

package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/consul"
	"github.com/confd/confd/backends/etcd"
	"github.com/confd/confd/backends/kubernetes"
	"github.com/confd/confd/backends/redis"
	"github.com/confd/confd/backends/zookeeper"
	"github.com/confd/confd/internal/testserver"
)

// member waits until one of a fleet has the last change, and returns when it came back for it.
type member func() time.Time

// BenchmarkReturn cuts a fleet off from its store, and sees how bunched its return is. 1,000 daemons would
// not fit, so they are feeds in this process. Real daemons, and the release, run as fleets of 40.
func BenchmarkReturn(b *testing.B) {
	for _, store := range watchedStores {
		b.Run(store, func(b *testing.B) {
			d := newData(b, store, 1, 2)
			proxy, addr := d.proxied()
			var feeds []member
			for range 1000 {
				feeds = append(feeds, d.feed(addr))
			}
			whenBack(feeds)
			daemons, j := map[program][]member{}, d.mesh()
			j.addr = addr
			withRivals(b, store, 1, func(p program) {
				for i := 0; i < 40 && p.name != "consul-template"; i++ {
					daemons[p] = append(daemons[p], d.newSite(p, j).launch().written)
				}
				whenBack(daemons[p])
			})
			for _, outage := range []time.Duration{time.Second, 12 * time.Second} {
				proxy.Cut()
				d.change(0, 1)
				time.Sleep(outage)
				proxy.Mend()
				name, mended := fmt.Sprintf(" after %s without %s", outage, store), time.Now()
				back, ours := whenBack(feeds), program{name: "confd"}
				newRow("1,000 feeds"+name, "% back in one second").add(ours, busiestSecond(back))
				newRow("  the last", "s").add(ours, back[len(back)-1].Sub(mended).Seconds())
				share := newRow("40 daemons"+name, "% back in one second")
				for p, fleet := range daemons {
					share.add(p, busiestSecond(whenBack(fleet)))
				}
				if outage == time.Second {
					time.Sleep(10 * time.Second) // or the next would count as the same outage
				}
			}
		})
	}
}

func whenBack(fleet []member) (times []time.Time) {
	for _, m := range fleet {
		times = append(times, m())
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// busiestSecond returns the largest share of the sorted times that lie within a second of each other.
func busiestSecond(times []time.Time) (percent float64) {
	most := 0
	for i, first := range times {
		end, _ := slices.BinarySearchFunc(times, first.Add(time.Second), time.Time.Compare)
		most = max(most, end-i)
	}
	return 100 * float64(most) / float64(len(times))
}

func (d *daemon) written() time.Time {
	d.Await(d.right)
	info, err := os.Stat(d.out("mesh"))
	must(d.b, err)
	return info.ModTime()
}

// timed is a backend that notes when its last watch began.
type timed struct {
	backends.Backend
	began atomic.Value
}

func (b *timed) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	b.began.Store(time.Now())
	return b.Backend.(backends.Watcher).Watch(ctx, prefixes, sink)
}

// feed follows the store at addr as a daemon does, but renders nothing. It counts as back from the start
// of the try that works, since a server that shares two cores with 1,000 clients answers them in bunches.
func (d *data) feed(addr string) member {
	var backend backends.Backend
	var err error
	nodes, prefix := []string{addr}, "/svc"
	switch d.store {
	case "etcd":
		backend, err = etcd.New(etcd.Config{Nodes: nodes})
	case "consul":
		backend, err = consul.New(consul.Config{Nodes: nodes})
	case "redis":
		backend, err = redis.New(redis.Config{Nodes: nodes})
	case "zookeeper":
		backend, err = zookeeper.New(zookeeper.Config{Nodes: nodes})
	case "kubernetes":
		prefix = "/configmaps"
		backend, err = kubernetes.New(kubernetes.Config{Kubeconfig: addr})
	}
	must(d.b, err)
	watcher := &timed{Backend: backend}
	var wrapped backends.Backend = watcher
	if layout, ok := backend.(backends.Layout); ok {
		wrapped = struct {
			*timed
			backends.Layout
		}{watcher, layout}
	}
	feed := backends.NewFeed(wrapped, slog.New(slog.DiscardHandler))
	sub := feed.Subscribe([]backends.Scope{{Prefix: prefix, Keys: []string{"/"}}})
	ctx, stop := context.WithCancel(d.b.Context())
	var running sync.WaitGroup
	var seen sync.Map // for each value of the first key, the start of the watch that brought it
	running.Go(func() { feed.Run(ctx, true, 0) })
	running.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-sub.Changed():
				value, _ := sub.Take()[0].Keys.Get(key(0, 0)[len("/svc"):])
				seen.LoadOrStore(value, watcher.began.Load())
			case <-ctx.Done():
			}
		}
	})
	d.b.Cleanup(func() {
		stop()
		running.Wait()
		backend.Close()
	})
	return func() (at time.Time) {
		testserver.Eventually(d.b, func() error {
			came, ok := seen.Load(d.values[key(0, 0)])
			if at, _ = came.(time.Time); !ok {
				return fmt.Errorf("a feed of %s lacks the last change", d.store)
			}
			return nil
		})
		return at
	}
}

//go:build linux

package bench

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

var watchedStores = []string{"etcd", "consul", "redis", "zookeeper", "kubernetes"}

// withRivals is inTurns for confd, its release and consul-template.
func withRivals(b *testing.B, store string, n int, turn func(program)) {
	inTurns(b, store, n, func(p program) {
		if p.name == "confd" || p.name == "released" || p.name == "consul-template" {
			turn(p)
		}
	})
}

// metered is a daemon with a proxy of its own, and what it had used when it was last marked.
type metered struct {
	*daemon
	proxy *testserver.Proxy
	bytes int64
	busy  time.Duration
}

func (d *data) meter(p program, j job) *metered {
	m := &metered{}
	m.proxy, j.addr = d.proxied()
	m.daemon = d.newSite(p, j).watch()
	return m
}

func (m *metered) mark()       { m.bytes, m.busy = m.proxy.Bytes(), m.cpu() }
func (m *metered) kb() float64 { return float64(m.proxy.Bytes()-m.bytes) / 1000 }

func (m *metered) percentOfCore(span time.Duration) float64 {
	return 100 * (m.cpu() - m.busy).Seconds() / span.Seconds()
}

// BenchmarkUnrelated follows /app and /web, with and without 50,000 busy keys between them.
// The traffic is that of the start, of 10 s with 100 writes a second to /big, and of three changes.
func BenchmarkUnrelated(b *testing.B) {
	const writes, span = 1000, 10 * time.Second
	for _, store := range []string{"etcd", "consul"} {
		for _, big := range []int{0, 50_000} {
			b.Run(fmt.Sprint(store, "/", big), func(b *testing.B) {
				d, folders := newData(b, "", 2, 50), strings.NewReplacer("/svc/s0000", "/app", "/svc/s0001", "/web")
				moved := func(values map[string]string) map[string]string {
					all := map[string]string{}
					for key, value := range values {
						all[folders.Replace(key)] = value
					}
					return all
				}
				own := d.values
				d.values = moved(own)
				for i := range big {
					d.values[fmt.Sprintf("/big/%05d", i)] = "first"
				}
				d.start(store)
				send, j := d.send, d.fleet()
				d.values, d.send = own, func(values map[string]string) error { return send(moved(values)) }
				j.files[0].folder, j.files[1].folder = "/app", "/web"

				name := fmt.Sprintf("%d unrelated keys on %s, ", big, store)
				traffic, memory, cpu := newRow(name+"traffic", "KB"), newRow(name+"memory", "MB"), newRow(name+"CPU", "% of a core")
				var all []*metered
				withRivals(b, store, 1, func(p program) { all = append(all, d.meter(p, j)) })
				for _, m := range all {
					m.busy = m.cpu()
				}
				began := time.Now()
				for i := range writes {
					if time.Sleep(time.Until(began.Add(span * time.Duration(i) / writes))); big > 0 {
						must(b, send(map[string]string{fmt.Sprintf("/big/%05d", i): "second"}))
					}
				}
				for _, m := range all {
					cpu.add(m.program, m.percentOfCore(time.Since(began)))
				}
				for i := range 3 {
					d.change(i, 1)
					for _, m := range all {
						m.settle()
					}
				}
				for _, m := range all {
					traffic.add(m.program, m.kb())
					memory.add(m.program, m.residentMB())
				}
			})
		}
	}
}

// BenchmarkFleetChange changes one of 200 files on Consul.
func BenchmarkFleetChange(b *testing.B) {
	d := newData(b, "consul", 200, 50)
	times := newRow("fleet-change, consul", "ms")
	withRivals(b, d.store, (*rounds+1)/2, func(p program) {
		daemon := d.newSite(p, d.fleet()).watch()
		defer daemon.close()
		for range changesPerTurn {
			ms, _ := daemon.timeChange(1)
			times.add(p, ms)
		}
	})
	// Apart, so that the proxy is in no timing.
	traffic, connections := newRow("fleet-change traffic, consul", "KB"), newRow("its connections", "")
	withRivals(b, d.store, 1, func(p program) {
		m := d.meter(p, d.fleet())
		defer m.close()
		for range changesPerTurn {
			m.mark()
			m.timeChange(1)
			traffic.add(p, m.kb())
		}
		connections.add(p, float64(m.proxy.Connections()))
	})
}

// BenchmarkIdle gives what one daemon that watches 10,000 keys costs itself and a store in which others write once a second.
func BenchmarkIdle(b *testing.B) {
	// Long enough to hold the collection that Go forces every two minutes.
	const span = 130 * time.Second
	subjects, stores := map[string][]*metered{}, map[string]*data{}
	for _, store := range watchedStores {
		d, start := newData(b, store, 1000, 10), newRow("start traffic, "+store, "KB")
		withRivals(b, store, 1, func(p program) {
			m := d.meter(p, d.mesh())
			start.add(p, m.kb())
			subjects[store], stores[store] = append(subjects[store], m), d
		})
	}
	time.Sleep(5 * time.Second)
	var idle sync.WaitGroup
	for store, d := range stores {
		for _, m := range subjects[store] {
			m.mark()
		}
		idle.Go(func() {
			for began := time.Now(); time.Since(began) < span; time.Sleep(time.Second) {
				// There, every ConfigMap is the daemon's.
				if store != "kubernetes" && d.send(map[string]string{"/other": time.Now().String()}) != nil {
					b.Error("cannot write to", store)
				}
			}
		})
	}
	idle.Wait()
	for _, store := range watchedStores {
		cpu, traffic, connections := newRow("idle CPU, "+store, "% of a core"), newRow("idle traffic, "+store, "B/s"), newRow("connections made, "+store, "")
		for _, m := range subjects[store] {
			cpu.add(m.program, m.percentOfCore(span))
			traffic.add(m.program, 1000*m.kb()/span.Seconds())
			connections.add(m.program, float64(m.proxy.Connections()))
			m.close()
		}
	}
}

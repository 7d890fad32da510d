//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

const (
	// changesPerTurn is how many changes one daemon is timed on.
	changesPerTurn = 5
	rest           = 25 * time.Second
)

func timeOnce(d *data, j job, name string, n int) {
	r := newRow(name, "ms")
	inTurns(d.b, d.store, n, func(p program) { r.add(p, d.newSite(p, j).once()) })
}

func BenchmarkEntrypoint(b *testing.B) {
	d := newData(b, "env", 5, 4)
	timeOnce(d, d.fleet(), "entrypoint", 10**rounds)
}

func BenchmarkMesh(b *testing.B) {
	for _, store := range []string{"etcd", "consul"} {
		b.Run(store, func(b *testing.B) {
			d := newData(b, store, 1000, 10)
			timeOnce(d, d.mesh(), "mesh, "+store, 2**rounds)
		})
	}
}

func BenchmarkFleet(b *testing.B) {
	d := newData(b, "etcd", 200, 50)
	timeOnce(d, d.fleet(), "fleet", 2**rounds)
}

func BenchmarkChange(b *testing.B) { timeChanges(b, "etcd", "change") }

func BenchmarkKubernetes(b *testing.B) { timeChanges(b, "kubernetes", "change, kubernetes") }

func timeChanges(b *testing.B, store, name string) {
	d, r := newData(b, store, 2, 10), newRow(name, "ms")
	inTurns(b, d.store, *rounds, func(p program) {
		daemon := d.newSite(p, d.mesh()).watch()
		defer daemon.close()
		for range changesPerTurn {
			ms, _ := daemon.timeChange(1)
			r.add(p, ms)
		}
	})
}

func BenchmarkMeshChange(b *testing.B) {
	for _, store := range []string{"etcd", "consul"} {
		b.Run(store, func(b *testing.B) {
			d := newData(b, store, 1000, 10)
			times, traffic := newRow("mesh-change, "+store, "ms"), newRow("mesh-change traffic, "+store, "KB")
			busy, rested := newRow("memory after changes, "+store, "MB"), newRow("memory at rest, "+store, "MB")
			inTurns(b, store, (*rounds+1)/2, func(p program) {
				daemon := d.newSite(p, d.mesh()).watch()
				defer daemon.close()
				for range changesPerTurn {
					ms, _ := daemon.timeChange(1)
					times.add(p, ms)
				}
				busy.add(p, daemon.residentMB())
			})
			// Apart, so that the proxy is in no timing. Each has a store of its own, so that all can rest at once.
			var resting []*daemon
			inTurns(b, store, 1, func(p program) {
				d := newData(b, store, 1000, 10)
				j, proxy := d.mesh(), testserver.NewProxy(b, d.addr)
				j.addr = proxy.Addr
				daemon := d.newSite(p, j).watch()
				resting = append(resting, daemon)
				for range 3 {
					before := proxy.Bytes()
					daemon.timeChange(1)
					traffic.add(p, float64(proxy.Bytes()-before)/1000)
				}
			})
			time.Sleep(rest)
			for _, daemon := range resting {
				rested.add(daemon.program, daemon.residentMB())
				daemon.close()
			}
		})
	}
}

func BenchmarkRollout(b *testing.B) {
	d, nginx := newData(b, "etcd", 60, 2), testserver.NewNginx(b)
	times, checks, reloads := newRow("rollout", "ms"), newRow("rollout checks", "runs"), newRow("rollout reloads", "runs")
	inTurns(b, d.store, (*rounds+1)/2, func(p program) {
		s := d.newSite(p, d.fleet())
		s.write("nginx.conf", nginx.Localize(fmt.Sprintf("events {}\nhttp {\ninclude %s;\n}\n", s.out("s*"))))
		s.job.check = fmt.Sprintf("echo >>checks; %s -t -c %s", filepath.Join(nginx.Bin, "nginx"), filepath.Join(s.dir, "nginx.conf"))
		daemon := s.watch()
		defer daemon.close()
		for range changesPerTurn {
			s.write("checks", "")
			ms, n := daemon.timeChange(d.services)
			ran, err := os.ReadFile(filepath.Join(s.dir, "checks"))
			must(b, err)
			times.add(p, ms)
			checks.add(p, float64(len(ran)))
			reloads.add(p, float64(n))
		}
	})
}

func BenchmarkStorm(b *testing.B) {
	const writes, span = 500, 5 * time.Second
	d, reloads, cpu := newData(b, "etcd", 100, 10), newRow("storm reloads", "runs"), newRow("storm CPU", "ms")
	inTurns(b, d.store, (*rounds+1)/2, func(p program) {
		daemon := d.newSite(p, d.mesh()).watch()
		defer daemon.close()
		before, began := daemon.cpu(), time.Now()
		for i := range writes {
			time.Sleep(time.Until(began.Add(span * time.Duration(i) / writes)))
			d.change(i, 1)
		}
		n, _ := daemon.settle()
		reloads.add(p, float64(n))
		cpu.add(p, milliseconds(daemon.cpu()-before))
	})
}

//go:build linux

package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/internal/testserver"
)

func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		what                     string
		services, endpoints, per int
		job                      func(*data) job
	}{
		{"keys", 1000, 10, 10, (*data).mesh}, {"resources", 200, 50, 1, (*data).fleet}, {"for_each files", 1000, 10, 1, (*data).each},
	} {
		b.Run(c.what, func(b *testing.B) {
			type size struct {
				*data
				once, resident, change *row
			}
			var sizes [2]size
			for i, services := range []int{c.services, 10 * c.services} {
				name := fmt.Sprint(services*c.per, " ", c.what)
				sizes[i] = size{
					data: newData(b, "etcd", services, c.endpoints),
					once: newRow(name+", -onetime", "ms"), resident: newRow(name+", resident", "MB"), change: newRow(name+", one change", "ms"),
				}
			}
			small, large := &sizes[0], &sizes[1]
			large.once.base, large.resident.base, large.change.base = small.once, small.resident, small.change
			programs := []program{install(b, "confd")}
			if *paths["released"] != "" {
				programs = append(programs, install(b, "released"))
			}
			// The sizes take turns, since a shared machine's speed drifts.
			for range *rounds {
				for _, p := range programs {
					for _, s := range sizes {
						s.once.add(p, s.newSite(p, c.job(s.data)).once())
					}
				}
			}
			for _, p := range programs {
				var daemons [len(sizes)]*daemon
				for i, s := range sizes {
					daemons[i] = s.newSite(p, c.job(s.data)).watch()
				}
				for range *rounds {
					for i, s := range sizes {
						ms, _ := daemons[i].timeChange(1)
						s.change.add(p, ms)
					}
				}
				for i, s := range sizes {
					s.resident.add(p, daemons[i].residentMB())
					daemons[i].close()
				}
			}
		})
	}
}

// BenchmarkLeaderLoss kills the leader of three, and times a write that follows until 100 daemons have it.
func BenchmarkLeaderLoss(b *testing.B) {
	d, p := newData(b, "", 100, 10), install(b, "confd")
	members := testserver.StartEtcdCluster(b, 3, testserver.EtcdOptions{})
	d.store = "etcd"
	d.onEtcd(members)
	var daemons []*daemon
	for range 100 {
		daemons = append(daemons, d.newSite(p, d.mesh()).launch())
	}
	allRight := func(since time.Time) float64 {
		for _, daemon := range daemons {
			daemon.Await(daemon.right)
		}
		return milliseconds(time.Since(since))
	}
	allRight(time.Now())
	calm, loss := newRow("100 daemons, one change", "ms"), newRow("100 daemons, leader killed", "ms")
	for range 3 {
		time.Sleep(3 * time.Second)
		began := time.Now()
		d.change(0, 1)
		calm.add(p, allRight(began))

		time.Sleep(3 * time.Second)
		leader := slices.IndexFunc(members, leads)
		members[leader].Kill()
		began = time.Now()
		d.values[key(1, 0)] = fmt.Sprint("127.0.0.2:", d.writes)
		members[(leader+1)%3].Do(func(ctx context.Context, c *clientv3.Client) error {
			// A write that was sent on to the dead leader would wait for seconds.
			ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			_, err := c.Put(ctx, key(1, 0), d.values[key(1, 0)])
			return err
		})
		loss.add(p, allRight(began))
		members[leader].Start()
	}
}

func leads(member *testserver.Etcd) (leader bool) {
	member.Do(func(ctx context.Context, c *clientv3.Client) error {
		s, err := c.Status(ctx, member.URL)
		leader = err == nil && s.Leader == s.Header.MemberId
		return err
	})
	return leader
}

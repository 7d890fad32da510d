//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/resource/status"
)

// counted is a store that says how many requests it has had from those who use addr.
type counted struct {
	addr     string
	put      func(map[string]string)
	requests func() float64
}

func total(pattern, text string) (sum float64) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(match[1], 64)
		sum += n
	}
	return sum
}

func countedEtcd(b *testing.B) counted {
	server := testserver.StartEtcd(b, testserver.EtcdOptions{})
	return counted{server.Addr, server.PutAll, func() float64 {
		request, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, server.URL+"/metrics", nil)
		response, err := http.DefaultClient.Do(request)
		must(b, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(b, err)
		return total(`(?m)^grpc_server_msg_received_total\{.*\} (\S+)`, string(text))
	}}
}

func countedRedis(b *testing.B) counted {
	server := testserver.StartRedis(b, testserver.RedisOptions{})
	return counted{server.Addr, server.PutAll, func() float64 {
		return total(`total_commands_processed:(\d+)`, fmt.Sprint(server.Do("INFO", "stats")))
	}}
}

// countedConsul counts in a proxy, since Consul keeps no total.
func countedConsul(b *testing.B) counted {
	server := testserver.StartConsul(b, testserver.ConsulOptions{})
	var requests, dials atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Addr})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport = &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 1000, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		// Consul takes 200 connections from one address, and real hosts would each have their own.
		from := &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+dials.Add(1)%100))}
		return (&net.Dialer{LocalAddr: from}).DialContext(ctx, network, addr)
	}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	b.Cleanup(front.Close)
	return counted{front.Listener.Addr().String(), server.PutAll, func() float64 { return float64(requests.Load()) }}
}

// waves is a fleet whose daemons reach their store through a proxy that counts.
type waves struct {
	*data
	counted
	proxy *testserver.Proxy
	sites []*site
}

const wavesHosts = 100

// BenchmarkWaves takes a change through a fleet. Its two sizes of wave show what each wave costs.
func BenchmarkWaves(b *testing.B) {
	for _, store := range []struct {
		name  string
		start func(*testing.B) counted
	}{{"etcd", countedEtcd}, {"consul", countedConsul}, {"redis", countedRedis}} {
		for _, c := range []struct{ most, waves int }{{25, 8}, {5, 22}} {
			b.Run(fmt.Sprint(store.name, "/", c.waves), func(b *testing.B) {
				w := &waves{data: newData(b, "", 2, 10), counted: store.start(b)}
				w.store, w.proxy = store.name, testserver.NewProxy(b, w.counted.addr)
				w.send = func(values map[string]string) error { w.put(values); return nil }
				w.put(w.values)
				p := install(b, "confd")
				w.launch(p, c.most)
				name := fmt.Sprintf("%d hosts on %s", wavesHosts, store.name)
				if c.most == 25 {
					w.atRest(p, name+" at rest")
				}
				w.changes(p, fmt.Sprintf("%s, %d waves", name, c.waves))
			})
		}
	}
}

func (w *waves) command(s *site, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.b.Context(), s.program.path, append(args, "-confdir", s.dir, "-config-file", os.DevNull, "-backend", w.store, "-node", w.proxy.Addr)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (w *waves) launch(p program, most int) {
	for i := range wavesHosts {
		s := w.newSite(p, w.mesh())
		s.write("conf.d/mesh.toml", fmt.Sprintf("[template]\nsrc = 't'\ndest = 'out/mesh'\nkeys = ['/svc']\nreload_cmd = 'true'\n[rollout]\nname = 'edge'\nmax_unavailable = %d", most))
		s.write("templates/t", `{{range lsdir "/svc"}}upstream {{.}} {
{{range gets (printf "/svc/%s/*" .)}}  server {{.Value}};
{{end}}}
{{end}}`)
		testserver.StartCmd(w.b, w.command(s, "-watch", "-host-id", fmt.Sprintf("web-%04d.example.com", i)))
		w.sites = append(w.sites, s)
	}
	testserver.Eventually(w.b, func() error {
		if n := len(w.gate().Hosts); n != wavesHosts {
			return fmt.Errorf("%d hosts have joined", n)
		}
		return nil
	})
}

func (w *waves) gate() (fleet status.Fleet) {
	var errs strings.Builder
	cmd := w.command(w.sites[0], "rollout", "status", "-json", "-wait", "2m")
	cmd.Stderr = &errs
	out, err := cmd.Output()
	if err != nil {
		w.b.Fatalf("%v\n%s%s", err, out, &errs)
	}
	must(w.b, json.Unmarshal(out, &fleet))
	return fleet
}

// meter returns a function that adds the load during work to three rows, divided by per.
func (w *waves) meter(p program, name, unit string, per float64) func(work func()) {
	requests, bytes, connections := newRow(name, "requests"+unit), newRow(name, "KB"+unit), newRow(name, "new connections"+unit)
	return func(work func()) {
		r, b, c := w.requests(), w.proxy.Bytes(), w.proxy.Connections()
		work()
		requests.add(p, (w.requests()-r)/per)
		bytes.add(p, float64(w.proxy.Bytes()-b)/1000/per)
		connections.add(p, float64(w.proxy.Connections()-c)/per)
	}
}

func (w *waves) atRest(p program, name string) {
	// The daemons have started together, and their first checks would come together too.
	w.change(0, 1)
	w.gate()
	const span = time.Minute
	time.Sleep(quiet)
	w.meter(p, name, "/s", span.Seconds())(func() { time.Sleep(span) })
}

func (w *waves) changes(p program, name string) {
	times, measure := newRow(name, "s"), w.meter(p, name, "", 1)
	for range (*rounds + 1) / 2 {
		measure(func() {
			began := time.Now()
			w.change(0, 1)
			w.gate()
			times.add(p, time.Since(began).Seconds())
			time.Sleep(quiet) // for the last reads of the record
		})
		for _, s := range w.sites {
			must(w.b, s.right())
		}
	}
}

//go:build linux

package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

// BenchmarkChurn gives what steady changes cost nginx: the requests that its keep-alive clients lose, and its old workers.
func BenchmarkChurn(b *testing.B) {
	const span = 40 * time.Second
	p := install(b, "confd")
	for _, c := range []struct {
		name, directive string
		flags           []string
	}{
		{"default pacing", "", nil},
		{"worker_shutdown_timeout 5s", "worker_shutdown_timeout 5s;", nil},
		{"min_reload_interval 10s", "", []string{"-min-reload-interval", "10s"}},
		{"both", "worker_shutdown_timeout 5s;", []string{"-min-reload-interval", "10s"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			d, nginx := newData(b, "etcd", 1, 2), testserver.NewNginx(b)
			// The answer at /stream lasts until its client goes, as a WebSocket or a long download does.
			app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/stream" {
					<-r.Context().Done()
				}
			}))
			b.Cleanup(app.Close)
			s := d.newSite(p, d.mesh())
			s.job.watch, s.job.reload = true, fmt.Sprintf("echo >>reloads; %s -s reload", filepath.Join(nginx.Bin, "nginx"))
			s.write("out/mesh", "")
			conf := fmt.Sprintf("events {}\n%s\nhttp {\ninclude %s;\nserver { listen 80; location / { proxy_pass %s; } }\n}\n", c.directive, s.out("mesh"), app.URL)
			must(b, os.WriteFile(filepath.Join(nginx.Dir, "nginx.conf"), []byte(nginx.Localize(conf)), 0o644))
			nginx.Start()
			cmd := p.configure(s, s.job)
			cmd.Args = append(cmd.Args, c.flags...)
			testserver.StartCmd(b, cmd).Await(s.right)

			load, most := testserver.StartLoad(nginx.Addr, "any", 20, 20*time.Millisecond), 0
			for began, i := time.Now(), 0; time.Since(began) < span; i++ {
				d.change(0, 1)
				if i%5 == 0 {
					conn, err := net.Dial("tcp", nginx.Addr)
					must(b, err)
					fmt.Fprint(conn, "GET /stream HTTP/1.0\r\n\r\n")
					time.AfterFunc(25*time.Second, func() { conn.Close() })
					b.Cleanup(func() { conn.Close() })
					workers, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", nginx.PID()))
					must(b, err)
					most = max(most, len(strings.Fields(string(workers)))-1)
				}
				time.Sleep(100 * time.Millisecond)
			}
			sent, lost := load.Stop()
			reloads, err := os.ReadFile(filepath.Join(s.dir, "reloads"))
			must(b, err)
			newRow("churn, "+c.name+", reloads", "runs").add(p, float64(len(reloads)))
			newRow("churn, "+c.name+", lost", "% of requests").add(p, 100*float64(len(lost))/float64(sent))
			newRow("churn, "+c.name+", old workers", "at most").add(p, float64(most))
		})
	}
}

//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/internal/testserver"
)

// BenchmarkServices follows 500 of Consul's services through keys = ["/"], and changes the last of them.
func BenchmarkServices(b *testing.B) {
	const services, instances = 500, 3
	d, p := newData(b, "", 0, 0), install(b, "confd")
	server := testserver.StartConsul(b, testserver.ConsulOptions{})
	register := func(service, node, port int, status string) {
		name := serviceName(service)
		server.Register(fmt.Sprint("n", (service+node)%100), api.AgentService{Service: name, ID: name, Port: port}, status, "")
	}
	for i := range services * instances {
		register(i/instances, i%instances, 80, api.HealthPassing)
	}
	proxy, s := testserver.NewProxy(b, server.Addr), d.newSite(p, job{})
	s.write("confd.toml", "")
	s.write("templates/all", `{{range gets "/s*/*/port"}}{{.Key}}={{.Value}};{{end}}`)
	s.write("conf.d/all.toml", fmt.Sprintf("[template]\nsrc = \"all\"\ndest = %q\nkeys = [\"/\"]\n", s.out("all")))
	cmd := exec.Command(p.path, "-watch", "-confdir", ".", "-config-file", "confd.toml", "-backend", "consul-services", "-node", proxy.Addr)
	cmd.Dir, cmd.Env = s.dir, s.env
	confd := &daemon{site: s, Process: testserver.StartCmd(b, cmd)}
	await := func(port int, present bool) {
		for deadline := time.Now().Add(testserver.Patience); ; time.Sleep(2 * time.Millisecond) {
			if text, err := os.ReadFile(s.out("all")); err == nil && strings.Contains(string(text), fmt.Sprintf("=%d;", port)) == present {
				return
			}
			if time.Now().After(deadline) {
				b.Fatalf("the change never came\n%s", confd.Log())
			}
		}
	}
	await(80, true)
	for _, c := range []struct {
		what  string
		pause time.Duration
		port  func(round int) int
	}{
		{"health", time.Second, func(int) int { return 81 }},
		{"port", time.Second, func(round int) int { return 1000 + round }},
		{"port, with no pause", 0, func(round int) int { return 2000 + round }},
	} {
		register(services-1, 0, c.port(-1), api.HealthPassing)
		await(c.port(-1), true)
		took, traffic := newRow("500 services, "+c.what, "ms"), newRow("  its traffic", "KB")
		for round := range *rounds {
			time.Sleep(c.pause)
			status := api.HealthPassing
			if c.what == "health" && round%2 == 0 {
				status = api.HealthCritical
			}
			began, bytes := time.Now(), proxy.Bytes()
			register(services-1, 0, c.port(round), status)
			await(c.port(round), status == api.HealthPassing)
			took.add(p, milliseconds(time.Since(began)))
			traffic.add(p, float64(proxy.Bytes()-bytes)/1000)
		}
		b.Logf("%s: %.0f ms", c.what, took.samples[p.name])
	}
	const span = 34 * time.Second
	bytes, cpu := proxy.Bytes(), confd.cpu()
	time.Sleep(span)
	newRow("500 services, idle CPU", "% of a core").add(p, 100*(confd.cpu()-cpu).Seconds()/span.Seconds())
	newRow("500 services, idle traffic", "B/s").add(p, float64(proxy.Bytes()-bytes)/span.Seconds())
	newRow("500 services, connections made", "").add(p, float64(proxy.Connections()))
}

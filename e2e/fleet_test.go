package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/resource/status"
)

// leanBinary has no race detector, which many daemons on few cores cannot afford. The commands still have it.
var leanBinary = sync.OnceValues(func() (string, error) {
	path := binary + "-lean"
	return path, build(path, []string{"CGO_ENABLED=0"}, "-race=false", "-tags=minimal,etcd,consul,redis,kubernetes")
})

type fleetStore interface {
	PutAll(map[string]string)
	Delete(...string)
}

var fleetStores = map[string]func(*testing.T) (fleetStore, string){
	"etcd": func(t *testing.T) (fleetStore, string) {
		server := testserver.StartEtcd(t, testserver.EtcdOptions{})
		return server, server.Addr
	},
	"consul": func(t *testing.T) (fleetStore, string) {
		server := testserver.StartConsul(t, testserver.ConsulOptions{})
		return server, server.Addr
	},
	"redis": func(t *testing.T) (fleetStore, string) {
		server := testserver.StartRedis(t, testserver.RedisOptions{})
		return server, server.Addr
	},
}

// fleet is the hosts of one rollout. Its own site is the operator's, where no daemon runs.
type fleet struct {
	*site
	store fleetStore
	flags []string
	hosts []*fleetHost
}

type fleetHost struct {
	*site
	id    string
	confd *testserver.Process
}

func newFleet(t *testing.T, backend string, files map[string]string) *fleet {
	store, addr := fleetStores[backend](t)
	return &fleet{site: newSite(t, files), store: store, flags: []string{"-backend", backend, "-node", addr}}
}

func (f *fleet) put(key, value string) { f.store.PutAll(map[string]string{key: value}) }

func (f *fleet) join(s *site) {
	h := &fleetHost{site: s, id: fmt.Sprintf("host%02d", len(f.hosts))}
	s.env = append(s.env, "CONFD_HOST_ID="+h.id, "HOST="+h.id, "SHARED="+f.dir)
	f.hosts = append(f.hosts, h)
	f.launch(h)
}

func (f *fleet) launch(h *fleetHost) {
	program, err := leanBinary()
	must(f.t, err)
	cmd := h.command(append([]string{"-watch"}, f.flags...)...)
	cmd.Path = program
	h.confd = testserver.StartCmd(f.t, cmd)
}

func (f *fleet) host(id string) *fleetHost {
	return f.hosts[slices.IndexFunc(f.hosts, func(h *fleetHost) bool { return h.id == id })]
}

// run returns the output of a command of the operator's, and checks its exit status.
func (f *fleet) run(want int, args ...string) string {
	f.t.Helper()
	cmd := f.command(slices.Concat(args, f.flags)...)
	var log strings.Builder
	cmd.Stderr = &log
	out, _ := cmd.Output()
	if code := cmd.ProcessState.ExitCode(); code != want {
		f.t.Fatalf("confd %s exited %d, want %d:\n%s%s", args, code, want, out, &log)
	}
	if want == 2 {
		return log.String()
	}
	return string(out)
}

// verdict waits as a pipeline does.
func (f *fleet) verdict(want int) (s status.Fleet) {
	f.t.Helper()
	must(f.t, json.Unmarshal([]byte(f.run(want, "rollout", "status", "-json", "-wait", "3m")), &s))
	return s
}

func (f *fleet) awaitJoined() {
	f.t.Helper()
	testserver.Eventually(f.t, func() error { return equal("the number of hosts", len(f.verdict(0).Hosts), len(f.hosts)) })
}

// awaitVerdictOn waits until the host's last change is one of that key, and has passed health_cmd.
func (h *fleetHost) awaitVerdictOn(key string) {
	h.t.Helper()
	testserver.Eventually(h.t, func() error {
		var changes []status.Change
		out, _ := h.command("history", "-json").Output()
		must(h.t, json.Unmarshal(out, &changes))
		return cmp.Or(contains(changes[0].Cause.Text(10), key), equal("the outcome", changes[0].Outcome, status.Applied))
	})
}

func (f *fleet) awaitAll(want string) {
	f.t.Helper()
	for _, h := range f.hosts {
		h.await("out", want)
	}
}

// reloads returns the hosts that have begun a reload with that value, in order, and how many were at it at once.
func (f *fleet) reloads(value string) (hosts []string, most int) {
	busy := 0
	for line := range strings.Lines(f.read("reloads")) {
		switch words := strings.Fields(line); {
		case len(words) < 3 || words[2] != value:
		case words[0] == "end":
			busy--
		default:
			hosts, busy = append(hosts, words[1]), busy+1
			most = max(most, busy)
		}
	}
	return hosts, most
}

var fleetFiles = map[string]string{
	"conf.d/app.toml": `[template]
src = "t"
dest = "out"
prefix = "/app"
keys = ["/"]
reload_cmd = "sh reload"
health_cmd = "! grep -q bad out"
health_timeout = "15s"

[rollout]
name = "edge"
max_unavailable = "25%"
bake = "0s"
live_keys = ["/live"]`,
	"templates/t": `{{getv "/staged"}} {{getv "/live"}}`,
	// The sleep makes the hosts that are let in together overlap.
	"reload": `read -r value _ <out
echo "begin $HOST $value" >>"$SHARED/reloads"
sleep 0.5
while [ -e "$SHARED/hold-$value" ]; do sleep 0.1; done
echo "end $HOST $value" >>"$SHARED/reloads"`,
}

func TestAFleetOfTwenty(t *testing.T) {
	t.Parallel()
	for backend := range fleetStores {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, backend, fleetFiles)
			f.store.PutAll(map[string]string{"/app/staged": "first", "/app/live": "1"})
			must(t, contains(f.run(2, "rollout", "status"), "no daemon with these resources has created it yet"))
			for range 20 {
				f.join(newSite(t, fleetFiles))
			}
			f.awaitJoined()
			f.awaitAll("first 1")
			f.goodChange()
			f.badChange()
			f.startsDuringAHalt()
			f.killedCanary()
			f.steering()
			f.lostRecord()
			for _, h := range f.hosts {
				stop(t, h.confd)
			}
		})
	}
}

func (f *fleet) goodChange() {
	f.put("/app/staged", "good")
	f.verdict(0)
	f.awaitAll("good 1")
	hosts, most := f.reloads("good")
	if len(hosts) != len(f.hosts) || most > len(f.hosts)/4 {
		f.t.Fatalf("%d at once of %s", most, hosts)
	}
	beforeSecond, _, _ := strings.Cut(f.read("reloads"), "begin "+hosts[1]+" good")
	must(f.t, contains(beforeSecond, "end "+hosts[0]+" good"))
}

func (f *fleet) badChange() {
	f.put("/app/staged", "bad")
	s := f.verdict(1)
	f.awaitAll("good 1")
	hosts, _ := f.reloads("bad")
	must(f.t, equal("the hosts that took it", strings.Join(hosts, " "), s.HaltedBy))
	text := f.run(1, "rollout", "status", "edge")
	for _, want := range []string{"/app/staged changed", "halted by " + s.HaltedBy + ": ", "health_cmd"} {
		must(f.t, contains(text, want))
	}
	f.put("/app/live", "2")
	f.awaitAll("good 2")
}

func (f *fleet) startsDuringAHalt() {
	h := f.hosts[7]
	h.confd.Kill()
	must(f.t, os.Remove(h.path("out")))
	f.launch(h)
	h.await("out", "good 2")
	testserver.Eventually(f.t, func() error {
		out, _ := h.command("status").CombinedOutput()
		return contains(strings.Join(strings.Fields(string(out)), " "), "app held")
	})

	fresh := newSite(f.t, fleetFiles)
	must(f.t, contains(fresh.once(0, append([]string{"-sync-only"}, f.flags...)...), "holds back a change"))
	fresh.want("out", "good 2")
	must(f.t, equal("the render", f.run(0, "render", "app"), "good 2"))
	// The next write to a staged key would bring the halted value along.
	must(f.t, equal("the render of a write", f.run(0, "render", "app", "-set", "/app/other=1"), "bad 2"))
	must(f.t, contains(f.run(1, "diff", "-set", "/app/other=1"), "+bad 2"))
}

// holdCanary returns once the canary is in its reload of value, for the nth time.
func (f *fleet) holdCanary(value string, n int, begin func()) *fleetHost {
	f.write("hold-"+value, "")
	begin()
	var hosts []string
	testserver.Eventually(f.t, func() error {
		hosts, _ = f.reloads(value)
		return equal("the number of reloads with "+value, len(hosts), n)
	})
	return f.host(hosts[n-1])
}

func (f *fleet) killedCanary() {
	canary := f.holdCanary("fatal", 1, func() { f.put("/app/staged", "fatal") })
	must(f.t, contains(f.run(3, "rollout", "status", "-wait", "1s"), "1 applying"))
	canary.confd.Kill()
	s := f.verdict(1)
	must(f.t, equal("the host that has halted it", s.HaltedBy, canary.id))
	must(f.t, contains(s.Reason, "stopped reporting"))
	canary.want("out", "fatal 2")
	must(f.t, os.Remove(f.path("hold-fatal")))
	f.launch(canary)
	f.awaitAll("good 2")
	hosts, _ := f.reloads("fatal")
	must(f.t, equal("the hosts that took it", strings.Join(hosts, " "), canary.id))
}

func (f *fleet) steering() {
	f.holdCanary("fatal", 2, func() { f.run(0, "rollout", "retry") })
	f.run(0, "rollout", "promote")
	must(f.t, contains(f.run(0, "rollout", "abort", "-json"), `"reason": "aborted by an operator"`))
	must(f.t, os.Remove(f.path("hold-fatal")))
	f.awaitAll("good 2")
	f.run(1, "rollout", "abort")
	f.run(0, "rollout", "release")
	f.verdict(0)
	f.awaitAll("fatal 2")
}

func (f *fleet) lostRecord() {
	record, last := f.verdict(0).Record, "fatal"
	for _, c := range []struct {
		fault string
		lose  func()
	}{
		{"damaged", func() { f.put(record, "{") }},
		{"gone", func() { f.store.Delete(record) }},
	} {
		c.lose()
		f.put("/app/staged", c.fault)
		for _, h := range f.hosts {
			awaitLog(h.confd, "it is "+c.fault)
		}
		// A host that has the later live key has seen the staged one too.
		f.put("/app/live", c.fault)
		f.awaitAll(last + " " + c.fault)
		must(f.t, contains(f.run(2, "rollout", "status"), "confd rollout reset edge"))

		h := f.hosts[3]
		h.awaitVerdictOn("/app/live")
		h.confd.Kill()
		f.launch(h)
		awaitLog(h.confd, "it is "+c.fault)
		h.want("out", last+" "+c.fault)
		must(f.t, equal("the exit status of confd render", testserver.StartCmd(f.t, h.command(append([]string{"render", "app"}, f.flags...)...)).Wait(), 1))
		hosts, _ := f.reloads(c.fault)
		must(f.t, equal("the number of hosts that took it", len(hosts), 0))

		f.run(0, "rollout", "reset")
		f.verdict(0)
		f.awaitAll(c.fault + " " + c.fault)
		last = c.fault
	}
}

func TestTheGateWaitsThroughAnOutageAndForTheFirstRecord(t *testing.T) {
	t.Parallel()
	for backend := range fleetStores {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, backend, fleetFiles)
			f.store.PutAll(map[string]string{"/app/staged": "first", "/app/live": "1"})
			proxy := testserver.NewProxy(t, f.flags[3])
			args := []string{"rollout", "status", "-backend", backend, "-node", proxy.Addr, "-wait"}
			proxy.Cut()
			gate := f.start(append(args, "1h")...)
			must(t, equal("the exit status of a wait that ends in the outage", f.start(append(args, "1s")...).Wait(), 2))
			awaitLog(gate, "Still waiting")
			proxy.Mend()
			awaitLog(gate, "has created it yet")
			f.join(newSite(t, fleetFiles))
			must(t, equal("the exit status", gate.Wait(), 0))
		})
	}
}

func TestABadValueCostsRequestsOnOneNginx(t *testing.T) {
	t.Parallel()
	const resource = `[template]
src = "t"
dest = "/etc/nginx/nginx.conf"
keys = ["/edge"]
check_cmd = "nginx -t -c {{.src}}"
reload_cmd = "nginx -s reload"
health_cmd = "bash healthy"
health_timeout = "15s"

[rollout]
name = "edge"
bake = "1s"`
	const conf = `events {} http { server { listen 80; location / { proxy_pass http://{{getv "/edge/upstream"}}; } } }`
	f, good := newFleet(t, "etcd", map[string]string{"conf.d/edge.toml": resource, "templates/t": conf}), upstream(t, "a")
	f.put("/edge/upstream", good)
	addrs := map[string]string{}
	for i := range 4 {
		nginx := testserver.NewNginx(t)
		s := newSite(t, map[string]string{"conf.d/edge.toml": nginx.Localize(resource), "templates/t": nginx.Localize(conf)})
		s.prependPath(nginx.Bin)
		s.env = append(s.env, "ADDR="+nginx.Addr)
		s.write("healthy", `exec 3<>"/dev/tcp/${ADDR/://}" && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -q '^HTTP.* 200 ' <&3`)
		s.write(filepath.Join(nginx.Dir, "nginx.conf"), nginx.Localize(strings.Replace(conf, `{{getv "/edge/upstream"}}`, good, 1)))
		nginx.Start()
		f.join(s)
		addrs[f.hosts[i].id] = nginx.Addr
	}
	f.awaitJoined()

	stopLoad := load(t, addrs)
	f.put("/edge/upstream", testserver.Addr(t)) // where nothing listens
	canary := f.verdict(1).HaltedBy
	awaitAnswers(t, addrs[canary], "edge", "a")
	for id, answers := range stopLoad() {
		if lost := len(answers) > 1; answers["a"] == 0 || lost != (id == canary) || lost && answers["502"] == 0 {
			t.Errorf("the canary is %s, and %s has answered %v", canary, id, answers)
		}
	}

	f.put("/edge/upstream", upstream(t, "b"))
	f.verdict(0)
	for _, addr := range addrs {
		awaitAnswers(t, addr, "edge", "b")
	}
}

// load keeps asking each address. The function that ends it returns how often each has given which answer.
func load(t *testing.T, addrs map[string]string) func() map[string]map[string]int {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	all := map[string]map[string]int{}
	for id, addr := range addrs {
		answers := map[string]int{}
		all[id] = answers
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				answers[get(addr, "edge")]++
			}
		})
	}
	return func() map[string]map[string]int {
		cancel()
		running.Wait()
		return all
	}
}

func TestRolloutExample(t *testing.T) {
	t.Parallel()
	consul := testserver.StartConsul(t, testserver.ConsulOptions{})
	s := newExample(t, "rollout", func(text string) string { return text })
	s.prependPath(filepath.Dir(testserver.Program(t, "consul")))
	s.prependPath(filepath.Dir(binary))
	cmd := exec.Command("sh", "demo.sh")
	cmd.Dir, cmd.Env = s.dir, append(s.env, "CONSUL_HTTP_ADDR="+consul.Addr, "CONFD_CONFIG_FILE="+os.DevNull, "TMPDIR="+t.TempDir())
	demo := testserver.StartCmd(t, cmd)
	must(t, equal("the exit status", demo.Wait(), 0))
	for _, want := range []string{"Released: ", "halted by web1: ", "web1 has run with workers: 4 8 0 8\n", "web2 has run with workers: 4 8\n", "web3 has run with workers: 4 8\n"} {
		must(t, contains(demo.Log(), want))
	}
}

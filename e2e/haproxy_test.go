package e2e

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

func TestHAProxyExample(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	program, dir, addr := testserver.Program(t, "haproxy"), t.TempDir(), testserver.Addr(t)
	s := newExample(t, "haproxy", strings.NewReplacer("/etc/haproxy", dir, "/run", dir, "bind :80", "bind "+addr).Replace)
	s.prependPath(filepath.Dir(program))
	etcd.Put("/myapp/upstream/a", upstream(t, "a"))
	s.once(0, "-node", etcd.URL, "-sync-only")
	testserver.Start(t, program, "-W", "-db", "-p", dir+"/haproxy.pid", "-f", dir+"/haproxy.cfg")
	awaitAnswers(t, addr, "any", "a")

	confd := s.start("-watch", "-node", etcd.URL)
	etcd.Put("/myapp/upstream/b", upstream(t, "b"))
	awaitAnswers(t, addr, "any", "a", "b")
	etcd.Put("/myapp/upstream/c", "127.0.0.1:1 nonsense")
	awaitLog(confd, "unknown keyword 'nonsense'")
	awaitAnswers(t, addr, "any", "a", "b")
	stop(t, confd)
}

func TestHAProxyFollowsServersWithoutAReload(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	program, addr := testserver.Program(t, "haproxy"), testserver.Addr(t)
	testserver.Program(t, "socat")
	dir, err := os.MkdirTemp("", "haproxy") //nolint:usetesting // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := newExample(t, "haproxy-runtime", strings.NewReplacer("/etc/haproxy", dir, "/run", dir, "/etc/confd/", "sh ", "bind :80", "bind "+addr).Replace)
	s.prependPath(filepath.Dir(program))
	ask := func(command, pattern string) (found []string) {
		conn, err := net.Dial("unix", dir+"/haproxy.sock")
		must(t, err)
		defer conn.Close()
		fmt.Fprintln(conn, command)
		answer, _ := io.ReadAll(conn)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(answer, -1) {
			found = append(found, string(match[1]))
		}
		return slices.Sorted(slices.Values(found))
	}
	process := func() string { return ask("show info", `(?m)^Pid: (\d+)`)[0] }
	// The fields after the address are the state, where 2 is up, and the state of maintenance.
	inUse := func() []string { return ask("show servers state myapp", `(?m)^\d+ myapp \d+ (\S+) \S+ 2 0 `) }
	put := func(key, value, line string) {
		etcd.Put("/myapp/"+key, value)
		testserver.Eventually(t, func() error { return contains(s.read(dir+"/haproxy.loaded"), line) })
	}

	var servers []string
	for i := range 8 {
		servers = append(servers, upstream(t, fmt.Sprint(i)))
	}
	live := map[string]string{"a": servers[0], "b": servers[1], "c": servers[2]}
	for key, server := range live {
		etcd.Put("/myapp/upstream/"+key, server)
	}
	s.once(0, "-node", etcd.URL, "-sync-only")
	testserver.Start(t, program, "-W", "-db", "-p", dir+"/haproxy.pid", "-f", dir+"/haproxy.cfg")
	awaitAnswers(t, addr, "any", "0", "1", "2")
	// With no pause to speak of, each of the changes is carried out by itself.
	confd := s.start("-watch", "-node", etcd.URL, "-debounce", "1ms")
	load := testserver.StartLoad(addr, "any", 4, 5*time.Millisecond)
	defer load.Stop()
	put("timeout", "31s", "timeout server 31s")

	first, random := process(), rand.New(rand.NewPCG(1, 2))
	for range 500 {
		key := string(rune('a' + random.IntN(5)))
		if _, has := live[key]; has && len(live) > 1 && random.IntN(3) == 0 {
			delete(live, key)
			etcd.Delete("/myapp/upstream/" + key)
		} else {
			free := slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return slices.Contains(slices.Collect(maps.Values(live)), server) })
			live[key] = free[random.IntN(len(free))]
			etcd.Put("/myapp/upstream/"+key, live[key])
		}
		want := strings.Join(slices.Sorted(maps.Values(live)), " ")
		confd.Await(func() error {
			return equal("the servers in use", strings.Join(inUse(), " "), want)
		})
	}
	must(t, equal("the process after changes of servers", process(), first))

	put("timeout", "32s", "timeout server 32s")
	must(t, equal("that another change has kept the process", process() == first, false))
	second := process()
	etcd.Put("/myapp/upstream/z", "127.0.0.1:1;shutdown frontend web")
	awaitLog(confd, "check_cmd `haproxy")
	// A server that has gone from HAProxy by other means makes a command fail, and the script reloads.
	gone := slices.Sorted(maps.Keys(live))[0]
	etcd.PutAll(map[string]string{"/myapp/upstream/y": upstream(t, "y"), "/myapp/upstream/z": upstream(t, "z")})
	confd.Await(func() error { return equal("the servers", len(inUse()), len(live)+2) })
	ask("disable server myapp/"+live[gone], "()")
	confd.Await(func() error {
		return equal("the answers", len(ask("del server myapp/"+live[gone], "(Server deleted)")), 1)
	})
	must(t, equal("the process", process(), second))
	etcd.Delete("/myapp/upstream/" + gone)
	confd.Await(func() error { return equal("that the process is the same", process() == second, false) })

	sent, lost := load.Stop()
	if t.Logf("%d requests", sent); len(lost) > 0 || sent == 0 {
		t.Errorf("%d of %d requests were lost: %v", len(lost), sent, lost)
	}
	stop(t, confd)
}

// Through the socket, these changes would lose a server, or put it in the wrong backend.
func TestHAProxyScriptReloadsForOtherServers(t *testing.T) {
	t.Parallel()
	program, socat := testserver.Program(t, "haproxy"), testserver.Program(t, "socat")
	dir, err := os.MkdirTemp("", "haproxy") //nolint:usetesting // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	script, err := os.ReadFile("../conf.d-examples/haproxy-runtime/update-haproxy")
	must(t, err)
	run := func(script string) (string, error) {
		sh := exec.CommandContext(t.Context(), "sh", "-c", strings.NewReplacer("/etc/haproxy", dir, "/run", dir).Replace(script))
		sh.Env = append(os.Environ(), "PATH="+filepath.Dir(socat)+":"+os.Getenv("PATH"))
		out, err := sh.CombinedOutput()
		return string(out), err
	}
	ask := func(command string) string {
		out, _ := run("echo " + command + " | socat -t 5 stdio unix-connect:/run/haproxy.sock")
		return out
	}
	config := "global\n    stats socket " + dir + "/haproxy.sock level admin\n" +
		"backend myapp\n    balance roundrobin\n    server 1 127.0.0.1:1 check\n    server ::1:2 [::1]:2 check\n" +
		"backend other\n    server 127.0.0.1:3 127.0.0.1:3 check\n"
	for _, file := range []string{"/haproxy.cfg", "/haproxy.loaded"} {
		must(t, os.WriteFile(dir+file, []byte(config), 0o600))
	}
	testserver.Start(t, program, "-W", "-db", "-p", dir+"/haproxy.pid", "-f", dir+"/haproxy.cfg")
	testserver.Eventually(t, func() error { return contains(ask("show info"), "Pid:") })
	process := func() string { return regexp.MustCompile(`(?m)^Pid: \d+`).FindString(ask("show info")) }

	for _, change := range []struct {
		from, to, backend, want string
		reloads                 bool
	}{
		{"::1:2 [::1]:2", "::1:4 [::1]:4", "myapp", " ::1:4 ", false},
		{"1 127.0.0.1:1", "1 127.0.0.2:1", "myapp", " 1 127.0.0.2 ", true},
		{"other\n", "other\n    server 127.0.0.1:5 127.0.0.1:5 check\n", "other", " 127.0.0.1:5 ", true},
	} {
		before := process()
		config = strings.Replace(config, change.from, change.to, 1)
		must(t, os.WriteFile(dir+"/haproxy.cfg", []byte(config), 0o600))
		if out, err := run(string(script)); err != nil {
			t.Fatal(err, out)
		}
		if err := contains(ask("show servers state "+change.backend), change.want); err != nil {
			t.Error(err)
		}
		if reloaded := process() != before; reloaded != change.reloads {
			t.Errorf("%q: reloaded: %t", change.to, reloaded)
		}
	}
}
